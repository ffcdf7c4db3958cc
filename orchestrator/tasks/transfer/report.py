"""The words in which a report speaks of the transfer task."""

from orchestrator.report.task_report import TaskReport


class TransferReport(TaskReport):
    pass_name = "copy"


REPORT = TransferReport()
