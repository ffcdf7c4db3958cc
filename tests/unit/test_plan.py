from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.domain.errors import FairlapError
from orchestrator.domain.options import Options
from orchestrator.plan import cells, costs, estimates, search
from orchestrator.plan.cases import with_gpu_precisions
from orchestrator.plan.contenders import contenders
from orchestrator.plan.devices import devices
from orchestrator.plan.support import unsupported
from tests.unit.samples import CATALOG, GPU, host, manifest


@given(st.integers(1, 8), st.integers(1, 30), st.text(max_size=5))
def test_every_cell_takes_every_place_equally_often(size, count, seed):
    ids = [str(number) for number in range(size)]
    rounds = cells.rounds(ids, count, seed)
    assert rounds == cells.rounds(ids, count, seed)
    assert [sorted(order) for order in rounds] == [ids] * count
    for place in zip(*rounds, strict=True):
        times = [Counter(place)[each] for each in ids]
        assert max(times) - min(times) <= 1


def test_the_seed_decides_the_order():
    orders = {str(manifest(frameworks="all", seed=seed).plan.heats[0].rounds) for seed in range(20)}
    assert len(orders) == 6


@given(st.integers(1, 5000), st.integers(1, 1024))
def test_reference_rows_span_the_batch(batch, size):
    case = manifest().plan.heats[0].case.but(batch=batch, image_size=size)
    rows = costs.reference_rows(CATALOG.models["resnet50"], case)
    assert rows == sorted(set(rows))
    assert (rows[0], rows[-1]) == (0, batch - 1)
    assert len(rows) >= min(batch, 8 if size <= 224 else 2)


def test_sweeps_multiply_and_each_device_has_its_own_precisions():
    plan = manifest(device="cpu,cuda", batch="1,8").plan
    assert [(h.case.device, h.case.precision, h.case.batch) for h in plan.heats] == [
        (device, precision, batch)
        for device, precision in (("cpu", "fp32"), ("cuda", "fp32"), ("cuda", "bf16"))
        for batch in (1, 8)
    ]
    assert len({cell.id for cell in plan.cells}) == 12


def test_contenders_keep_their_order_and_all_names_nobody():
    found = contenders(["tf:stock", "all", "torch@2.13.0"], CATALOG, named=True)
    assert [(c.name, c.path, c.named) for c in found] == [
        ("tensorflow:stock", "stock", True),
        ("opennn", "best", False),
        ("pytorch", "best", False),
        ("tensorflow", "best", False),
        ("pytorch@2.13.0", "best", True),
    ]


def test_only_a_named_device_must_be_there():
    assert devices(["auto"], host(gpus=[GPU]), True) == (["cuda"], [])
    assert devices(["cuda", "cuda:0"], host(gpus=[GPU]), True)[0] == ["cuda"]
    chosen, notes = devices(["cuda"], host(), False)
    assert (chosen, len(notes)) == (["cpu"], 1)
    with pytest.raises(FairlapError, match="cuda:1 is not available: this host has cuda:0"):
        devices(["cuda:1"], host(gpus=[GPU]), True)


def test_a_gpu_that_docker_cannot_attach_is_not_passed_over_in_silence():
    chosen, notes = devices(["auto"], host(nvidia_module=True, gpu_problem="no toolkit"), True)
    assert (chosen, notes) == (["cpu"], ["This host's GPU is not used: no toolkit."])


def test_workers_alternate_on_a_cpu_with_room_for_all():
    cpu, cuda = (heat.case for heat in manifest(device="cpu,cuda", precision="fp32").plan.heats)
    assert cells.schedule(Options(), cpu, 3, CATALOG, host()) == "alternate"
    assert cells.schedule(Options(), cpu, 3, CATALOG, host(available_bytes=4 << 30)) == "sequential"
    assert cells.schedule(Options(), cuda, 3, CATALOG, host()) == "sequential"
    assert cells.schedule(Options(schedule="alternate"), cuda, 3, CATALOG, host()) == "alternate"


@pytest.mark.parametrize(
    ("flags", "machine", "why"),
    [
        ({"precision": "bf16"}, host(cpu_bf16=False), "no bf16 instructions"),
        ({"precision": "fp16"}, host(), "no fp16 instructions"),
        ({"precision": "bf32"}, host(), "no AMX"),
        ({"precision": "int8", "device": "cuda"}, host(gpus=[GPU]), "not in int8"),
        ({"precision": "int8", "frameworks": "pytorch:stock"}, host(), "these do: best, quantised"),
        ({"frameworks": "pytorch:quantised"}, host(), "does not run fp32"),
        ({"frameworks": "openvino", "device": "cuda"}, host(gpus=[GPU]), "OpenVINO on cuda"),
        ({"frameworks": "openvino", "task": "training"}, host(), "does not run --task training"),
        ({"frameworks": "pytorch:traced", "task": "training"}, host(), "these do: best, eager"),
        ({"task": "training", "precision": "int8"}, host(), "int8 is for inference"),
        ({"frameworks": "pytorch:folded-graph"}, host(), "for cuda only"),
        ({"precision": "bf16", "device": "cuda"}, host(gpus=[GPU | {"capability": (7, 5)}]), "8.0"),
    ],
)
def test_what_is_known_to_be_unsupported(flags, machine, why):
    cell = manifest(**flags).plan.cells[0]
    assert why in unsupported(cell, CATALOG, machine)


