"""Copies between the host's memory and the device's."""

import tensorflow as tf

from workloads.harness.adapter import Job, ReadBack, UnsupportedError
from workloads.harness.tensors import Tensors
from workloads.tensorflow import precision
from workloads.tensorflow.adapter import copied


class TensorFlowTransfer:
    def __init__(self, job: Job) -> None:
        copy = job.copy or ""
        if "pinned" in copy:
            raise UnsupportedError("TensorFlow has no public way to pin a tensor's memory")
        precision.set_up(job)
        self._job, self._cuda = job, job.device == "cuda"
        places = ["/CPU:0", "/GPU:0" if self._cuda else "/CPU:0"]
        self._from, self._to = reversed(places) if copy.startswith("device") else places
        self.load(job.inputs("a"))

    def load(self, inputs: Tensors) -> None:
        with tf.device(self._from):
            self._source = tf.raw_ops.DeepCopy(x=inputs["data"])

    def forward(self) -> None:
        self._target = copied(self._source, self._to)

    def synchronize(self) -> None:
        if self._cuda:
            tf.test.experimental.sync_devices()

    def outputs(self) -> Tensors:
        return {"data": self._target.numpy()}

    def read_back(self) -> ReadBack:
        ends = {self._source.backing_device, self._target.backing_device}
        threads = tf.config.threading.get_intra_op_parallelism_threads()
        device = "cuda" if len(ends) == 2 else "cpu"
        return ReadBack(tf.__version__, device, "fp32", threads, self._job.path)
