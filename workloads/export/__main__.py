"""Saves the job's model in the folder model/, and describes it in saved.json.

Its argument is the name of the framework, in whose environment it runs.
"""

import importlib
import json
import sys
from importlib import metadata

from workloads.export.saved import Saved
from workloads.harness import program, tensors
from workloads.harness.channel import Channel, folder
from workloads.tensorflow import environment

# For each framework, the module of this package that has its `save`.
_SAVERS = {
    "onnxruntime": "converted",
    "openvino": "converted",
    "pytorch": "torch_module",
    "tensorflow": "tf_function",
}


def _save(channel: Channel) -> None:
    job, out, framework = program.job(), folder("out"), sys.argv[1]
    if framework == "tensorflow":
        environment.set_math_mode(job)
    (out / "model").mkdir()
    saver = importlib.import_module(f"workloads.export.{_SAVERS[framework]}")
    saved: Saved = saver.save(job, out / "model")
    tensors.write(out / "inputs.safetensors", saved.inputs)
    providers = metadata.packages_distributions() if saved.imports else {}
    description = vars(saved) | {
        "inputs": list(saved.inputs),
        "distributions": [
            name for module in saved.imports for name in providers.get(module.partition(".")[0], [])
        ],
        "dependencies": {
            installed.name: installed.requires or []
            for installed in metadata.distributions()
            if installed.name
        },
    }
    (out / "saved.json").write_text(json.dumps(description), encoding="utf-8")
    channel.reply("saved")


if __name__ == "__main__":
    if sys.argv[1] == "tensorflow":
        environment.expose_cuda_wheels()
    sys.exit(program.run(_save))
