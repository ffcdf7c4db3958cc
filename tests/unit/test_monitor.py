"""Sensors on recorded files and NVML's stand-in, and what becomes of their readings."""

import importlib
import sys

import pytest

from checks import made_up
from checks.readings_check import readings_report
from orchestrator.analysis.summarize import summarize
from orchestrator.domain.readings import Window as Stored
from tests.helpers import tree
from tests.stand_ins import pynvml
from tests.stand_ins.fixtures import stand_in_state
from tests.unit.samples import manifest
from workloads.probe import gpu_sensors, host_sensors
from workloads.probe.sensors import Window

CPUS = "sys/devices/system/cpu"


def zone(name, title, microjoules):
    files = {"name": title, "energy_uj": microjoules, "max_energy_range_uj": 262_000_000_000}
    return {f"powercap/{name}/{file}": f"{text}\n" for file, text in files.items()}


def machine(energy, ticks, swapped, throttles):
    return {
        **zone("intel-rapl/intel-rapl:0", "package-0", energy[0]),
        **zone("intel-rapl/intel-rapl:1", "package-1", energy[1]),
        **zone("intel-rapl/intel-rapl:0/intel-rapl:0:0", "core", energy[0]),
        **zone("intel-rapl/intel-rapl:2", "psys", energy[0]),
        **zone("intel-rapl-mmio/intel-rapl-mmio:0", "package-0", energy[0]),
        "proc/stat": f"cpu  {ticks} 0 0\ncpu0 1 2 3\n",
        "proc/vmstat": f"nr_free_pages 1\npswpin {swapped}\npswpout {swapped}\n",
        f"{CPUS}/cpu0/cpufreq/scaling_cur_freq": "800000",
        f"{CPUS}/cpu1/cpufreq/scaling_cur_freq": "3600000",
        f"{CPUS}/cpu0/thermal_throttle/core_throttle_count": str(throttles),
        "sys/class/hwmon/hwmon0/name": "nvme",
        "sys/class/hwmon/hwmon0/temp1_input": "99000",
        "sys/class/hwmon/hwmon1/name": "coretemp",
        "sys/class/hwmon/hwmon1/temp1_input": "71000",
    }


def test_the_hosts_sensors_in_their_units_with_a_counter_that_wraps(tmp_path):
    tree(tmp_path, machine((1_000_000, 261_999_000_000), "0 0 0 0 0 0 0 0", 5, 2))
    window = Window(host_sensors.sensors(tmp_path / "powercap", tmp_path))
    tree(tmp_path, machine((31_000_000, 9_000_000), "60 0 10 20 0 0 0 10", 505, 3))
    read = window.end()
    assert read.pop("seconds") > 0
    assert read == {
        "cpu_energy_j": 40,
        "cpu_utilisation": 0.7,
        "cpu_steal": 0.1,
        "swapped_pages": 1000,
        "cpu_clock_mhz": 3600,
        "cpu_temperature_c": 71,
        "cpu_throttling": ["thermal"],
        "missing": {},
    }


def test_a_host_that_shows_nothing_gives_a_reason_for_each(tmp_path):
    sensors = host_sensors.sensors(None, tmp_path)
    read = Window(sensors).end()
    assert (set(read), set(read["missing"])) == ({"seconds", "missing"}, set(sensors))
    assert "no RAPL counter" in read["missing"]["cpu_energy_j"]


def test_throttling_that_the_engine_hides_is_not_blamed_on_the_host(tmp_path):
    (tmp_path / CPUS / "cpu0/thermal_throttle").mkdir(parents=True)
    missing = Window(host_sensors.sensors(None, tmp_path)).end()["missing"]
    assert "the container engine hides" in missing["cpu_throttling"]


def test_rapl_that_only_root_may_read_says_so(tmp_path, monkeypatch):
    tree(tmp_path, zone("intel-rapl/intel-rapl:0", "package-0", 1))
    sensors = host_sensors.sensors(tmp_path / "powercap", tmp_path)

    def denied(_, **__):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(type(tmp_path), "read_text", denied)
    assert "only root may read" in Window(sensors).end()["missing"]["cpu_energy_j"]


@pytest.fixture
def gpu(tmp_path, monkeypatch):
    return stand_in_state(tmp_path, monkeypatch)


def test_the_stand_in_has_no_name_that_nvml_lacks():
    real = importlib.import_module("pynvml")
    assert real is not pynvml, sys.path
    for name in (name for name in vars(pynvml) if name.lower().startswith("nvml")):
        assert hasattr(real, name)
        if name.isupper():
            assert getattr(real, name) == getattr(pynvml, name)
        if name.startswith("NVMLError_"):
            assert str(getattr(real, name)()) == str(getattr(pynvml, name)())


