"""Mask R-CNN in PyTorch, at a small size."""

import json
import subprocess

import pytest
import yaml

from tests.generation_models import transformers_python
from tests.helpers import BRIEF, ROOT, replace_in

pytestmark = pytest.mark.frameworks
FAMILY = "workloads/models/mask_rcnn"


@pytest.fixture(scope="module")
def facts():
    command = [transformers_python(), "-m", "tests.mask_rcnn_facts"]
    return json.loads(subprocess.check_output(command, cwd=ROOT))


def test_inference_is_right_unless_regions_come_from_the_wrong_level(local, data):
    # Only the tuned path has this pooler.
    right = "self.layout[:, levels_of(regions), None]"
    replace_in(data / FAMILY / "pooling.py", right, right.replace("(regions)", "(2 * regions)"))
    done = local("run", "--model", "mask-rcnn", "--frameworks", "pt:eager,pt:folded", *BRIEF)
    assert done.statuses == ["ok", "wrong_output"]
    (fixture,) = done.manifest["fixtures"].values()
    plain, faulty = done.cells
    assert plain["output_error"] < plain["tolerance"] == 1e-4 < fixture["fault_error"] / 1000
    assert (plain["unit"], faulty["output_error"] > 0.05) == ("images", True)


def test_training_is_right_unless_the_mask_is_of_the_wrong_class(local, data):
    replace_in(data / FAMILY / "rewrites.py", "[classes]", "[classes - 1]")
    flags = ("--task", "training", "--frameworks", "pt:eager,pt:fused", *BRIEF)
    done = local("run", "--model", "mask-rcnn", *flags)
    assert done.statuses == ["ok", "wrong_output"]
    (fixture,) = done.manifest["fixtures"].values()
    assert fixture["training"]["checked"] == fixture["training"]["tensors"]
    assert fixture["counts"]["positive regions"] == 8


def test_the_full_size_is_that_of_the_manifest(facts):
    cost = yaml.safe_load((ROOT / FAMILY / "models.yaml").read_text())["mask-rcnn"]["cost"]
    full = facts["full_size"]
    assert full["parameters"] == cost["parameters"] == 44_347_573
    assert full["gflop"] == pytest.approx(cost["gflop"], rel=0.002)
    assert full["step_gflop"] == pytest.approx(3 * cost["gflop"], rel=0.03)
    assert full["frozen"] == ["conv1", "layer1"]


def test_the_inputs_have_several_objects_and_fill_the_mask_head_with_positives(facts):
    counts = facts["full_size"]["counts"]
    assert 2 <= counts["objects"] <= counts["positive anchors"] <= 128 == counts["positive regions"]


def test_both_poolers_compute_what_torchvision_does_at_every_level(facts):
    assert facts["poolers"]["levels"] == [0, 1, 2, 3]
    assert max(facts["poolers"]["errors"]) < 1e-12


def test_the_rewrites_keep_the_outputs_and_the_gradients(facts):
    assert facts["inference"]["rewrite_error"] < 3e-5
    assert facts["training"]["rewrite_error"] < 1e-10
    assert facts["training"]["keeps_parameters"]


def test_every_pass_chooses_its_own_boxes_too(facts):
    with_given, with_own = facts["inference"]["own_box_changes"]
    assert with_given < 3e-5 < 0.1 < with_own
    assert facts["training"]["own_box_change"] > 1e-3


def test_a_sample_follows_the_given_order_and_limits_its_positives(facts):
    assert facts["sample"] == [[3, 6], [5, 7]]


def test_the_loss_counts_neither_padding_nor_repeated_rows(facts):
    padding = facts["padding"]
    assert (padding["places"] > 0, padding["is_finite"]) == (True, True)
    assert not padding["has_gradient"]
    assert facts["training"]["repeated_rows_error"] < 1e-10
