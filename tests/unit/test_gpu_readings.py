"""The power limit, the clock's spread and a worker's own GPU memory, from sensor to report."""

import json

import pytest

from checks import made_up
from checks.readings_check import readings_report
from orchestrator.analysis import passes
from orchestrator.analysis.evidence import Evidence
from orchestrator.domain.readings import Window as Stored
from orchestrator.domain.run import Run
from orchestrator.report import markdown
from orchestrator.report.page import html, of_result
from tests.stand_ins.fixtures import stand_in_state
from tests.unit.samples import manifest
from tests.unit.test_monitor import summary_with
from workloads.probe import gpu_sensors
from workloads.probe.sensors import Window

GIB = 1 << 30
STRANGER, WORKER, LATECOMER = 4_000_001, 4_000_002, 4_000_003


@pytest.fixture
def gpu(tmp_path, monkeypatch):
    return stand_in_state(tmp_path, monkeypatch)


def evidence(*windows_of_cells):
    """Of one case on a GPU, in which each contender has one run with these turns' readings."""
    stored = manifest(device="cuda", precision="fp32")
    runs = []
    for cell, turns in zip(stored.plan.cells, windows_of_cells, strict=True):
        windows = [Stored(**{"seconds": 1, "passes": 10, "workers": 1} | read) for read in turns]
        runs.append(made_up.run(cell.id, 1, [[0.05]] * len(turns), windows=windows))
    return Evidence([(stored, runs)])


def test_the_power_limit_and_the_clocks_range_come_from_every_sample(gpu):
    sensors = gpu_sensors.sensors("GPU-aaaa")
    reasons, clock = sensors["gpu_throttling"], sensors["gpu_clock_mhz"]
    masks, clocks = [], []
    for mask, megahertz in [(0x4, 1700), (0x4 | 0x2, 1650), (0x0, 1980), (0x4, 1750)]:
        gpu(reasons=mask, clock_mhz=megahertz)
        masks.append(reasons.read())
        clocks.append(clock.read())
    assert reasons.combine(masks) == []
    assert reasons.derived["gpu_at_power_limit"](masks) == 0.75
    assert {name: combine(clocks) for name, combine in clock.derived.items()} == {
        "gpu_clock_min_mhz": 1650,
        "gpu_clock_max_mhz": 1980,
    }


def test_a_card_at_its_power_limit_gets_no_warning_and_its_share_is_by_time():
    at_limit = {"seconds": 3, "gpu_at_power_limit": 1, "gpu_power_limit_w": 250}
    turns = [at_limit | {"gpu_throttling": []}, {"gpu_at_power_limit": 0}]
    cell = evidence(turns, turns).summary.cells[0]
    assert (cell.readings.gpu_at_power_limit, cell.readings.gpu_power_limit_w) == (0.75, 250)
    assert cell.warnings == []


@pytest.mark.parametrize(
    ("causes", "warning"),
    [
        (["power cap"], None),
        (["power cap", "thermal"], "the GPU throttled (thermal); cool it, or"),
        (["hardware slowdown", "power brake"], "power brake); check its power supply, or"),
        (["hardware slowdown"], "check its cooling and its power supply"),
    ],
)
def test_a_stored_run_is_advised_by_its_cause_and_never_for_the_power_cap(causes, warning):
    ((stored, runs),) = evidence([{}], [{}]).stored
    on_disk = runs[0].model_dump(mode="json")
    on_disk["windows"] = [{"seconds": 1, "passes": 10, "workers": 1, "gpu_throttling": causes}]
    run = Run.model_validate_json(json.dumps(on_disk))
    assert run.windows[0].gpu_throttling == causes
    warnings = Evidence([(stored, [run, runs[1]])]).summary.cells[0].warnings
    assert [warning in text for text in warnings] == ([True] if warning else [])
    assert passes.throttled(run) == [bool(warning)]


def test_the_workers_memory_leaves_out_a_process_that_was_there_before(gpu):
    used = {STRANGER: 2 * GIB, WORKER: GIB}
    gpu(processes=[STRANGER], process_bytes=used)
    sensors = gpu_sensors.sensors("GPU-aaaa")
    gpu(processes=[STRANGER, WORKER], process_bytes=used)
    read = Window(sensors).end()
    readings = summary_with(**read).cells[0].readings
    assert (readings.peak_worker_gpu_memory_bytes, readings.peak_gpu_memory_bytes) == (GIB, 3 * GIB)


@pytest.mark.parametrize(
    ("processes", "used", "reason"),
    [
        ([STRANGER], {STRANGER: GIB}, "no process that began after"),
        ([WORKER, LATECOMER], {WORKER: GIB, LATECOMER: GIB}, "any could be the worker"),
        ([STRANGER, 0], {STRANGER: GIB, 0: WORKER}, "no process that began after"),
        ([WORKER], {}, "as under WSL2"),
    ],
)
def test_memory_that_may_be_anothers_is_not_the_workers(gpu, processes, used, reason):
    gpu(processes=[STRANGER])
    sensors = gpu_sensors.sensors("GPU-aaaa")
    gpu(processes=processes, process_bytes=used)
    readings = summary_with(**Window(sensors).end()).cells[0].readings
    assert readings.peak_worker_gpu_memory_bytes is None
    assert reason in readings.missing["peak_worker_gpu_memory_bytes"]


def test_a_mig_slice_has_its_own_memory_and_its_cards_clock(gpu, monkeypatch):
    monkeypatch.setenv("STAND_IN_SLICES", "1")
    read = Window(gpu_sensors.sensors("MIG-2222")).end()
    assert (read["gpu_memory_bytes"], read["gpu_processes"]) == (GIB, 1)
    assert (read["gpu_clock_mhz"], read["gpu_power_limit_w"]) == (2500, 250)


def turn(mean, lowest, highest):
    clocks = {"gpu_clock_mhz": mean, "gpu_clock_min_mhz": lowest, "gpu_clock_max_mhz": highest}
    limit = {"gpu_power_limit_w": 250, "gpu_at_power_limit": 0.62}
    return clocks | limit | {"gpu_worker_memory_bytes": 1_234_000_000}


def test_the_page_and_the_markdown_show_the_spread_and_the_gap():
    result = evidence([turn(1750, 1600, 1800), turn(1850, 1700, 1950)], [turn(2000, 1990, 2010)])
    text = markdown.render(result.summary)
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines()]
    assert ["pytorch", "250", "62", "1,800", "1,600-1,950", "10.0"] in rows
    assert ["tensorflow", "250", "62", "2,000", "1,990-2,010", "0.0"] in rows
    page = html.render(of_result.page(result, "off"))["report.html"]
    for words in ("1,600-1,950", "1,234", "10.0% lower for pytorch than for tensorflow"):
        assert words in text
        assert words in page


def test_a_small_gap_is_shown_without_a_remark():
    result = evidence([turn(1980, 1980, 1980)], [turn(2000, 2000, 2000)])
    text = markdown.render(result.summary)
    assert ("clock gap %" in text, "mean clock" in text) == (True, False)


def test_gpu_check_fails_on_a_power_limit_in_milliwatts():
    read = {"gpu_memory_bytes": GIB, "gpu_utilisation": 0.9, "gpu_temperature_c": 60}
    read |= turn(2000, 1900, 2100) | {"gpu_memory_clock_mhz": 9000, "gpu_energy_j": 100}
    assert readings_report(summary_with(**read))[1]
    assert not readings_report(summary_with(**read | {"gpu_power_limit_w": 250_000}))[1]
