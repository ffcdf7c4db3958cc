"""What a task adds to the reports. A task may define its own as `REPORT` in its report.py."""

from collections.abc import Iterable, Mapping
from typing import ClassVar

from orchestrator.domain.registry import task_module, task_named
from orchestrator.domain.summary import CellSummary, Summary
from orchestrator.domain.work import Case
from orchestrator.report.blocks import Block, Columns


class TaskReport:
    """The defaults add nothing. Columns without any value are left out of every table."""

    # What one timed pass is called, as in the column "batch ms".
    pass_name: ClassVar[str] = "batch"
    # What a cell's `threads` counts.
    thread_name: ClassVar[str] = "thread"
    # The meaning of each column that this task adds, by its header.
    legend: ClassVar[Mapping[str, str]] = {}

    def main_columns(self, cells: list[CellSummary]) -> Columns:
        """Columns for every table of a case, the terminal's brief one included."""
        return {}

    def detail_columns(self, cells: list[CellSummary]) -> Columns:
        """Columns for the end of a case's full table."""
        return {}

    def notes(self, cell: CellSummary) -> Iterable[str]:
        """Notes under a case's full table. `cell` is the first of its cells that was measured."""
        return ()

    def sections(self, summary: Summary) -> Iterable[Block]:
        """Sections that span cases, each beginning with a heading."""
        return ()


def report_of(case: Case) -> TaskReport:
    """The task's own report, or else that of its `runs_as` task, or else the default one."""
    task = task_named(case.task)
    module = task_module(task.name, "report") or task_module(task.worker_task, "report")
    return module.REPORT if module else TaskReport()


def reports_of(cases: Iterable[Case]) -> list[TaskReport]:
    """One report for each task among these cases."""
    return [report_of(case) for case in {case.task: case for case in cases}.values()]
