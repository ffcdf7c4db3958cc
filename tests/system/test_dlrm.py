"""DLRM, and what its large tables need of the workers and the converters."""

import json
import re
import subprocess

import numpy as np
import psutil
import pytest
import yaml

from tests.helpers import ROOT, SHORTEST, interpreter, replace_in
from workloads.models.dlrm import examples
from workloads.models.spec import Spec

pytestmark = pytest.mark.frameworks
MODELS = yaml.safe_load((ROOT / "workloads/models/dlrm/models.yaml").read_bytes())
RUN = ("run", "--model", "dlrm-small", *SHORTEST)
END_OF_A_TURN = '        return {"seconds": sum(times["seconds"]), "cpu_s": used}\n'
SHOW_MORE_PASSES = """\
        for _ in range(5):
            self._time(depth=1)
            print("sum of logits", self._adapter.outputs()["logits"].sum(), flush=True)
"""
# The largest table's indices lose their upper bits.
WRONG_LOOKUP = """\
        if self._job.path == "eager":
            model.lookup[0].register_forward_pre_hook(lambda _, given: given[0] % 2**15)
"""
BUILDING = "        model = self._definition.build(self._settings.fold)\n"


def plant_wrong_lookup_in_eager(data):
    replace_in(data / "workloads/pytorch/adapter.py", BUILDING, BUILDING + WRONG_LOOKUP)


def test_three_engines_infer_on_rotating_batches_and_a_wrong_lookup_is_caught(local, data):
    plant_wrong_lookup_in_eager(data)
    replace_in(
        data / "workloads/harness/worker.py", END_OF_A_TURN, SHOW_MORE_PASSES + END_OF_A_TURN
    )
    # The converters then treat the tables as they treat those of the full size.
    replace_in(data / "workloads/interchange/tables.py", "2_000_000_000", "0")
    names = "pt:folded,ort:stock,ov:thread-streams,pt:eager"
    done = local(*RUN, "--frameworks", names, "--threads", "2")
    assert done.statuses == ["ok", "ok", "ok", "wrong_output"], done.out
    assert done.cells[-1]["output_error"] > 0.1
    assert {(cell["unit"], cell["tolerance"]) for cell in done.cells[:3]} == {("records", 1e-4)}
    sums = [re.findall(r"sum of logits (\S+)", log)[:5] for log in done.logs("*-r001.log")]
    assert [len(set(found)) for found in sums if found] == [5, 5, 5]


def test_it_trains_and_a_wrong_lookup_is_caught(local, data):
    plant_wrong_lookup_in_eager(data)
    done = local(*RUN, "--task", "training", "--frameworks", "pt:fused,pt:eager", "--threads", "1")
    assert done.statuses == ["ok", "wrong_output"], done.out
    (fixture,) = done.manifest["fixtures"].values()
    assert fixture["training"]["checked"] == fixture["training"]["tensors"]


@pytest.mark.skipif(psutil.virtual_memory().total > 96e9, reason="the tables fit here")
@pytest.mark.parametrize("flags", [(), ("--dry-run",)], ids=["run", "dry run"])
def test_the_full_size_is_refused_before_anything_starts(full_size, flags):
    done = full_size("run", "--model", "dlrm", *flags)
    assert (done.code, done.results.exists()) == (2, False)
    assert re.search(r"needs 96\.\d GB .* --model dlrm-small", " ".join(done.err.split()))


def test_the_module_has_its_published_size_and_its_rewrite_computes_the_same(local):
    configs = json.dumps({name: model["config"] for name, model in MODELS.items()})
    command = [interpreter(local, "pytorch"), "-m", "tests.dlrm_facts", configs]
    facts = json.loads(subprocess.check_output(command, cwd=ROOT))
    for name, gigabytes in (("dlrm", 96.14), ("dlrm-small", 3.64)):
        cost = MODELS[name]["cost"]
        assert facts[name].items() <= cost.items()
        assert cost["parameters"] - cost["table_parameters"] == 2_368_897
        assert round(4 * cost["table_parameters"] / 1e9, 2) == gigabytes
    assert facts["bytes_written_by_building"] < 2e8
    assert max(facts["rewrite_error"], facts["rewrite_gradient_error"]) < 1e-5
    assert facts["wrong_lookup_error"] > 10 * facts["bf16_error"]
    assert facts["bf16_gradient_error"] < 0.3
    assert (facts["stored_files"], facts["stored_error"]) == (2, 0)
    assert facts["sparse_gradients"] == 26
    assert np.mean(facts["losses"][-10:]) < facts["losses"][0] / 3


def test_indices_are_skewed_and_spread_over_the_whole_table():
    config = MODELS["dlrm"]["config"]
    spec, random = Spec("dlrm", config, False, 1, [], 0), np.random.default_rng(0)
    indices = examples.draw(spec, 20_000, random)["indices"]
    assert ((indices >= 0) & (indices < config["rows"])).all()
    assert set(indices[:, config["rows"].index(3)]) == {0, 1, 2}
    rows, reads = np.unique(indices[:, 0], return_counts=True)
    assert reads.max() > 500
    assert len(rows) > 10_000
    popular = rows[np.argsort(reads)[-40:]]
    assert set(popular * 10 // config["rows"][0]) == set(range(10))
    assert len(set(indices[:128, 0])) < 128


def test_large_tables_pass_through_a_conversion_without_being_loaded(local, tmp_path):
    command = [interpreter(local, "onnxruntime"), "-m", "tests.large_tables", tmp_path]
    environment = local.env | {"ORT_DISABLE_TELEMETRY": "1"}
    facts = json.loads(subprocess.check_output(command, cwd=ROOT, env=environment))
    assert (facts["of_a_small_model"], facts["loaded"]) == ([], ["tied", "dense"])
    for precision, least, most, size in (
        ("fp32", 0, 1e-6, 4),
        ("fp16", 1e-5, 2e-3, 2),
        ("int8", 1e-3, 5e-2, 4),
    ):
        assert least <= facts[precision]["error"] < most
        assert facts[precision]["table_bytes"] == 500 * 16 * size
