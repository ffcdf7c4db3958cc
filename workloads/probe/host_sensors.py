"""The host's sensors, from Linux's /proc and /sys. In a container these show the whole host."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean

from workloads.probe.sensors import Counter, Gauge, Sensor, UnreadableError

_PROCESSOR_THERMOMETERS = ("coretemp", "k10temp", "zenpower", "cpu_thermal")
# Each reading of a clock interrupts its processor, so a large host's are not all read.
_MOST_CLOCKS = 8
# The columns of /proc/stat: user, nice, system, idle, iowait, irq, softirq, steal.
_BUSY, _STEAL = (0, 1, 2, 5, 6), (7,)


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8").strip()
    except OSError as error:
        raise UnreadableError(f"cannot read {path.name}: {error.strerror}") from None


def _numbers(paths: Sequence[Path], reason_if_absent: str) -> list[int]:
    if not paths:
        raise UnreadableError(reason_if_absent)
    try:
        return [int(_text(path)) for path in paths]
    except ValueError:
        raise UnreadableError(f"{paths[0].name} holds no number") from None


def _named(paths: Sequence[Path], names: tuple[str, ...]) -> list[Path]:
    """Those of the folders whose `name` begins with one of `names`."""
    return [
        path.parent for path in sorted(paths) if path.read_text(encoding="utf-8").startswith(names)
    ]


def _energy(powercap: Path | None) -> Counter:
    # Only packages are read: each includes its sub-zones, and psys and intel-rapl-mmio would count
    # the same energy again. AMD's counters are also named intel-rapl.
    zones = _named(list(powercap.glob("intel-rapl/*/name")) if powercap else [], ("package",))

    def read_zones(file: str) -> list[int]:
        try:
            return _numbers([zone / file for zone in zones], "this host shows no RAPL counter")
        except UnreadableError as error:
            if "Permission" not in str(error):
                raise
            raise UnreadableError("only root may read RAPL's energy_uj on this host") from None

    def joules(before: list[int], after: list[int]) -> float:
        counters = zip(before, after, read_zones("max_energy_range_uj"), strict=True)
        return sum(now - was + (wrap if now < was else 0) for was, now, wrap in counters) / 1e6

    return Counter(lambda: read_zones("energy_uj"), joules)


def _share_of_time(root: Path, columns: Sequence[int]) -> Counter:
    def ticks() -> list[int]:
        return [int(word) for word in _text(root / "proc/stat").split(maxsplit=9)[1:9]]

    def share(before: list[int], after: list[int]) -> float:
        passed = [max(0, now - was) for was, now in zip(before, after, strict=True)]
        if not sum(passed):
            raise UnreadableError("the turns were shorter than a tick of the kernel's clock")
        return sum(passed[column] for column in columns) / sum(passed)

    return Counter(ticks, share)


def _swapped(root: Path) -> Counter:
    def pages() -> int:
        counts = re.findall(r"^pswp(?:in|out) (\d+)", _text(root / "proc/vmstat"), re.MULTILINE)
        if not counts:
            raise UnreadableError("this kernel does not count swapping")
        return sum(map(int, counts))

    return Counter(pages, lambda before, after: after - before)


def _highest(paths: Sequence[Path], reason_if_absent: str) -> Callable[[], float]:
    """Linux gives clocks in kHz, and temperatures in thousandths of a degree."""
    return lambda: max(_numbers(paths, reason_if_absent)) / 1000


def _throttling(processors: Path) -> Counter:
    folders = list(processors.glob("cpu[0-9]*/thermal_throttle"))
    counts = [path for folder in folders for path in folder.glob("*_throttle_count")]
    # Docker 28 and later, and Podman, cover each of these folders with an empty one.
    reason_if_absent = (
        "the container engine hides the throttling counters; --runtime local reads them"
        if folders
        else "this host does not count throttling"
    )
    return Counter(
        lambda: sum(_numbers(counts, reason_if_absent)),
        lambda before, after: ["thermal"] if after > before else [],
    )


def sensors(
    powercap: Path | None, root: Path = Path("/"), unmasked_processors: Path | None = None
) -> dict[str, Sensor]:
    """`unmasked_processors` is the host's /sys/devices/system/cpu, mounted at another place."""
    processors = root / "sys/devices/system/cpu"
    clocks = sorted(processors.glob("cpu[0-9]*/cpufreq/scaling_cur_freq"))
    clocks = clocks[:: max(1, len(clocks) // _MOST_CLOCKS)]
    chips = _named(list(root.glob("sys/class/hwmon/*/name")), _PROCESSOR_THERMOMETERS)
    return {
        "cpu_energy_j": _energy(powercap),
        "cpu_utilisation": _share_of_time(root, _BUSY),
        "cpu_steal": _share_of_time(root, _STEAL),
        "swapped_pages": _swapped(root),
        "cpu_clock_mhz": Gauge(_highest(clocks, "this host shows no processor clock"), fmean),
        "cpu_temperature_c": Gauge(
            _highest([chip / "temp1_input" for chip in chips], "this host shows no thermometer"),
            max,
        ),
        "cpu_throttling": _throttling(unmasked_processors or processors),
    }
