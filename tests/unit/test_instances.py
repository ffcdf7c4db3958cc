"""Placement, and the sum over a common window."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.analysis.instances import passes_per_s
from orchestrator.domain.errors import UsageError
from orchestrator.domain.options import Options, parse_flags
from orchestrator.domain.run import Turn
from orchestrator.plan.layouts import layouts
from tests.helpers import tree
from tests.unit.samples import host
from workloads.probe import processor

# How real hosts number their cores: the count, then each one's socket and node. Core N's second
# thread is N plus the count. The first two are as recorded in util-linux's tests of lscpu, and
# the third as public reports give servers with two Xeons of 56 cores.
HOSTS = {
    "two EPYC 7451": (48, lambda core: (core // 24, core // 6)),
    "four Xeon X7550": (32, lambda core: (core % 4, None if core % 2 else 0)),
    "two Xeon 8480+": (112, lambda core: (core // 56, core // 56)),
}


@pytest.fixture(scope="module")
def machines(tmp_path_factory):
    hosts = {}
    for name, (count, place) in HOSTS.items():
        files = {}
        for cpu in range(2 * count):
            core, folder = cpu % count, f"sys/devices/system/cpu/cpu{cpu}"
            socket, node = place(core)
            files[f"{folder}/topology/thread_siblings_list"] = f"{core},{core + count}"
            files[f"{folder}/topology/physical_package_id"] = str(socket)
            files |= {} if node is None else {f"{folder}/node{node}/cpulist": ""}
        root = tree(tmp_path_factory.mktemp("host"), files)
        hosts[name] = host(cores=count, topology=processor.topology(set(range(2 * count)), root))
    return hosts


def placed(machine, **flags):
    (layout,), _ = layouts(Options(**parse_flags(flags)), machine, named=True)
    return [(place.cpus, place.nodes) for place in layout.placements]


def test_intels_two_layouts_on_intels_machine(machines):
    xeons = machines["two Xeon 8480+"]
    fours = placed(xeons, cores_per_instance=4)
    assert sorted(fours) == [(list(range(n, n + 4)), [n // 56]) for n in range(0, 112, 4)]
    assert placed(xeons, instances="socket") == [
        (list(range(56)), [0]),
        (list(range(56, 112)), [1]),
    ]


def test_an_instance_stays_within_a_node_that_can_hold_it(machines):
    epycs = machines["two EPYC 7451"]
    assert [nodes for _, nodes in placed(epycs, cores_per_instance=4)] == [
        [n] for n in (0, 4, 1, 5, 2, 6, 3, 7)
    ]
    assert [nodes for _, nodes in placed(epycs, instances=4)] == [[0, 1], [4, 5], [2, 3], [6, 7]]
    assert len(placed(epycs, instances=12, cores_per_instance=4)) == 12


def test_sockets_whose_processors_are_numbered_in_turn(machines):
    assert placed(machines["four Xeon X7550"], instances="socket", cores_per_instance=2) == [
        ([0, 4], [0]),
        ([1, 5], []),
        ([2, 6], [0]),
        ([3, 7], []),
    ]


@given(name=st.sampled_from(list(HOSTS)), count=st.integers(1, 120), quota=st.integers(1, 112))
def test_instances_never_share_a_core_or_exceed_a_quota(machines, name, count, quota):
    cores = min(quota, machines[name].cores)
    machine = machines[name].model_copy(update={"cores": cores})
    if count > cores:
        with pytest.raises(UsageError, match="does not fit"):
            placed(machine, instances=count)
        return
    places = placed(machine, instances=count)
    used = [cpu % HOSTS[name][0] for cpus, _ in places for cpu in cpus]
    assert [len(cpus) for cpus, _ in places] == [cores // count] * count
    assert len(set(used)) == len(used)


def test_a_built_in_layout_is_cut_down_to_the_host():
    small = host(cores=2, topology=[{"cpus": [n], "socket": 0} for n in range(2)])
    (layout,), (note,) = layouts(Options(layout=["4-cores@1"]), small, named=False)
    assert (layout.label, layout.batch) == ("2 cores per instance", 1)
    assert "4 cores per instance does not fit" in note


def test_only_the_time_in_which_all_computed_counts():
    # The second starts late, and is twice as fast once the first has ended.
    first = Turn(depth=1, seconds=[0.1] * 10, began=100)
    second = Turn(depth=2, seconds=[0.4, 0.4, 0.2, 0.2], began=100.25)
    assert passes_per_s([first, second]) == pytest.approx(10 + 5)
    assert passes_per_s([first, second.model_copy(update={"began": 101.5})]) is None
    assert passes_per_s([first, second.model_copy(update={"began": None})]) is None
