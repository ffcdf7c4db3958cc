"""The end of a page: the method, the machine, the pins and the command that repeats it all."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from orchestrator.domain.host import Host
from orchestrator.domain.options import Options, flag
from orchestrator.domain.records import Environment, Manifest
from orchestrator.report.blocks import Bullets, Heading, Table
from orchestrator.report.figures import percent
from orchestrator.report.page.parts import Command, Fold, Part, Section

# Said even where they are the default, since a default may change or depend on the host.
_ALWAYS = ("frameworks", "model", "device", "runs", "seed")
_SWITCHES = ("quick", "profile", "slurm")
_IN_SECONDS = ("latency_budget", "slurm_time")


def _facts(facts: Mapping[str, object]) -> Table:
    rows = [[name, str(value)] for name, value in facts.items() if value]
    return Table(["what", "value"], rows, ("what", "value"))


def _method(manifests: Iterable[Manifest], margin: float) -> Bullets:
    fixtures = [each for manifest in manifests for each in manifest.fixtures.values()]
    references = sorted({each.reference for each in fixtures if each.reference})
    return Bullets(
        [
            "Same work: every contender loads the same weights and inputs. Its outputs are held "
            "against one reference before and after timing, and a wrong answer gets no speed.",
            *(f"The reference: {each}." for each in references),
            "True labels: device, precision, threads and path are read back from the framework.",
            "A contender without a path is driven by the fastest one that tuning found. With "
            "no time to tune, as under --quick, that is the first path that passes.",
            "A run is one fresh worker. It warms up until its passes settle, and its figure is the "
            "median of its timed passes. Loading and compiling are outside the timing.",
            "Only one worker computes at a time, and the order rotates from round to round. Under "
            "the alternate schedule a round's workers take short turns, so all share the noise.",
            "A cell's throughput is the median over runs. A ratio within a case is the geometric "
            "mean of its rounds' ratios. Intervals are 95% t intervals on logarithms, and Welch's "
            "between cases or results. Where rounds were added until there was an answer, a "
            "ratio's interval is widened to allow for that.",
            f"The verdict is equivalent if the interval lies within {percent(margin)} of 1, else "
            "faster or slower if it excludes 1, else inconclusive.",
            "The figures hold for these cases on this machine.",
        ]
    )


def _gibibytes(size: int | None) -> str | None:
    return f"{size / 2**30:.0f} GiB" if size else None


def _machine(host: Host, runtime: str) -> Table:
    gpus = {
        f"cuda:{at}": ", ".join(filter(None, (gpu.name, _gibibytes(gpu.memory_bytes), gpu.uuid)))
        for at, gpu in enumerate(host.gpus)
    }
    return _facts(
        {
            "processor": host.cores and host.cpu,
            "cores in use": host.cores,
            "its lower precisions": ", ".join(["bf16"] * host.cpu_bf16 + host.cpu_precisions),
            "memory": _gibibytes(host.memory_bytes),
            **gpus,
            "NVIDIA driver": host.driver,
            "system": f"{host.system} {host.architecture}".strip(),
            "runtime": runtime,
        }
    )


def _machines(manifest: Manifest) -> Iterator[Part]:
    if len(manifest.nodes) < 2:
        yield _machine(manifest.host, manifest.runtime)
        return
    for at, (node, host) in enumerate(manifest.nodes.items(), 1):
        heats = manifest.plan.heats
        cases = [str(h.case) for h in heats if manifest.setups[h.cells[0].id].node == node]
        if cases:
            yield Fold(f"Node {at}: {host.cpu}", [_machine(host, manifest.runtime), Bullets(cases)])


def _environment(key: str, each: Environment) -> Fold:
    pins = {
        "base image": each.base_image,
        "image id": each.image_id,
        "lock SHA-256": each.lock_sha256 or "none: the user's own environment",
        "library SHA-256": each.library_sha256,
        "Python": each.python,
        "packages": ", ".join(
            f"{name} {version}" for name, version in sorted(each.packages.items())
        ),
    }
    return Fold(f"{key} ({each.runtime})", [_facts(pins)])


def _pins(manifest: Manifest) -> Iterator[Part]:
    yield _facts(
        {
            "Fairlap": manifest.fairlap_version,
            "workers' code": manifest.workloads_sha256,
            **{f"{name}'s folder": each for name, each in manifest.contenders_sha256.items()},
            "seed": str(manifest.plan.seed),
            "begun": manifest.created,
        }
    )
    yield from (_environment(key, each) for key, each in manifest.environments.items())
    rows = [
        [name, each.weights, each.dataset, file, sha256]
        for name, each in manifest.fixtures.items()
        for file, sha256 in each.sha256.items()
    ]
    if rows:
        headers = ["fixture", "weights", "inputs", "file", "SHA-256"]
        yield Fold("Weights and inputs", [Table(headers, rows, tuple(headers))])


def _typed(name: str, value: Any) -> list[str]:
    if isinstance(value, bool):
        return [flag(name)] if name in _SWITCHES else [flag(name), "on" if value else "off"]
    if isinstance(value, dict):
        pairs = ("=".join(filter(None, (key, _plain(each)))) for key, each in value.items())
        return [word for pair in pairs for word in (flag(name), pair)]
    text = ",".join(map(str, value)) if isinstance(value, list) else _plain(value)
    return [flag(name), text + "s" * (name in _IN_SECONDS)]


def _plain(value: object) -> str:
    return f"{value:.9f}".rstrip("0").rstrip(".") if isinstance(value, float) else str(value)


def command(options: Options) -> str:
    defaults = Options().model_dump()
    given = {n: v for n, v in options.model_dump().items() if v != defaults[n] or n in _ALWAYS}
    if not {"inference", "training", "loader"} & set(options.tasks):
        del given["model"]
    return shlex.join(["orchestrate", "run", *(w for each in given.items() for w in _typed(*each))])


def _repeating(manifest: Manifest) -> Iterator[Part]:
    if manifest.imported:
        yield "To measure the same case with Fairlap, on a machine with a GPU:"
    else:
        yield "With this result in FOLDER, for the same plan, seeds and locks:"
        yield Command("orchestrate run --from FOLDER")
        yield "Without it, on the pins of the Fairlap that you have:"
    yield Command(command(manifest.options))


def provenance(manifests: dict[str, Manifest], margin: float) -> Iterator[Section]:
    """`manifests` are by their titles, which a lone one does not show."""
    measured = {title: each for title, each in manifests.items() if not each.imported}
    if measured:
        yield Section("Method", [_method(measured.values(), margin)], "Method")
    for title, link, told, among in (
        ("Machine", "Machine", _machines, manifests),
        ("Pins", "Pins", _pins, measured),
        ("To repeat it", "Repeat", _repeating, manifests),
    ):
        parts: list[Part] = []
        for name, manifest in among.items():
            parts += [Heading(name)] * (len(manifests) > 1)
            parts += told(manifest)
        if parts:
            yield Section(title, parts, link)
