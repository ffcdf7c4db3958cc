"""Run in an environment with torchvision: `python -m tests.mask_rcnn_facts`.

Prints what tests/system/test_mask_rcnn.py asserts about the network, as JSON.
"""

import copy
import json
from pathlib import Path

import numpy as np
import torch
import yaml
from torch.fx.experimental import _config
from torchvision.ops import MultiScaleRoIAlign

from workloads.models.mask_rcnn import level_sides, losses, pooling, selection
from workloads.models.spec import Spec
from workloads.reference import module_steps, network_seeding

FULL, SMALL = (
    yaml.safe_load(Path(file).read_text())["mask-rcnn"]
    for file in ("workloads/models/mask_rcnn/models.yaml", "tests/networks/mask_rcnn.yaml")
)


def spec_of(model, training, batch):
    return Spec("mask_rcnn", model["config"], training, batch, model["sides"], 0)


def drawn(spec):
    return spec.module("examples").draw(spec, spec.batch, np.random.default_rng(0))


def seeded(training, dtype=torch.float32):
    spec = spec_of(SMALL, training, 2)
    network, batch = spec.module("pytorch").build(spec), drawn(spec)
    network_seeding.fill(network, 0)
    with torch.no_grad():
        images = torch.from_numpy(batch["images"])
        network_seeding.measure_statistics(network, lambda: network.backbone(images))
    if dtype == torch.float64:
        network.double()
    return network.train(training), module_steps.as_torch(batch, dtype)


def passed(network, batch):
    return network(*(batch[name] for name in network.inputs))


def rewritten(network):
    network = copy.deepcopy(network)
    network.rewrite()
    return network


def error(found, expected):
    return max(((a - b).norm() / b.norm()).item() for a, b in zip(found, expected, strict=True))


def with_own_boxes(batch):
    return batch | {"uses_given_boxes": torch.tensor([True, False])}


def full_size():
    """On the meta device, where every region counts as pooled from every level."""
    facts = {}
    for training in (False, True):
        spec = spec_of(FULL, training, 1)
        with torch.device("meta"):
            network = spec.module("pytorch").build(spec).train(training)
        batch = module_steps.as_torch(drawn(spec), torch.float32)
        with _config.patch(meta_nonzero_assume_all_nonzero=True):
            flop = module_steps.flop(network, {}, [batch[name] for name in network.inputs], "meta")
        facts["step_gflop" if training else "gflop"] = flop / 1e9
    network.anchors = selection.all_anchors(spec.sides)
    return facts | {
        "parameters": sum(weight.numel() for weight in network.parameters()),
        "frozen": sorted(
            {n.split(".")[2] for n, w in network.named_parameters() if not w.requires_grad}
        ),
        "counts": network.counts(drawn(spec_of(FULL, True, 2))),
    }


def poolers():
    """Their errors against torchvision's, on boxes of every level and on some at the edges."""
    height, width = sides = FULL["sides"]
    edges = [[0, 0, width, height], [width - 1, height - 1, width, height], [0, 0, 0, 0]]
    regions = torch.from_numpy(drawn(spec_of(FULL, False, 2))["proposals"])
    regions[:, :3] = torch.tensor(edges)
    maps = [torch.randn(2, 3, *level, dtype=torch.float64) for level in level_sides(sides)]
    theirs = MultiScaleRoIAlign([0, 1, 2, 3], 7, 2)(dict(enumerate(maps)), list(regions), [sides])
    ours = pooling.LevelPooler(), pooling.TablePooler(sides)
    return {
        "levels": pooling.levels_of(regions).unique().tolist(),
        "errors": [error([pool(pool.prepared(maps), regions, 7)], [theirs]) for pool in ours],
    }


@torch.no_grad()
def inference():
    network, batch = seeded(training=False)
    plain, tuned = passed(network, batch), rewritten(network)
    # It is traced with the fixture's boxes, and must still be able to choose its own.
    arguments = tuple(batch[name] for name in network.inputs)
    traced = torch.jit.freeze(torch.jit.trace(tuned, arguments, check_trace=False))
    own = traced(*(with_own_boxes(batch)[name] for name in network.inputs))
    return {
        "rewrite_error": error(passed(tuned, batch), plain),
        "own_box_changes": [error([own[2][row]], [plain[2][row]]) for row in range(2)],
    }


def training():
    network, batch = seeded(training=True, dtype=torch.float64)

    def step(network, batch):
        loss = network.loss(passed(network, batch), batch)
        return [loss, *torch.autograd.grad(loss, list(network.trained.values()))]

    plain, tuned = step(network, batch), rewritten(network)
    repeated = {name: values.repeat_interleave(2, 0) for name, values in batch.items()}
    return {
        "keeps_parameters": list(tuned.trained) == list(network.trained),
        "rewrite_error": error(step(tuned, batch), plain),
        "repeated_rows_error": error(step(tuned, repeated), plain),
        "own_box_change": error(step(tuned, with_own_boxes(batch))[:1], plain[:1]),
    }


def padding():
    """Whether the loss is finite, and has any gradient at padding, when proposals are too few."""
    network, batch = seeded(training=True)
    batch["proposals"][:, 4:] = 0
    given = losses.Predictions(*passed(network, batch))
    loss, is_padding = network.loss(given, batch), given.region_matches == selection.IGNORED
    gradients = torch.autograd.grad(loss, given[:3])
    return {
        "places": is_padding.sum().item(),
        "is_finite": loss.isfinite().item(),
        "has_gradient": any(g[is_padding[:, : g.shape[1]]].any() for g in gradients),
    }


def sample():
    background, ignored = selection.BACKGROUND, selection.IGNORED
    matches = torch.tensor([[background, 0, background, 1, ignored, background, 2, background]])
    indices, _ = selection.sample(matches, torch.arange(8).flip(0)[None], 4, 0.5)
    return [sorted(part.tolist()) for part in indices[0].split(2)]


if __name__ == "__main__":
    parts = full_size, poolers, inference, training, padding, sample
    print(json.dumps({part.__name__: part() for part in parts}))
