"""Run in the environment of hub models: loads models as a worker does, and says what it got.

It reads a JSON object that has each model's `folder` and `call`, and prints one with the same keys.
"""

import copy
import json
import os
import sys

import numpy as np
import torch

from workloads.pytorch import factories


def report(folder, call):
    os.environ["WORKER_MODEL"], call = folder, factories.Call(**call)
    try:
        module, examples, _ = factories.make(call)
    except factories.FactoryError as error:
        return {"refusal": str(error)}
    others = factories.fresh_inputs(call, module, np.random.default_rng(1)) or examples
    outputs = module(*others.values())
    doubled = (x.double() if x.is_floating_point() else x for x in others.values())
    exact = copy.deepcopy(module).double()(*doubled)
    return {
        "inputs": {name: list(example.shape) for name, example in examples.items()},
        "values": {name: x.tolist() for name, x in others.items() if not x.is_floating_point()},
        "outputs": {
            place.removeprefix("output."): list(output.shape)
            for place, output in zip(module.output_places(*others.values()), outputs, strict=True)
        },
        "norms": outputs[0].flatten(1).norm(dim=1).tolist(),
        "types": [str(outputs[0].dtype), str(exact[0].dtype)],
    }


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    print(json.dumps({name: report(**asked) for name, asked in json.load(sys.stdin).items()}))
