"""Follows each contender on each case across stored results, for `report --history`."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from orchestrator.analysis.skipped_files import skipped_file_notes
from orchestrator.domain.history import History, HistoryPoint, HistorySeries
from orchestrator.domain.records import Manifest
from orchestrator.domain.summary import Summary
from orchestrator.domain.work import BEST, Case, Status

# A case, the kind of machine, the threads, and a contender whatever its version.
_Key = tuple[Case, str, int, str]


def history(results: Iterable[tuple[Manifest, Summary]], notes: list[str]) -> History:
    sightings: dict[_Key, list[HistoryPoint]] = defaultdict(list)
    skipped: list[str] = []
    for manifest, summary in sorted(results, key=lambda result: (result[0].created, result[0].id)):
        for note in skipped_file_notes(manifest.skipped_files):
            skipped.append(f"Result {manifest.id}: {note}")
        seen: Counter[tuple[Case, str]] = Counter()
        for cell in summary.cells:
            if cell.status in (Status.UNAVAILABLE, Status.UNSUPPORTED):
                continue
            case, host = cell.plain, summary.host_of(cell)
            name = cell.framework if cell.path == BEST else f"{cell.framework}:{cell.path}"
            seen[case, name] += 1
            if seen[case, name] > 1:
                name += f" ({seen[case, name]})"
            machine = host.gpu_name(cell) or host.cpu
            # A cluster's nodes may differ in cores, so there the cell's own thread count is used. A
            # failed cell has reported none, and gets the plan's.
            threads = cell.threads if manifest.jobs and not cell.layout else None
            key = case, machine, threads or manifest.plan.threads, name
            before = [point.cell.version for point in sightings[key] if point.cell.version]
            changed = before and cell.version and before[-1] != cell.version
            sightings[key].append(
                HistoryPoint(
                    result=summary.id,
                    created=manifest.created,
                    quick=summary.quick,
                    cell=cell,
                    version_before=before[-1] if changed else None,
                )
            )
    tracks = [
        HistorySeries(case=case, machine=machine, threads=threads, contender=name, sightings=points)
        for (case, machine, threads, name), points in sightings.items()
    ]
    return History(tracks=tracks, notes=[*notes, *skipped])
