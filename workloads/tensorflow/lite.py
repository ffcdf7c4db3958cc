"""int8 by TensorFlow's one route for post-training quantisation: TensorFlow Lite."""

import math
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

from workloads.harness import program, recipe
from workloads.harness.adapter import Job, ReadBack, UnsupportedError
from workloads.harness.channel import folder
from workloads.harness.tensors import Tensors
from workloads.harness.threads import thread_count
from workloads.models.blocks import MASK
from workloads.tensorflow import definition

_FILE = "model.tflite"
_MATMUL_OPERATORS = ("CONV_2D", "FULLY_CONNECTED")


def _quantise(job: Job, out: Path) -> None:
    if MASK in job.inputs("a"):
        raise UnsupportedError(
            "TensorFlow Lite quantises the padding mask too, which ruins attention"
        )
    builder = definition.find(job)
    model, holder = builder.folded(job, tf.float32), tf.Module()
    holder.run = tf.function(lambda **inputs: model(inputs), autograph=False)
    given = builder.arrange(job.inputs("a"))
    specs = {
        name: tf.TensorSpec(values.shape, values.dtype, name) for name, values in given.items()
    }
    function = holder.run.get_concrete_function(**specs)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function], holder)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: map(builder.arrange, job.calibration())
    try:
        (out / _FILE).write_bytes(converter.convert())
    except Exception as error:
        if job.definition or program.is_out_of_memory(error):
            raise
        reason = program.described(error)
        raise UnsupportedError(f"TensorFlow Lite cannot convert the model: {reason}") from error
    recipe.note(out, "static, by TensorFlow Lite's converter")


class LiteAdapter:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._definition = definition.find(job)
        before = thread_count()
        with job.compiling():
            file = str(folder("converted") / _FILE)
            self._interpreter = tf.lite.Interpreter(file, num_threads=job.threads)
            self._interpreter.allocate_tensors()
        # The interpreter does not report its threads, but it has now started them. The calling
        # thread works too.
        self._threads = 1 + thread_count() - before
        signature = self._interpreter.get_signature_runner()
        self._inputs = {n: details["index"] for n, details in signature.get_input_details().items()}
        self._outputs = {
            n: details["index"] for n, details in signature.get_output_details().items()
        }
        del signature
        self.forward = self._interpreter.invoke
        self._share = self._int8_share()
        self.load(job.inputs("a"))

    def _int8_share(self) -> float:
        tensors = {details["index"]: details for details in self._interpreter.get_tensor_details()}
        flop = {True: 0, False: 0}
        for operator in self._interpreter._get_ops_details():
            if operator["op_name"] in _MATMUL_OPERATORS:
                x, weights = (tensors[index] for index in operator["inputs"][:2])
                sizes = *tensors[operator["outputs"][0]]["shape"], *weights["shape"][1:]
                flop[x["dtype"] == np.int8] += math.prod(map(int, sizes))
        return flop[True] / (sum(flop.values()) or 1)

    def load(self, inputs: Tensors) -> None:
        for name, values in self._definition.arrange(inputs).items():
            self._interpreter.set_tensor(self._inputs[name], np.ascontiguousarray(values))

    def synchronize(self) -> None:
        """There is nothing to wait for: `forward` returns only when its pass has ended."""

    def outputs(self) -> Tensors:
        return {name: self._interpreter.get_tensor(index) for name, index in self._outputs.items()}

    def read_back(self) -> ReadBack:
        ran_in = "int8" if self._share > 0.5 else "fp32"
        return ReadBack(
            tf.__version__, "cpu", ran_in, self._threads, self._job.path, int8_share=self._share
        )


if __name__ == "__main__":
    sys.exit(program.convert(_quantise))
