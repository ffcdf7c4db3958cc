"""Run in PyTorch's environment, it prints what tests/system/test_unet.py asserts on."""

import json
import sys

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from workloads.models.spec import Spec
from workloads.models.unet.examples import draw
from workloads.models.unet.pytorch import build
from workloads.models.unet.rewrites import ChannelsLastNorm
from workloads.reference import module_steps, network_seeding, slabs

# Each is a kernel's size, a stride and a padding.
GEOMETRIES = [
    (3, 1, 1),
    (3, 2, 1),
    (3, (2,), (0,)),
    (1, 1, 0),
    (1, 2, 2),
    ((2, 3, 1), (3, 1, 2), (1, 0, 2)),
    ((5, 1, 4), (2, 3, 1), (4, 1, 0)),
]


def error(found, expected):
    assert found.shape == expected.shape
    return float((found - expected).norm() / expected.norm())


def full_size(manifest):
    spec = Spec("unet", manifest["config"], False, 1, manifest["sides"], 0)
    with torch.device("meta"):
        network, volumes = build(spec).eval(), torch.empty(1, 4, *spec.sides)
    return {
        "parameters": sum(weight.numel() for weight in network.parameters()),
        "gflop": module_steps.flop(network, {}, [volumes], "meta") / 1e9,
    }


def small_size(manifest):
    spec = Spec("unet", manifest["config"], False, 2, manifest["sides"], 0)
    network = build(spec).eval()
    network_seeding.fill(network, 0)
    volumes = torch.from_numpy(draw(spec, 2, np.random.default_rng(0))["volumes"])
    (plain,) = network(volumes)
    found = {"alone": error(network(volumes[1:])[0], plain[1:])}

    def over_the_batch(norm, inputs, _):
        return functional.batch_norm(inputs[0], None, None, norm.weight, norm.bias, training=True)

    norms = [layer for layer in network.modules() if isinstance(layer, nn.InstanceNorm3d)]
    hooks = [norm.register_forward_hook(over_the_batch) for norm in norms]
    found["over_the_batch"] = error(network(volumes)[0], plain)
    for hook in hooks:
        hook.remove()
    network.rewrite()
    return found | {"rewritten": error(network(volumes)[0], plain)}


def whole_volume_norm(sides):
    x = torch.rand(1, *sides, 2).movedim(4, 1)
    norm = ChannelsLastNorm(nn.InstanceNorm3d(2, affine=True))
    return error(norm(x.clone()), functional.instance_norm(x.double()))


def in_slabs():
    # Bands of a few rows, of which the last is shorter.
    slabs._MOST_WINDOW_BYTES = 10_000
    x, errors = torch.randn(2, 3, 7, 11, 8).double(), []
    for index, geometry in enumerate(GEOMETRIES):
        convolution = nn.Conv3d(3, 5, *geometry, bias=index % 2 == 0).double()
        expected = convolution(x)
        with torch.profiler.profile() as profiler, slabs.InSlabs():
            errors.append(error(convolution(x), expected))
        assert not any("slow_conv3d" in event.name for event in profiler.events())
    return max(errors)


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    full, small = map(json.loads, sys.argv[1:])
    others = {"whole_volume_norm": whole_volume_norm(full["sides"]), "slabs": in_slabs()}
    print(json.dumps(full_size(full) | small_size(small) | others))
