"""Base images, pinned by digest in docker/bases.json."""

import json
import re
from pathlib import Path

from orchestrator.store import shipped
from orchestrator.store.cache import Cache

_PLAIN = "ubuntu:"


def writable_file(cache: Cache) -> Path:
    """An installed package is never written to: its refreshed pins go beside the locks."""
    return (cache.root / "locks" if shipped.in_wheel() else shipped.docker()) / "bases.json"


def digests(cache: Cache) -> dict[str, str]:
    pinned: dict[str, str] = json.loads((shipped.docker() / "bases.json").read_bytes())
    if writable_file(cache).exists():
        refreshed = json.loads(writable_file(cache).read_bytes())
        return {tag: refreshed.get(tag, digest) for tag, digest in pinned.items()}
    return pinned


def image(cache: Cache, tag: str | None, cuda: int | None) -> str:
    """The named base; else NVIDIA's for that CUDA; else the plain one: wheels bring CUDA too."""
    pinned = digests(cache)
    matching = [t for t in pinned if t.startswith(f"nvidia/cuda:{cuda}.") and "-base-" in t]
    tag = tag or next(iter(matching or [t for t in pinned if t.startswith(_PLAIN)]))
    return f"{tag}@{pinned[tag]}"


def glibc(base_image: str) -> tuple[int, int] | None:
    """None for a base whose name does not say that it is Ubuntu 24.04, as the pinned ones do."""
    return (2, 39) if re.search(r"ubuntu:?24\.04", base_image) else None
