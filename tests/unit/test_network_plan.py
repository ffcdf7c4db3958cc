"""Planning the built-in networks: their costs, their cuts, their disk and what is refused."""

import json
import shutil
from types import SimpleNamespace

import pytest

from orchestrator.app.benchmark import planning
from orchestrator.app.benchmark.disk_room import DiskRoom
from orchestrator.app.configure import request
from orchestrator.domain.errors import UsageError
from orchestrator.domain.options import DECLARED
from orchestrator.measure import conversions
from orchestrator.measure.fixtures import Fixtures
from orchestrator.plan import costs, network_costs
from orchestrator.store.cache import Cache
from tests.unit.suite_results import LAPTOP, planned

DLRM_SMALL_BYTES = 4 * 912_505_985


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRLAP_CACHE_DIR", str(tmp_path))


def first_case(**flags):
    asked, stored = planned(None, **flags)
    case = stored.plan.heats[0].case
    return asked.catalog.models[case.model], case


@pytest.mark.parametrize(("task", "gflop"), [("inference", 31.6), ("training", 3 * 146)])
def test_rnnt_inference_costs_only_its_encoder(task, gflop):
    assert costs.flop_per_sample(*first_case(model="rnnt", task=task)) == pytest.approx(gflop * 1e9)


@pytest.mark.parametrize(
    ("flags", "sizes"),
    [
        ({"model": "ssd-resnet34"}, [600]),
        ({"model": "ssd-resnet34", "image_size": "3000"}, [2400, 1200, 600]),
        ({"model": "ssd-resnet34", "image_size": "599"}, [300]),
        ({"model": "ssd-resnet34", "task": "training"}, []),
        ({"model": "mask-rcnn"}, [416, 224, 128, 64]),
        ({"model": "3d-unet"}, [128, 64]),
        ({"model": "rnnt"}, [279, 140, 70, 35, 18]),
        ({"model": "inception-v3"}, [256, 128]),
    ],
)
def test_a_networks_input_is_halved_from_its_default(flags, sizes):
    _, sides, lengths = network_costs.smaller_cases(*first_case(**flags))
    assert [case.image_size or case.sequence_length for _, case in sides + lengths] == sizes


def test_int8_that_an_engine_lacks_is_refused_in_the_plan():
    _, stored = planned(None, model="3d-unet,rnnt", precision="int8,fp32")
    refused = {
        (cell.case.model, cell.contender.framework, cell.case.precision): reason
        for cell in stored.plan.cells
        if (reason := stored.setups[cell.id].reason)
    }
    assert refused.keys() == {
        ("3d-unet", "pytorch", "int8"),
        ("rnnt", "pytorch", "int8"),
        ("rnnt", "openvino", "int8"),
    }
    assert all(reason.endswith("ONNX Runtime") for reason in refused.values())


@pytest.mark.parametrize(
    ("suite", "flags", "advice"),
    [
        ("intel", {}, ["add --fit to run a smaller case"]),
        (None, {}, ["it may fit with --model dlrm-small", "--fit chooses a smaller case"]),
        (None, {"batch": "max"}, ["it may fit with --model dlrm-small"]),
    ],
)
def test_too_large_a_case_gets_only_advice_that_its_run_accepts(suite, flags, advice):
    bench = SimpleNamespace(request=request.read({"model": "dlrm", **flags}, suite))
    _, case = first_case(model="dlrm")
    assert planning.too_large(bench, case, LAPTOP).split("; ")[1:] == advice


@pytest.mark.parametrize(
    "flags",
    [{"model": "rnnt", "image_size": "64"}, {"model": "rnnt,bert-base", "dataset": "cifar10"}],
)
def test_speech_is_not_called_text(flags):
    with pytest.raises(UsageError, match="rnnt takes no image"):
        request.read(flags)


def test_the_default_of_frameworks_mentions_networks():
    assert "for a network" in DECLARED["frameworks"].option.default_note


def shared_out(monkeypatch, free, **flags):
    """The disk after each cell of dlrm-small has asked for room, and each cell's refusal."""
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free))
    asked, stored = planned(None, model="dlrm-small", **flags)
    room = DiskRoom(SimpleNamespace(request=asked, workshop=SimpleNamespace(cache=Cache())))
    return room, [room.reserve(cell) for cell in stored.plan.cells]


def test_each_batch_needs_disk_for_an_export_and_for_each_engines_conversion(monkeypatch):
    flags = {"frameworks": "pt,ov:stock,ort:stock", "batch": "1,2"}
    room, refusals = shared_out(monkeypatch, 1e12, **flags)
    assert refusals == [None] * 6
    assert room.bytes_beside_fixtures == 6 * DLRM_SMALL_BYTES
    assert room.reserved_bytes == 7 * DLRM_SMALL_BYTES
    _, refusals = shared_out(monkeypatch, 8e9, **flags)
    assert [bool(refusal) for refusal in refusals] == [False, True, True] * 2
    assert "3.7 GB for its export to ONNX and 7.3 GB for its conversion for OpenVINO" in refusals[1]
    assert "needs 3.7 GB for its weights" in shared_out(monkeypatch, 3e9, **flags)[1][0]


def test_a_network_that_the_cache_holds_needs_no_disk(monkeypatch):
    asked, stored = planned(None, model="dlrm-small")
    case = stored.plan.heats[0].case
    made_for = Fixtures(None, asked.catalog, asked.options, {}, None, [])._request(case)
    (Cache().folder("fixtures", "0123") / "request.json").write_text(json.dumps(made_for))
    Cache().folder("converted", conversions.network_prefix("pytorch", case, is_export=True))
    Cache().folder("converted", conversions.network_prefix("openvino", case))
    assert shared_out(monkeypatch, 0, frameworks="pt,ov")[1] == [None, None]
