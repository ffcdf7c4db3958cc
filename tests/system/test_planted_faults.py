"""The mutation test of the output check: seeded faults in twelve architectures."""

import os
import random
from collections import Counter

import numpy as np
import pytest

from tests import made_fixtures
from tests.helpers import ROOT, interpreter
from tests.made_fixtures import Wanted

pytestmark = pytest.mark.frameworks

FILE = ROOT / "tests/architectures.py"
ARCHITECTURES = (
    *("perceptron", "residual_classifier", "depthwise_features", "segmenter", "text_encoder"),
    *("causal_attention", "recurrent", "detector", "recommender", "retriever", "speech"),
    "autoencoder",
)
# `make check-mutations` asks for more.
SEEDS = range(int(os.environ.get("FAIRLAP_MUTATION_SEEDS", 1)))


def spoiled(values, draw):
    """Other values in place of a row's or a channel's: zeros, or floats that are 5% off."""
    if values.dtype.kind != "f":
        return values + 1
    return values * draw.choice([0, 1.05])


def drop_output(outputs, name, draw):
    for tensors in outputs.values():
        del tensors[name]


def wrong_row(outputs, name, draw):
    values = outputs[draw.choice("ab")][name]
    row = draw.randrange(len(values))
    with np.errstate(invalid="ignore"):
        values[row] = np.where(np.isinf(values[row]), values[row], spoiled(values[row], draw))


def wrong_channel(outputs, name, draw):
    axis = draw.randrange(1, outputs["a"][name].ndim)
    channel = draw.randrange(outputs["a"][name].shape[axis])
    for tensors in outputs.values():
        values = np.moveaxis(tensors[name], axis, 0)
        with np.errstate(invalid="ignore"):
            changed = spoiled(values[channel], draw)
        values[channel] = np.where(np.isinf(values[channel]), values[channel], changed)


def swap_axes(outputs, name, draw):
    """The values are laid out with two axes swapped, under the right shape."""
    axes = draw.sample(range(outputs["a"][name].ndim), 2)
    for tensors in outputs.values():
        tensors[name] = np.swapaxes(tensors[name], *axes).reshape(tensors[name].shape)


def stale_output(outputs, name, draw):
    outputs["b"][name] = outputs["a"][name]


def stale_row(outputs, name, draw):
    row = draw.randrange(len(outputs["a"][name]))
    outputs["b"][name][row] = outputs["a"][name][row]


MUTATIONS = (drop_output, wrong_row, wrong_channel, swap_axes, stale_output, stale_row)


def are_equal(first, second):
    return all(
        first[which].keys() == tensors.keys()
        and all(np.array_equal(first[which][name], values) for name, values in tensors.items())
        for which, tensors in second.items()
    )


def mutants(made):
    """Each planted fault's kind and outputs. A fault that changes no output at all is none."""
    right, draw = made.outputs(), random.Random(made.wanted.name)
    for mutate in MUTATIONS * 2:
        outputs = made.outputs()
        mutate(outputs, draw.choice(sorted(right["a"])), draw)
        if not are_equal(outputs, right):
            yield mutate.__name__, outputs
    for file in sorted(made.folder.glob("fault-*-a.safetensors")):
        label = file.name.removesuffix("-a.safetensors")
        if not are_equal(outputs := made.outputs(label), right):
            yield f"inner {label.split('-')[1]}", outputs


def test_planted_faults_are_caught_and_no_unchanged_model_is_called_wrong(cli, tmp_path):
    wanted = [
        Wanted(name, batch, paths=("eager", "traced"), inner_faults=6, seed=seed)
        for seed in SEEDS
        for name in ARCHITECTURES
        for batch in (1, 33)
    ]
    wanted += [Wanted(name, 33, "bf16", seed=seed) for seed in SEEDS for name in ARCHITECTURES]
    planted, missed, accused = Counter(), [], []
    for made in made_fixtures.make(interpreter(cli, "pytorch"), FILE, wanted, tmp_path, cli.env):
        for path in made.wanted.paths:
            if (run := made.verdict(made.outputs(path))).status != "ok":
                accused.append((made.wanted.name, path, run.reason))
        for kind, outputs in mutants(made) if made.wanted.precision == "fp32" else ():
            planted[kind] += 1
            if made.verdict(outputs).status != "wrong_output":
                missed.append((made.wanted.name, kind))
    print(f"Planted {planted.total()} faults, {dict(planted)}, and missed {missed}.")
    assert accused == []
    assert planted.total() >= 200
    assert len(missed) <= planted.total() / 100, missed
