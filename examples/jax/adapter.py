"""JAX as a contender. docs/contenders.md explains each method."""

import os
from functools import partial
from pathlib import Path

import jax
import model
import numpy as np

from workloads.harness.adapter import Job, ReadBack
from workloads.harness.tensors import Tensors

DTYPES = {"fp32": "float32", "bf16": "bfloat16", "fp16": "float16"}


class Adapter:
    def __init__(self, job: Job) -> None:
        # XLA sizes its pool by this when the first device is asked for.
        os.environ["PJRT_NPROC"] = str(job.threads)
        jax.config.update("jax_platforms", job.device)
        if job.precision == "fp32-strict":
            jax.config.update("jax_default_matmul_precision", "highest")
        self.job, self.dtype = job, DTYPES.get(job.precision, "float32")
        given = model.parameters(job.weights())
        given = jax.tree.map(lambda each: jax.numpy.asarray(each, self.dtype), given)
        self.load(job.inputs("a"))
        with job.compiling():
            if job.settings.get("constants"):
                self.run = jax.jit(partial(model.logits, given)).lower(self.images).compile()
            else:
                self.run = partial(jax.jit(model.logits).lower(given, self.images).compile(), given)

    def load(self, inputs: Tensors) -> None:
        self.images = jax.numpy.asarray(inputs["images"].transpose(0, 2, 3, 1), self.dtype)

    def forward(self) -> None:
        self.latest = self.run(self.images)

    def synchronize(self) -> None:
        self.latest.block_until_ready()

    def outputs(self) -> Tensors:
        return {"logits": np.asarray(self.latest, np.float32)}

    def read_back(self) -> ReadBack:
        on_gpu = self.latest.device.platform == "gpu"
        names = [path.read_text() for path in Path("/proc/self/task").glob("*/comm")]
        pool = sum("XLAEigen" in name for name in names)
        return ReadBack(
            version=jax.__version__,
            device="cuda" if on_gpu else "cpu",
            precision=next(name for name, each in DTYPES.items() if each == self.latest.dtype.name),
            # On a GPU no pool computes.
            threads=self.job.threads if on_gpu else pool,
            path=self.job.path,
            tf32=on_gpu and jax.config.jax_default_matmul_precision != "highest",
        )
