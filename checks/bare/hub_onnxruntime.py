"""An exported model in a default session, as ONNX Runtime's documentation runs it."""

import os
from pathlib import Path

import onnxruntime as ort
from loop import JOB, loop

from workloads.harness import tensors

options = ort.SessionOptions()
options.intra_op_num_threads = JOB["threads"]
session = ort.InferenceSession(f"{os.environ['WORKER_ONNX']}/model.onnx", options)
given = tensors.read(Path(os.environ["WORKER_FIXTURE"], "inputs-a.safetensors"))
inputs = {declared.name: given[declared.name] for declared in session.get_inputs()}
loop(lambda: session.run(None, inputs))
