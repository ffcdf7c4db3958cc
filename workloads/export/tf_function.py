"""Saves what TensorFlow's worker runs: a SavedModel of its function, or a TensorFlow Lite file."""

import os
import shutil
from pathlib import Path

import tensorflow as tf

from workloads.export.saved import Saved
from workloads.harness.adapter import Job
from workloads.harness.channel import folder
from workloads.tensorflow.adapter import TensorFlowAdapter
from workloads.tensorflow.environment import FPMATH
from workloads.tensorflow.lite import LiteAdapter


class _Function(TensorFlowAdapter):
    def save(self, target: Path) -> Saved:
        traced = self._function.get_concrete_function(self._inputs)
        holder = tf.Module()
        holder.run, holder.weights = self._function, list(traced.variables)
        # Only the graph is wanted, and tracing gradients fails for some operators.
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(holder, str(target), options=options)
        notes = []
        if not self._settings.graph:
            notes.append(
                f"The path {self._job.path} runs Keras layers one at a time. A SavedModel is a "
                "graph, so its speed will differ."
            )
        math_mode = (FPMATH, "TF_SET_ONEDNN_FPMATH_MODE", "TF_ENABLE_ONEDNN_OPTS")
        return Saved(
            "saved_model",
            self._definition.arrange(self._job.inputs("a")),
            environment={name: os.environ[name] for name in math_mode if name in os.environ},
            settings={"input_types": {n: value.dtype.name for n, value in self._inputs.items()}},
            notes=notes,
        )


class _Lite(LiteAdapter):
    def save(self, target: Path) -> Saved:
        shutil.copyfile(folder("converted") / "model.tflite", target / "model.tflite")
        read = self._interpreter.get_tensor
        return Saved("tflite", {name: read(index) for name, index in self._inputs.items()})


def save(job: Job, target: Path) -> Saved:
    return _Lite(job).save(target) if job.precision == "int8" else _Function(job).save(target)
