"""Lists how a measurement's set-up differs from that of the published figures shown with it."""

from collections.abc import Iterable

from orchestrator.domain.records import Manifest
from orchestrator.domain.summary import CellSummary
from orchestrator.domain.work import Status


def _listed(values: Iterable[object]) -> str:
    return ", ".join(sorted({str(value) for value in values}))


def departures(manifest: Manifest, cells: list[CellSummary]) -> list[str]:
    published, options = manifest.published, manifest.options
    if published is None:
        return []
    hosts = ((manifest.host_of(cell.id), cell) for cell in cells)
    hardware = _listed(host.gpu_name(cell) or f"the CPU, {host.cpu}" for host, cell in hosts)
    settings = [
        ("hardware", hardware.removeprefix("NVIDIA GeForce "), published.gpu),
        ("input", options.dataset, published.dataset),
        ("runs", options.runs, published.runs),
        ("path", _listed(cell.path for cell in cells), published.path),
    ] + [
        (
            name.replace("_", " "),
            _listed(getattr(cell, name) for cell in cells),
            _listed(getattr(case, name) for case in published.cases),
        )
        for name in ("model", "image_size", "batch", "precision", "scenario")
    ]
    differing = [
        f"{what}: {ours} (published: {theirs})" for what, ours, theirs in settings if ours != theirs
    ]
    if options.weights:
        differing.append(f"weights: {options.weights} (published: random, 10 classes)")
    measured = {cell.framework for cell in cells if cell.status == Status.OK}
    for framework in dict.fromkeys(figure.framework for figure in published.figures):
        if framework not in measured:
            differing.append(f"{framework} was not measured")
    return differing + published.by_design
