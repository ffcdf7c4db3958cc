import importlib.util
import os
import sys
from pathlib import Path

from workloads.harness.adapter import Adapter, Job
from workloads.harness.worker import serve


def _expose_cuda_wheels() -> None:
    """Restart with pip's CUDA libraries, ptxas and libdevice where TensorFlow and XLA look."""
    spec = importlib.util.find_spec("nvidia")
    roots = [Path(root) for root in (spec and spec.submodule_search_locations) or []]
    libraries = [str(path) for root in roots for path in sorted(root.glob("*/lib"))]
    known = [path for path in os.environ.get("LD_LIBRARY_PATH", "").split(":") if path]
    if set(libraries) <= set(known):
        return
    os.environ["LD_LIBRARY_PATH"] = ":".join(libraries + known)
    for toolkit in (root / "cuda_nvcc" for root in roots):
        if toolkit.is_dir():
            os.environ["PATH"] = f"{toolkit / 'bin'}:{os.environ.get('PATH', '')}"
            flags = os.environ.get("XLA_FLAGS", "")
            os.environ["XLA_FLAGS"] = f"--xla_gpu_cuda_data_dir={toolkit} {flags}".strip()
    # The loader reads LD_LIBRARY_PATH only when a process starts.
    os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


def _adapter(job: Job) -> Adapter:
    from workloads.tensorflow.adapter import TensorFlowAdapter

    return TensorFlowAdapter(job)


if __name__ == "__main__":
    _expose_cuda_wheels()
    sys.exit(serve(_adapter))
