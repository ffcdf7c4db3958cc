"""Drives TensorFlow as a path's settings say, and reads back what it did."""

import importlib
import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from workloads.harness.adapter import Job, Profile, ReadBack
from workloads.harness.tensors import Tensors
from workloads.tensorflow import precision, profiling

_PRODUCTS = ("Conv2D", "MatMul", "BatchMatMulV2", "Einsum")


@dataclass(frozen=True)
class Settings:
    # Plain operations on folded constants in the case's precision, for Keras layers.
    fold: bool = False
    # Trace with tf.function.
    graph: bool = False
    xla: bool = False


class TensorFlowAdapter:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._settings = settings = Settings(**job.settings)
        self._cuda = job.device == "cuda"
        dtype = precision.set_up(job)
        self._definition = importlib.import_module(f"workloads.tensorflow.models.{job.model}")
        self._dtype = dtype if settings.fold else tf.float32
        if settings.fold:
            self._model = self._definition.folded(job, self._dtype)
        else:
            import keras

            mixed = "" if dtype == tf.float32 else "mixed_"
            keras.mixed_precision.set_global_policy(mixed + dtype.name)
            self._model = partial(self._definition.layers(job.weights()), training=False)
        self.load(job.inputs("a"))
        self._function = tf.function(self._model, jit_compile=settings.xla, autograph=False)
        self._call = self._function if settings.graph else self._model
        self._latest: dict[str, Any] = {}
        if settings.graph:
            # Tracing, Grappler and XLA all do their work in the first call.
            with job.compiling():
                self.forward()
                self.synchronize()

    def load(self, inputs: Tensors) -> None:
        with tf.device("/GPU:0" if self._cuda else "/CPU:0"):
            self._inputs = {
                name: tf.identity(tf.constant(values.astype(self._dtype.as_numpy_dtype)))
                for name, values in self._definition.arrange(inputs).items()
            }

    def forward(self) -> None:
        self._latest = self._call(self._inputs)

    def synchronize(self) -> None:
        # Waits for the stream and copies nothing. On a CPU a call returns when it is done.
        if self._cuda:
            tf.test.experimental.sync_devices()

    def outputs(self) -> Tensors:
        return {name: value.numpy().astype(np.float32) for name, value in self._latest.items()}

    def read_back(self) -> ReadBack:
        output = next(iter(self._latest.values()))
        on_gpu = tf.DeviceSpec.from_string(output.backing_device).device_type == "GPU"
        path, warnings = self._job.path, []
        if self._settings.graph and tf.config.functions_run_eagerly():
            path, warnings = "eager", [f"tf.function is switched off, so {path} ran eagerly"]
        if self._function.experimental_get_tracing_count() > 1:
            warnings.append("tf.function traced the model more than once; see the log")
        without_onednn = self._settings.xla or os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "0"
        if not on_gpu and without_onednn and self._precision() != "fp32":
            warnings.append("emulated: without oneDNN, TensorFlow may widen its products to fp32")
        return ReadBack(
            version=tf.__version__,
            device="cuda" if on_gpu else "cpu",
            precision=self._precision(),
            threads=tf.config.threading.get_intra_op_parallelism_threads(),
            path=path,
            tf32=on_gpu and tf.config.experimental.tensor_float_32_execution_enabled(),
            warnings=warnings,
        )

    def _precision(self) -> str:
        """The type in which most of the graph's products run; a head may be fp32 regardless."""
        graph = self._function.get_concrete_function(self._inputs).graph
        types = [op.get_attr("T").name for op in graph.get_operations() if op.type in _PRODUCTS]
        commonest = max(types, key=types.count, default="unknown")
        return precision.name(commonest)

    def profile(self, folder: Path, passes: int) -> Profile:
        def work() -> None:
            for _ in range(passes):
                self.forward()
            self.synchronize()

        return profiling.record(work, folder, self._cuda)