def cases(**flags):
    return [str(heat.case) for heat in manifest(**flags).plan.heats]


@pytest.mark.parametrize(
    ("capabilities", "flags", "expected"),
    [
        ([(8, 0)], {"device": "cuda"}, ["cuda fp32", "cuda bf16"]),
        ([(7, 5)], {"device": "cpu,cuda"}, ["cpu fp32", "cuda fp32", "cuda fp16"]),
        ([(6, 1)], {"device": "cuda"}, ["cuda fp32"]),
        ([(7, 5), (8, 9)], {"device": "cuda:1"}, ["cuda:1 fp32", "cuda:1 bf16"]),
        ([(7, 5)], {"device": "cuda", "precision": "bf16"}, ["cuda bf16"]),
        (
            [(7, 5)],
            {"device": "cpu,cuda", "precision": "cpu=int8"},
            ["cpu int8", "cuda fp32", "cuda fp16"],
        ),
    ],
)
def test_a_gpus_default_precisions_are_those_that_it_has(capabilities, flags, expected):
    machine = host(gpus=[GPU | {"capability": capability} for capability in capabilities])
    options = with_gpu_precisions(manifest(**flags).options, machine)
    plan = cells.plan(options, contenders(["pytorch"], CATALOG, True), 4, CATALOG)
    assert [f"{heat.case.device} {heat.case.precision}" for heat in plan.heats] == expected


def test_each_model_has_its_own_size_and_all_devices_share_their_batches():
    assert cases(model="inception-v3,bert-base") == [
        "inception-v3 inference, 299x299, batch 16, fp32, cpu",
        "bert-base inference, 128 tokens, batch 8, fp32, cpu",
    ]
    own = manifest(
        model="resnet50,inception-v3", image_size="resnet50=32,resnet50=224", task="training"
    )
    assert [(heat.case.image_size, heat.epoch.of) for heat in own.plan.heats] == [
        (32, "CIFAR-10"),
        (224, "ImageNet-1k"),
        (299, "ImageNet-1k"),
    ]
    flags = {"device": "cpu,cuda", "precision": "cuda=fp16", "sequence_length": "64"}
    assert cases(model="bert-large", image_size="224", **flags) == [
        f"bert-large inference, 64 tokens, batch {batch}, {means}"
        for means in ("fp32, cpu", "fp16, cuda")
        for batch in (4, 32)
    ]


def test_tasks_sweep_what_is_theirs_and_a_loader_brings_its_model():
    assert cases(task="matmul") == [f"matmul, {2**n}x{2**n}, fp32, cpu" for n in range(7, 13)]
    assert cases(task="transfer", transfer_size="1MiB", device="cuda") == [
        f"transfer, {way}, {memory}, 1 MiB, cuda"
        for way in ("host to device", "device to host")
        for memory in ("pageable", "pinned")
    ]
    assert cases(task="loader", device="cuda", precision="bf16") == [
        *(
            f"resnet50 loader, 32x32, batch 128, {n}, cpu"
            for n in ("1 worker", "2 workers", "4 workers")
        ),
        "resnet50 inference, 32x32, batch 128, bf16, cuda",
    ]


@given(st.integers(0, 2_000_000), st.integers(1, 512))
def test_the_search_ends_just_below_the_limit_in_few_tries(limit, start):
    tried = []
    found = search.largest(lambda batch: tried.append(batch) or batch <= limit, start)
    assert found <= min(limit, 10**6) <= found * 17 / 16
    assert len(tried) == len(set(tried)) <= 26
    assert min(tried) > 0


def test_a_case_beyond_doubt_too_large_is_known_and_a_close_one_is_told_of():
    stored = manifest(model="bert-large", task="training", batch="8,256,4096")
    model, plan = CATALOG.models["bert-large"], stored.plan
    refusals = [costs.too_large(model, heat.case, host()) for heat in plan.heats]
    assert [bool(each) for each in refusals] == [False, False, True]
    small, large, _, total = estimates.lines(plan, stored.setups, stored.options, CATALOG, host())
    assert ("the device has" in small, "the device has 34 GB" in large) == (False, True)
    assert total.startswith("To measure: about")
