"""Setting TensorFlow to a job's device and precision, and naming the precision that ran."""

import os

import tensorflow as tf

from workloads.harness.adapter import Job
from workloads.tensorflow.environment import FPMATH

_DTYPES = {"fp32": "float32", "bf16": "bfloat16", "fp16": "float16"}


def set_up(job: Job) -> tf.DType:
    """Sets the threads and the precision, and returns the type in which results are stored."""
    tf.config.threading.set_intra_op_parallelism_threads(job.threads)
    # Independent operators would otherwise compute on threads of their own.
    tf.config.threading.set_inter_op_parallelism_threads(1)
    if job.device == "cuda" and not tf.config.list_physical_devices("GPU"):
        raise RuntimeError(f"TensorFlow {tf.__version__} finds no CUDA device")
    tf.config.experimental.enable_tensor_float_32_execution(job.precision != "fp32-strict")
    return tf.as_dtype(_DTYPES.get(job.precision, "float32"))


def name(dtype: str) -> str:
    # TensorFlow does not report oneDNN's mode, so only the output error can confirm that bf32 ran.
    if dtype == "float32" and os.environ.get(FPMATH) == "BF16":
        return "bf32"
    return next((known for known, candidate in _DTYPES.items() if candidate == dtype), dtype)
