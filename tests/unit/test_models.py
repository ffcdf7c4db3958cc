"""The built-in models as data. `make check-sources` holds them against their libraries."""

import math

import numpy as np
import pytest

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


@pytest.mark.parametrize("name", [n for n, each in CATALOG.models.items() if each.cost.parameters])
def test_each_model_has_the_parameters_of_its_source(name):
    shapes = [shape for key, shape in blueprint(name).shapes.items() if ".running_" not in key]
    assert sum(map(math.prod, shapes)) == PARAMETERS[name] == CATALOG.models[name].cost.parameters
    assert all(CATALOG.frameworks[each].runs(CATALOG.models[name]) for each in CATALOG.frameworks)


@pytest.mark.parametrize("name", PARAMETERS)
def test_no_layer_is_idle_and_only_training_drops_out(name):
    for training in (False, True):
        made = blueprint(name, training=training)
        names = [layer.name for layer in made.layers]
        used = {each for layer in made.layers for each in layer.reads} | {*made.outputs.values()}
        assert sorted(names) == sorted(used - set(made.inputs))
        assert made.fault in names
        assert bool(made.dropout) == (training and not name.startswith("resn"))


def test_the_hubs_older_names_are_understood_and_its_heads_left_out():
    assert bert.canonical_name("bert.embeddings.LayerNorm.gamma") == "embeddings.LayerNorm.weight"
    assert bert.canonical_name("cls.predictions.bias") is None
    assert bert.canonical_name("bert.embeddings.position_ids") is None


def test_only_projections_of_one_sequence_are_merged():
    made = blueprint("transformer-base")
    weights = {name: np.zeros(shape[:1]) for name, shape in made.shapes.items()}
    *_, own, cross = (each for each in made.layers if isinstance(each, layers.Attention))
    sizes = [[len(w) for w, _ in rewrites.projections(weights, a, True)] for a in (own, cross)]
    assert sizes == [[1536, 512], [512, 1024, 512]]


def test_a_new_model_is_found_with_the_frameworks_that_define_it(tmp_path, monkeypatch):
    files = {"models/ssd/models.yaml": "ssd: {about: boxes}", "pytorch/models/ssd.py": ""}
    tree(copy_shipped(tmp_path) / "workloads", files)
    monkeypatch.setenv("FAIRLAP_DATA_DIR", str(tmp_path))
    catalog = shipped.catalog()
    able = [name for name, each in catalog.frameworks.items() if each.runs(catalog.model("SSD"))]
    assert able == ["onnxruntime", "openvino", "pytorch"]
