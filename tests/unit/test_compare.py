import pytest

from orchestrator.analysis.compare import Side, compare
from orchestrator.domain.errors import UsageError
from orchestrator.domain.records import Environment
from orchestrator.domain.work import Status
from orchestrator.report import terminal
from tests.unit.samples import GPU, host, result

STEADY = [100, 100.2, 99.8, 100.1, 99.9]


def scaled(factor):
    return [factor * speed for speed in STEADY]


def compared(old, new, drift=None, fail_slower=0.05):
    return compare(Side.of(*old), Side.of(*new), 0.02, drift, fail_slower)


def test_cells_are_matched_whatever_their_order_and_the_rest_are_listed():
    old = result([scaled(1), scaled(2), scaled(3)], frameworks="pytorch,tf,opennn")
    new = result([scaled(1), scaled(1), scaled(1)], frameworks="tf,pytorch,tf:stock")
    comparison = compared(old, new)
    assert [(m.new.contender, round(m.ratio, 3), m.verdict) for m in comparison.cells] == [
        ("tensorflow", 0.5, "slower"),
        ("pytorch", 1, "equivalent"),
    ]
    assert [c.contender for c in comparison.only_old + comparison.only_new] == [
        "opennn",
        "tensorflow:stock",
    ]
    assert [check.outcome for check in comparison.gate.checks] == ["tripped", "passed", "undecided"]
    assert "not paired, so drift between them counts" in terminal.render_comparison(comparison)


def test_an_upgrade_meets_what_it_replaces_and_each_difference_is_named():
    old, new = (result([scaled(1)], frameworks=f"pytorch@{v}") for v in ("2.9.0", "2.10.0"))
    for (stored, runs), version in ((old, "2.9.0"), (new, "2.10.0")):
        stored.setups[runs[0].cell].environment = key = f"pytorch-{version}"
        stored.environments[key] = Environment(
            runtime="local", location="", python="3", packages={"torch": version}
        )
        for run in runs:
            run.read_back = run.read_back.model_copy(update={"version": version})
    new[0].host = host(gpus=[GPU], driver="590.1")
    comparison = compared(old, new)
    assert len(comparison.cells) == 1
    assert comparison.differences == [
        "driver: was 580.1, now 590.1",
        "--frameworks: was pytorch@2.9.0, now pytorch@2.10.0",
        "pytorch-2.10.0 package torch: was 2.9.0, now 2.10.0",
    ]


def test_drift_keeps_a_small_loss_on_a_noisy_machine_from_being_called():
    noisy = [100, 104, 96, 102, 98] * 4
    old, new = (result([[f * s for s in noisy]], frameworks="tf", runs=20) for f in (1, 0.92))
    assert compared(old, new).gate.outcome == "undecided"
    assert compared(old, new).cells[0].verdict == "inconclusive"
    assert compared(old, new, drift=0).gate.outcome == "tripped"


def test_a_cell_that_no_longer_works_trips_the_gate():
    old, new = result([scaled(1), scaled(1)]), result([scaled(1), scaled(1)])
    new[1][0].status = Status.WRONG_OUTPUT
    comparison = compared(old, new)
    assert (comparison.cells[0].ratio, comparison.gate.outcome) == (None, "tripped")
    assert "it was ok and is now wrong_output" in terminal.render_comparison(comparison)
    assert compared(new, old).gate.outcome == "passed"
    new[1][0].status, new[1][0].outside = Status.FAILED, True
    assert compared(old, new).gate.outcome == "undecided"
    assert compared(old, (new[0], [])).gate.outcome == "undecided"


def test_a_quick_result_decides_nothing():
    comparison = compared(
        result([scaled(1), scaled(1)]), result([scaled(0.1), scaled(0.1)], quick=True)
    )
    assert (comparison.cells[0].verdict, comparison.gate.outcome) == ("inconclusive", "undecided")


def test_other_work_is_never_compared():
    with pytest.raises(UsageError, match="no framework and case in common"):
        compared(result([scaled(1), scaled(1)]), result([scaled(1), scaled(1)], batch=8))