@pytest.mark.parametrize("driver", ["525.60", "580.65"])
def test_a_gpus_sensors_in_their_units(gpu, monkeypatch, driver):
    monkeypatch.setenv("STAND_IN_DRIVER", driver)
    gpu(processes=[1])
    sensors = gpu_sensors.sensors("GPU-aaaa")
    loaded = {"reasons": 0x1 | 0x4 | 0x40, "processes": [1, 2], "process_bytes": {2: 1 << 30}}
    gpu(energy_mj=5000, **loaded)
    window = Window(sensors)
    gpu(energy_mj=85_000, **loaded)
    assert window.end() | {"seconds": 0} == {
        "seconds": 0,
        "gpu_energy_j": 80,
        "gpu_power_limit_w": 250,
        "gpu_at_power_limit": 1,
        "gpu_memory_bytes": 3 << 30,
        "gpu_worker_memory_bytes": 1 << 30,
        "gpu_utilisation": 0.97,
        "gpu_clock_mhz": 2500,
        "gpu_clock_min_mhz": 2500,
        "gpu_clock_max_mhz": 2500,
        "gpu_memory_clock_mhz": 11000,
        "gpu_temperature_c": 64,
        "gpu_throttling": ["thermal"],
        "gpu_processes": 2,
        "missing": {},
    }


@pytest.mark.parametrize(
    ("uuid", "state", "reason"),
    [
        ("GPU-aaaa", {"energy_mj": 1}, "went back"),
        ("GPU-aaaa", {"lost": True}, "GPU is lost"),
        ("GPU-bbbb", {}, "Not Supported"),
        ("GPU-none", {}, "Not Found"),
    ],
)
def test_what_nvml_cannot_tell_has_a_reason(gpu, uuid, state, reason):
    window = Window(gpu_sensors.sensors(uuid))
    gpu(**state)
    read = window.end()
    assert "gpu_energy_j" not in read
    assert reason in read["missing"]["gpu_energy_j"]


def summary_with(turns=4, **read):
    stored = manifest(frameworks="pytorch", device="cuda", precision="fp32", batch=100)
    windows = [Stored(**{"seconds": 0.5, "passes": 10, "workers": 1} | read)] * turns
    run = made_up.run(stored.plan.cells[0].id, 1, [[0.05]] * turns, windows=windows)
    return summarize(stored, [run])


def test_energy_is_over_the_samples_of_the_same_windows():
    energy = summary_with(gpu_energy_j=100, cpu_energy_j=25).cells[0].readings.energy
    gpu, cpu = energy["gpu"], energy["cpu"]
    assert (gpu.joules_per_sample, gpu.watts, gpu.samples_per_s_per_watt) == (0.1, 200, 10)
    assert (cpu.watts, "package" in cpu.covers, "board" in gpu.covers) == (50, True, True)


@pytest.mark.parametrize(
    ("turns", "joules", "reason"), [(1, 20, "too short"), (4, 0, "did not move")]
)
def test_a_counter_that_has_hardly_ticked_gives_no_energy(turns, joules, reason):
    energy = summary_with(turns, gpu_energy_j=joules).cells[0].readings.energy["gpu"]
    assert (energy.joules_per_sample, reason in energy.reason) == (None, True)


@pytest.mark.parametrize(
    ("read", "warning"),
    [
        ({"cpu_steal": 0.2}, "hypervisor stole"),
        ({"swapped_pages": 1000}, "swapping"),
        ({"cpu_throttling": ["thermal"]}, "throttled for heat"),
        ({"gpu_processes": 3, "workers": 2}, "another process"),
        ({"gpu_processes": 2, "workers": 2, "cpu_steal": 0.01, "swapped_pages": 1}, None),
    ],
)
def test_what_got_in_the_way_is_flagged(read, warning):
    warnings = summary_with(**read).cells[0].warnings
    assert [warning in text for text in warnings] == ([True] if warning else [])


def test_every_null_reading_has_its_reason():
    readings = summary_with(gpu_memory_bytes=1, workers=2, gpu_processes=0).cells[0].readings
    assert set(readings.missing) == {name for name, value in readings if value is None}
    assert "other workers were resident" in readings.missing["peak_gpu_memory_bytes"]
    assert "not even the worker" in readings.missing["other_gpu_processes"]


def test_gpu_check_fails_on_a_wrong_unit_or_a_lost_monitor():
    read = {"gpu_memory_bytes": 10**9, "gpu_utilisation": 0.9, "gpu_temperature_c": 60}
    read |= {"gpu_clock_mhz": 2000, "gpu_memory_clock_mhz": 9000}
    assert readings_report(summary_with(gpu_energy_j=100, **read))[1]
    assert readings_report(summary_with(missing={"gpu_energy_j": "Not Supported"}, **read))[1]
    assert readings_report(summary_with(turns=1, gpu_energy_j=100, **read))[1]
    assert not readings_report(summary_with(gpu_energy_j=100_000, **read))[1]
    assert not readings_report(summary_with())[1]
