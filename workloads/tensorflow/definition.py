"""Finds the module that builds a job's model."""

import importlib
from types import ModuleType

from workloads.harness.adapter import Job


def find(job: Job) -> ModuleType:
    """A built-in model's module in models/, or the one for a model of the user's."""
    name = f"models.{job.definition}" if job.definition else "user_definition"
    return importlib.import_module(f"workloads.tensorflow.{name}")
