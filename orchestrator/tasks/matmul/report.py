"""The words in which a report speaks of the matmul task."""

from orchestrator.report.task_report import TaskReport


class MatmulReport(TaskReport):
    pass_name = "multiplication"


REPORT = MatmulReport()
