"""Recognising uv's report that a locked package has no wheel for a platform or for a Python."""

import re
from dataclasses import dataclass

_REPORT = re.compile(
    r"Because (?P<name>[\w.-]+)(?:\[[^]]*\])?(?:\{[^}]*\})?==(?P<version>\S+) has no "
    r"(?:usable wheels|wheels with a matching (?P<tag>[\w ]+?) tag"
    r"(?: \(e\.g\., `(?P<example>[^`]+)`\))?)"
)


@dataclass(frozen=True)
class MissingWheel:
    # The package's name and version, such as "torch 2.14.1".
    package: str
    # The platform that no wheel is for. None where another Python may have one.
    platform: str | None

    @property
    def reason(self) -> str:
        """Why a contender is unavailable on this platform, and what to do."""
        return (
            f"{self.package} has no wheel for this platform ({self.platform or 'on any Python'}); "
            "name a version that has one, as in NAME@VERSION, or give an environment of your own "
            "with --python"
        )

    @property
    def reason_in_a_layer(self) -> str:
        """The same for a package that a model requires."""
        return (
            f"the model requires {self.package}, which has no wheel for "
            f"{self.platform or 'the Python of its framework'}; name a version that has one in "
            "--requirements, or give an environment of your own with --python"
        )


def missing_wheel(uv_output: str) -> MissingWheel | None:
    # uv wraps its messages at the width of a terminal.
    report = _REPORT.search(" ".join(uv_output.split()))
    if report is None:
        return None
    platform = (report["example"] or "unknown") if report["tag"] == "platform" else None
    return MissingWheel(f"{report['name']} {report['version']}", platform)
