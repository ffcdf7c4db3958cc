"""Which frameworks in this interpreter `make gpu-check` can run.

A framework that is installed may still be a build without CUDA, so each one is asked. That happens
in a process of its own, since importing one framework can break another.
"""

import os
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

from orchestrator.domain.catalog import Framework
from workloads.probe.packages import installed_packages

# Each script prints whether its framework can use CUDA. OpenNN needs none, because its cells report
# an installation without CUDA themselves.
_QUESTIONS = {
    "pytorch": "import torch; print(torch.cuda.is_available())",
    "tensorflow": (
        "from workloads.tensorflow.environment import expose_cuda_wheels; expose_cuda_wheels(); "
        "import tensorflow as tf; print(bool(tf.config.list_physical_devices('GPU')))"
    ),
    "onnxruntime": (
        "import onnxruntime; "
        "print('CUDAExecutionProvider' in onnxruntime.get_available_providers())"
    ),
    "jax": "import jax; print(jax.default_backend() == 'gpu')",
}
# PyTorch exports the model with these, for a framework that reads ONNX.
_FOR_EXPORT = ("onnx", "onnxscript")
_ANSWER_WITHIN_S = 120


def cuda_problem(framework: Framework, python: str = sys.executable) -> str | None:
    """Why the framework in that interpreter cannot use a GPU, or None if it can."""
    if framework.name not in _QUESTIONS:
        return None
    try:
        asked = subprocess.run(
            [python, "-c", _QUESTIONS[framework.name]],
            cwd=Path(__file__).parent.parent,
            env=os.environ | {k: v for k, v in framework.env.items() if "{" not in v},
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_ANSWER_WITHIN_S,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return f"it did not say within {_ANSWER_WITHIN_S} s whether it has CUDA"
    if asked.returncode != 0:
        last_line = asked.stderr.strip().rpartition("\n")[2]
        return f"it does not start ({last_line})"
    if asked.stdout.split()[-1:] != ["True"]:
        return "it is a build without CUDA, or finds no GPU"
    return None


def _problem(framework: Framework, device: str) -> str | None:
    if framework.installation:
        variable = f"FAIRLAP_{framework.name.upper()}"
        return None if os.environ.get(variable) else f"{variable} is not set"
    if installed_packages().keys().isdisjoint(framework.distributions):
        return "it is not installed"
    if "onnx" in framework.reads and not all(map(find_spec, _FOR_EXPORT)):
        return f"it needs {' and '.join(_FOR_EXPORT)} to be installed too"
    return cuda_problem(framework) if device == "cuda" else None


def usable(
    frameworks: Iterable[Framework], device: str
) -> tuple[dict[str, Framework], dict[str, str]]:
    """The frameworks that can run on the device here, and why each other one is left out."""
    able = [framework for framework in frameworks if device in framework.precisions]
    with ThreadPoolExecutor() as pool:
        problems = list(pool.map(lambda framework: _problem(framework, device), able))
    pairs = list(zip(able, problems, strict=True))
    return (
        {framework.name: framework for framework, problem in pairs if not problem},
        {framework.title: problem for framework, problem in pairs if problem},
    )
