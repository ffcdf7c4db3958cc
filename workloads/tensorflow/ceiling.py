import sys

from workloads.harness import ceiling
from workloads.harness.adapter import Job, UnsupportedError
from workloads.tensorflow import environment


def _prepare(job: Job, kernel: ceiling.Kernel) -> ceiling.Run:
    if job.precision == "int8":
        raise UnsupportedError("TensorFlow's own operators have no int8")
    environment.set_math_mode(job)
    import tensorflow as tf

    from workloads.tensorflow import precision

    dtype = precision.set_up(job)
    data, weights = (tf.random.normal(s, dtype=dtype) for s in (kernel.data, kernel.weights))
    if kernel.is_convolution:
        data, weights = tf.transpose(data, (0, 2, 3, 1)), tf.transpose(weights, (2, 3, 1, 0))
    operation = tf.function(
        lambda x: tf.nn.conv2d(x, weights, 1, "VALID") if kernel.is_convolution else x @ weights,
        autograph=False,
    )

    def run() -> None:
        operation(data)
        if job.device == "cuda":
            tf.test.experimental.sync_devices()

    return run


if __name__ == "__main__":
    environment.expose_cuda_wheels()
    sys.exit(ceiling.serve(_prepare))
