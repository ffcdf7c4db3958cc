"""DLRM (Naumov and others, 2019), which predicts whether an advertisement will be clicked."""

from workloads.models.spec import Spec


def table_rows(spec: Spec) -> list[int]:
    """The number of rows in each table."""
    return [min(rows, spec.config.get("most_rows", rows)) for rows in spec.config["rows"]]
