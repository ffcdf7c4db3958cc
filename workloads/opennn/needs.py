"""What the user's library needs, as the orchestrator read it and wrote it beside the library."""

import json
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Needs:
    # The library's file, under the prefix.
    library: str
    version: str = "unknown"
    # The GCC release that compiled it, such as [15, 3, 0]; empty if it does not say.
    gcc: list[int] = field(default_factory=list)
    is_clang: bool = False
    link_time_code: bool = False
    is_shared: bool = False
    # For a shared library, its own soname and those of the libraries that it loads.
    sonames: list[str] = field(default_factory=list)
    cuda_major: int | None = None
    mkl: bool = False
    # Only a build folder tells that it was configured as a Debug build.
    is_debug: bool = False
    # Where the build found its compiler and its libraries. An image has none of these.
    compiler: str | None = None
    library_folders: list[str] = field(default_factory=list)
    conda_channel: str = "conda-forge"

    @classmethod
    def read(cls, prefix: Path) -> "Needs":
        return cls(**json.loads((prefix / "needs.json").read_bytes()))
