"""The worker of a --contender-dir: serves the class `Adapter` of its adapter.py."""

import importlib
import sys

from workloads.harness.adapter import Adapter, Job
from workloads.harness.channel import folder
from workloads.harness.worker import serve

_METHODS = ("load", "forward", "synchronize", "outputs", "read_back")


def _adapter(job: Job) -> Adapter:
    sys.path.insert(0, str(folder("contender")))
    adapter_class = getattr(importlib.import_module("adapter"), "Adapter", None)
    if adapter_class is None or adapter_class is Adapter:
        raise TypeError("adapter.py defines no class Adapter")
    if missing := [name for name in _METHODS if not callable(getattr(adapter_class, name, None))]:
        raise TypeError(f"the Adapter of adapter.py lacks {', '.join(missing)}")
    adapter: Adapter = adapter_class(job)
    return adapter


if __name__ == "__main__":
    sys.exit(serve(_adapter))
