"""Photos decoded and batched by tf.data."""

from typing import Any

import tensorflow as tf

from workloads.harness import photos
from workloads.harness.adapter import Job, ReadBack


class TensorFlowLoader(photos.Loader):
    def __init__(self, job: Job) -> None:
        # A worker is one thread, as it is one process of one thread in PyTorch.
        tf.config.threading.set_intra_op_parallelism_threads(1)
        self._job = job
        self.load(job.inputs("a"))

    def _decoded(self, file: Any) -> Any:
        photo = tf.io.decode_image(tf.io.read_file(file), 3, expand_animations=False)
        left, top, right, bottom = photos.box(tf.shape(photo)[1], tf.shape(photo)[0])
        size = [self._job.image_size] * 2
        resized = tf.image.resize(photo[top:bottom, left:right], size, antialias=True)
        return tf.cast(resized + 0.5, tf.uint8)

    def pipeline(self, order: list[list[int]]) -> Any:
        files, workers = photos.files(), self._job.workers or 0
        options = tf.data.Options()
        options.threading.private_threadpool_size = workers
        # Otherwise tf.data would work in parallel even when no workers were asked for.
        options.experimental_optimization.map_parallelization = False
        options.experimental_optimization.inject_prefetch = False
        names = [files[number] for batch in order for number in batch]
        data = tf.data.Dataset.from_tensor_slices(names).repeat()
        data = data.map(self._decoded, workers or None).batch(self._job.batch)
        self._data = (data.prefetch(2) if workers else data).with_options(options)
        return iter(self._data)

    def read_back(self) -> ReadBack:
        device = tf.DeviceSpec.from_string(self.latest.backing_device).device_type.lower()
        workers = self._data.options().threading.private_threadpool_size
        return ReadBack(tf.__version__, device, "fp32", workers, self._job.path)
