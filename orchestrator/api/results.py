"""What the Python functions give. `run` gives the same `Result` as `load`."""

import html
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from orchestrator.domain.comparison import Comparison
from orchestrator.domain.explanation import Explanations
from orchestrator.domain.export import Export
from orchestrator.domain.records import Setup
from orchestrator.domain.work import Plan
from orchestrator.report import explanation, export, notebook, terminal
from orchestrator.report.text import printable


class ComparisonResult(Comparison):
    """A comparison, whose JSON is what `orchestrate compare --json` prints."""

    # The folder of its page.
    path: Path = Field(exclude=True)
    exit_code: int = Field(exclude=True)
    # What the command would have printed on stderr.
    messages: list[str] = Field(exclude=True)

    @property
    def succeeded(self) -> bool:
        """False if the gate tripped, or if it is undecided and `strict` was set."""
        return self.exit_code == 0

    def __repr__(self) -> str:
        return f"<ComparisonResult {self.old} to {self.new}: {len(self.cells)} cells>"

    def __str__(self) -> str:
        return terminal.render_comparison(self)

    def _repr_html_(self) -> str:
        return notebook.comparison_html(self)


@dataclass(frozen=True)
class DryRun:
    """What a run would do."""

    plan: Plan
    # By the id of each cell. A cell that cannot run has a `status` and a `reason` here.
    setups: dict[str, Setup]
    # The downloads and the disk space that are needed, and estimates of time and memory.
    messages: list[str]

    def __repr__(self) -> str:
        return f"<DryRun: {len(self.plan.cells)} cells>"

    def __str__(self) -> str:
        lines = map(printable, self.messages)
        return "\n".join([*lines, terminal.render_plan(self.plan, self.setups)])

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"


class ExportResult(Export):
    """An export, whose JSON is the manifest.json in its folder."""

    path: Path = Field(exclude=True)
    # What the command would have printed on stderr.
    messages: list[str] = Field(exclude=True)

    def __repr__(self) -> str:
        return f"<ExportResult {self.cell} in {self.path}>"

    def __str__(self) -> str:
        return terminal.render_blocks(export.blocks(self, str(self.path)))


class ExplainResult(Explanations):
    """Explanations, whose JSON is what `orchestrate explain --json` prints."""

    # What the command would have printed on stderr.
    messages: list[str] = Field(exclude=True)

    def __repr__(self) -> str:
        return f"<ExplainResult {self.result}: {len(self.cells)} cells>"

    def __str__(self) -> str:
        return terminal.render_blocks(explanation.blocks(self))

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"
