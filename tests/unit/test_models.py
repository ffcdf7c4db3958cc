"""The built-in models as data. `make check-sources` holds them against their libraries."""

import math

import numpy as np
import pytest

from orchestrator.domain.errors import UsageError
from orchestrator.domain.work import Case
from orchestrator.store import shipped
from tests.helpers import copy_shipped, tree
from tests.unit.samples import CATALOG, blueprint
from workloads.models import bert, layers, rewrites

TABLE = 37_000
PARAMETERS = {
    # torchvision's; ResNet-50 with 10 classes, and Inception-v3 without its auxiliary classifier.
    "resnet50": 23_528_522,
    "resnext101": 194_026_792,
    "inception-v3": 23_834_568,
    # The transformers library's BertModel and DistilBertModel.
    "bert-base": 109_482_240,
    "bert-large": 335_141_888,
    "distilbert": 66_362_880,
    # torch.nn.Transformer, less the two last norms that the paper lacks, and the shared table.
    "transformer-base": 44_140_544 - 4 * 512 + TABLE * 512,
    "transformer-big": 176_361_472 - 4 * 1024 + TABLE * 1024,
}


# Each family's own tests count its module's parameters. The flag says if TensorFlow defines it.
NETWORKS = {
    "dlrm": (2_368_897 + 128 * 187_767_399, False),
    "dlrm-small": (2_368_897 + 128 * 7_110_446, False),
    "ssd-resnet34": (19_972_534, True),
    "mask-rcnn": (44_347_573, False),
    "3d-unet": (31_195_904, False),
    "rnnt": (47_985_693, False),
    "bert-base-pretraining": (110_106_428, True),
    "bert-large-pretraining": (336_226_108, True),
    "mlperf-transformer": (211_047_424, True),
}


def by_route(catalog, name):
    """The frameworks that have a definition of a model, and those that get it as ONNX."""
    model, frameworks = catalog.model(name), catalog.frameworks.values()
    able = [framework for framework in frameworks if framework.runs(model)]
    exported = {framework.name for framework in able if framework.needs_onnx(model)}
    return {framework.name for framework in able} - exported, exported


def test_every_model_with_weights_has_a_count_to_be_held_against():
    with_weights = {name for name, model in CATALOG.models.items() if "training" in model.tasks}
    with_weights |= {name for name, model in CATALOG.models.items() if "inference" in model.tasks}
    assert with_weights == {*PARAMETERS, *NETWORKS}


@pytest.mark.parametrize("name", NETWORKS)
def test_each_network_has_the_published_parameters_and_the_published_frameworks(name):
    parameters, in_tensorflow = NETWORKS[name]
    assert CATALOG.models[name].cost.parameters == parameters
    assert by_route(CATALOG, name)[0] == {"pytorch", *["tensorflow"] * in_tensorflow}


@pytest.mark.parametrize("name", PARAMETERS)
def test_each_model_has_the_parameters_of_its_source(name):
    shapes = [shape for key, shape in blueprint(name).shapes.items() if ".running_" not in key]
    assert sum(map(math.prod, shapes)) == PARAMETERS[name] == CATALOG.models[name].cost.parameters


@pytest.mark.parametrize(
    ("name", "defined_in"),
    [
        *((name, {"opennn", "pytorch", "tensorflow"}) for name in PARAMETERS),
        ("matmul", {"pytorch", "tensorflow"}),
    ],
)
def test_a_model_is_defined_in_some_frameworks_and_exported_for_the_engines(name, defined_in):
    assert by_route(CATALOG, name) == (defined_in, {"onnxruntime", "openvino"})


@pytest.mark.parametrize("name", PARAMETERS)
def test_no_layer_is_idle_and_only_training_drops_out(name):
    for training in (False, True):
        made = blueprint(name, training=training)
        names = [layer.name for layer in made.layers]
        used = {read for layer in made.layers for read in layer.reads} | {*made.outputs.values()}
        assert sorted(names) == sorted(used - set(made.inputs))
        assert made.fault in names
        assert bool(made.dropout) == (training and not name.startswith("resn"))


def test_the_hubs_older_names_are_understood_and_its_heads_left_out():
    assert bert.canonical_name("bert.embeddings.LayerNorm.gamma") == "embeddings.LayerNorm.weight"
    assert bert.canonical_name("cls.predictions.bias") is None
    assert bert.canonical_name("bert.embeddings.position_ids") is None


def test_only_projections_of_one_sequence_are_merged():
    made = blueprint("transformer-base")
    # Each tensor is a single value, its own name, which shows where it ends up.
    weights = {name: np.array([name]) for name in made.shapes}
    *_, itself, cross = (layer for layer in made.layers if isinstance(layer, layers.Attention))

    def groups(attention, merge):
        projections = rewrites.projections(weights, attention, merge)
        for matrices, biases in projections:
            assert [name.replace(".weight", ".bias") for name in matrices] == list(biases)
        return [[name.split(".")[-2] for name in matrices] for matrices, _ in projections]

    assert groups(itself, merge=True) == [["query", "key", "value"], ["output"]]
    assert groups(cross, merge=True) == [["query"], ["key", "value"], ["output"]]
    assert groups(itself, merge=False) == [["query"], ["key"], ["value"], ["output"]]


def test_a_new_model_is_found_with_the_frameworks_that_define_it(tmp_path, monkeypatch):
    workloads = copy_shipped(tmp_path) / "workloads"
    monkeypatch.setenv("FAIRLAP_DATA_DIR", str(tmp_path))
    with pytest.raises(UsageError, match=r"(?i)yolo"):
        shipped.catalog().model("YOLO")

    tree(
        workloads, {"models/yolo/models.yaml": "yolo: {about: boxes}", "pytorch/models/yolo.py": ""}
    )
    assert shipped.catalog().model("YOLO").about == "boxes"
    assert by_route(shipped.catalog(), "yolo") == ({"pytorch"}, {"onnxruntime", "openvino"})

    tree(workloads, {"opennn/models/yolo.cpp": "", "openvino/models/yolo.py": ""})
    assert by_route(shipped.catalog(), "yolo") == (
        {"opennn", "openvino", "pytorch"},
        {"onnxruntime"},
    )


def test_a_case_with_an_image_and_a_text_names_both_sizes():
    fixed = {"model": "m", "task": "inference", "scenario": "throughput", "device": "cpu"}
    case = Case(**fixed, precision="fp32", batch=1, image_size=224, sequence_length=16)
    assert "224x224, 16 tokens" in str(case)
