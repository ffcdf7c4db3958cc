"""Whether the checkpoints that a plan loads, and their conversions, fit on the cache's disk."""

import shutil
from dataclasses import dataclass

from orchestrator.app.context.run_context import RunContext
from orchestrator.domain.model_source import source_of
from orchestrator.domain.registry import task_named
from orchestrator.domain.work import Cell
from orchestrator.measure import checkpoints, conversions
from orchestrator.plan import costs
from orchestrator.store import hostpaths


@dataclass(frozen=True)
class _Folder:
    """Something large that a cell needs in the cache. Other cells may need the same."""

    name: str
    about: str
    size: float
    # What its maker writes beside it, and removes again.
    scratch: float = 0


class DiskRoom:
    """Shares out the free space among cells, in the order in which they ask for it."""

    def __init__(self, context: RunContext) -> None:
        self._context = context
        self._root = context.workshop.cache.root
        self._free = shutil.disk_usage(self._root).free
        self._reserved: set[_Folder] = set()
        # What each of the user's models adds to the cache, by its name. Finding out can be slow.
        self._own_bytes: dict[str, int] = {}

    def _missing(self, cell: Cell) -> list[_Folder]:
        request, case = self._context.request, cell.case
        model = request.catalog.models[case.model]
        if not (task_named(case.task).loads_checkpoint and (demand := costs.demand(model, case))):
            return []
        folders = []
        if model.format:
            if model.name not in self._own_bytes:
                self._own_bytes[model.name] = source_of(model).bytes_to_store(
                    model, request.options
                )
            folders.append(_Folder(model.name, "its checkpoint", self._own_bytes[model.name]))
        else:
            seeded = checkpoints.seeded_folder(model, request.options.seed, case.value_of("layers"))
            if not seeded.exists():
                folders.append(_Folder(seeded.name, "its checkpoint", demand.checkpoint_bytes))
        framework = request.catalog.frameworks[cell.contender.framework]
        prefix = conversions.checkpoint_prefix(framework.name, case)
        converter = framework.converter_for(case)
        if converter and not any(self._root.glob(f"converted/{prefix}*")):
            scratch = 0.0
            if case.precision in converter.writes_unquantised:
                in_16_bits = costs.demand(model, case.but(precision="bf16")) or demand
                scratch = in_16_bits.weights_bytes
            about = f"its conversion for {framework.title}"
            folders.append(_Folder(prefix, about, demand.weights_bytes, scratch))
        return [folder for folder in folders if folder.size and folder not in self._reserved]

    @property
    def reserved_bytes(self) -> float:
        return sum(folder.size for folder in self._reserved)

    def reserve(self, cell: Cell) -> str | None:
        """Sets room aside for the cell. If there is too little, says so, with the way out."""
        missing = self._missing(cell)
        left = self._free - self.reserved_bytes
        if sum(folder.size + folder.scratch for folder in missing) <= left:
            self._reserved.update(missing)
            return None
        needs = " and ".join(
            f"{_gb(folder.size + folder.scratch)} for {folder.about}" for folder in missing
        )
        after_others = " after the other cells' files" if self._reserved else ""
        return (
            f"{cell.case.model} in {cell.case.precision} needs {needs}, and the disk of "
            f"{hostpaths.shown(self._root)} has {_gb(left)} free{after_others}; make room, as with "
            "`orchestrate clean`, set FAIRLAP_CACHE_DIR to a folder on a larger disk, or run fewer "
            "engines, a narrower --precision or a smaller model"
        )


def _gb(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"
