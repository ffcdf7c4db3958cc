"""Makes the fixture that request.json describes, in the folder that holds it."""

import importlib
import json
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from workloads.harness import tensors
from workloads.harness.channel import Channel, folder
from workloads.harness.tensors import Tensors
from workloads.reference import images, weights_file
from workloads.reference.arithmetic import EMULATED

Torch = dict[str, torch.Tensor]


def _cast(values: Tensors, dtype: torch.dtype) -> Torch:
    return {name: torch.from_numpy(array).to(dtype) for name, array in values.items()}


def _error(outputs: Mapping[str, torch.Tensor], exact: Mapping[str, torch.Tensor]) -> float:
    return max(float((outputs[n].double() - exact[n]).norm() / exact[n].norm()) for n in exact)


def make(request: dict[str, Any], out: Path) -> dict[str, Any]:
    """Write the fixture's tensors, and give the errors from which its tolerances follow."""
    model = importlib.import_module(f"workloads.models.{request['model']}.reference")
    size, seed, source = request["image_size"], request["seed"], out / "source"
    if (source / "weights").exists():
        weights = weights_file.load(request["model"], source / "weights")
    else:
        sample = images.batch("calibration", request["calibration_batch"], size, seed, source)
        weights = model.seeded_weights(
            np.random.default_rng([seed, 0]),
            request["classes"],
            _cast({"images": sample}, torch.float64),
        )
    (out / "shared").mkdir()
    tensors.write(out / "shared" / "weights.safetensors", weights)

    single, double = _cast(weights, torch.float32), _cast(weights, torch.float64)
    errors = dict.fromkeys(EMULATED, 0.0)
    exact, faults = {}, []
    for which in "ab":
        batch = images.batch(which, request["batch"], size, seed, source)
        tensors.write(out / "shared" / f"inputs-{which}.safetensors", {"images": batch})
        rows = {"images": batch[request["rows"]]}
        exact[which] = model.forward(double, _cast(rows, torch.float64))
        if not all(v.isfinite().all() and v.any() for v in exact[which].values()):
            raise ValueError("these weights give outputs that are all zero or not finite")
        outputs = {name: values.numpy() for name, values in exact[which].items()}
        tensors.write(out / f"reference-{which}.safetensors", outputs)
        inputs = _cast(rows, torch.float32)
        for name, arithmetic in EMULATED.items():
            error = _error(model.forward(single, inputs, arithmetic), exact[which])
            errors[name] = max(errors[name], error)
        faults.append(_error(model.forward(single, inputs, faulty=True), exact[which]))
    return {
        "errors": errors,
        "fault_error": min(faults),
        "other_input_error": _error(exact["b"], exact["a"]),
    }


def main() -> int:
    channel, out = Channel(), folder("out")
    try:
        with torch.no_grad():
            channel.reply("made", **make(json.loads((out / "request.json").read_text()), out))
    except Exception as error:
        traceback.print_exc()
        channel.reply("error", status="failed", reason=f"{type(error).__name__}: {error}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
