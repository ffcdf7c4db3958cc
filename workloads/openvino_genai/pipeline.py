"""Making the LLMPipeline of a path, and reading back how it compiled its model."""

import math
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import openvino as ov
import openvino_genai as genai

from workloads.harness.adapter import Job
from workloads.harness.generation import Work

# The tokens in one block of the paged cache on a CPU.
_BLOCK_TOKENS = 32
_LOG_LEVEL_INFO = "2"
_NO_PAGED_ATTENTION = "this model cannot use paged attention, so the stateful back end ran"


@dataclass(frozen=True)
class Pipeline:
    library: genai.LLMPipeline
    # What it said of its scheduler and its compiled model, such as INFERENCE_NUM_THREADS.
    settings: dict[str, str]
    warnings: list[str]


def _activations(job: Job) -> str:
    """OpenVINO's name for the type in which to compute. Its default is bf16 wherever it can."""
    core = ov.Core()
    if job.precision in ("int8", "int4") and not job.settings.get("fp32_activations"):
        return str(core.get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name())
    if job.precision.upper() in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        return {"bf16": "bf16", "fp16": "f16"}.get(job.precision, "f32")
    return "f32"


def properties_of(job: Job) -> dict[str, str]:
    activations = _activations(job)
    # The default cache has 8 bits. With bf16 activations, a 16-bit cache can only be in bf16.
    cache = "bf16" if activations == "bf16" else "f16"
    return {
        "INFERENCE_NUM_THREADS": str(job.threads),
        "INFERENCE_PRECISION_HINT": activations,
        "KV_CACHE_PRECISION": "f32" if job.precision.startswith("fp32") else cache,
        # By default it may round the activations of matrix multiplications to 8 bits.
        **({} if job.precision in ("int8", "int4") else {"DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"}),
    }


def _scheduler(job: Job) -> genai.SchedulerConfig:
    """LLMPipeline's own settings, which are not the class's defaults, without its prefix cache."""
    scheduler = genai.SchedulerConfig()
    scheduler.max_num_batched_tokens = sys.maxsize
    scheduler.enable_prefix_caching = False
    if job.settings.get("reserve_cache"):
        work = Work.of(job)
        # Beams share the prompt's full blocks. Each has its own copy of the prompt's last block,
        # and takes one more while it forks.
        per_beam = math.ceil(work.new_tokens / _BLOCK_TOKENS) + 2
        per_prompt = work.prompt_tokens // _BLOCK_TOKENS + work.beams * per_beam
        scheduler.num_kv_blocks = work.batch * per_prompt
    return scheduler


@contextmanager
def _logging_to(descriptor: int) -> Iterator[None]:
    """Raises the library's log level, and sends what its native code prints to a file."""
    stdout = os.dup(1)
    os.dup2(descriptor, 1)
    os.environ["OPENVINO_LOG_LEVEL"] = _LOG_LEVEL_INFO
    try:
        yield
    finally:
        del os.environ["OPENVINO_LOG_LEVEL"]
        os.dup2(stdout, 1)
        os.close(stdout)


def _load(converted: Path, properties: dict[str, Any], warnings: list[str]) -> Pipeline:
    """A pipeline does not give out its compiled model, but it logs that model's properties."""
    with tempfile.TemporaryFile("w+", encoding="utf-8") as log:
        with _logging_to(log.fileno()):
            # It needs no tokenizer in the folder as long as it is given only token ids.
            library = genai.LLMPipeline(converted, "CPU", **properties)
        log.seek(0)
        settings = dict(re.findall(r"^ *(\w+): (.+)$", log.read(), re.MULTILINE))
    return Pipeline(library, settings, warnings)


def load(converted: Path, job: Job) -> Pipeline:
    properties = properties_of(job)
    # This back end clears its cache at the start of each call.
    stateful = properties | {"ATTENTION_BACKEND": "SDPA"}
    if job.settings.get("stateful"):
        return _load(converted, stateful, [])
    try:
        return _load(converted, {**properties, "scheduler_config": _scheduler(job)}, [])
    except RuntimeError as error:
        # The library falls back like this by default, but not once it is given a scheduler.
        print(error, file=sys.stderr)
        return _load(converted, stateful, [_NO_PAGED_ATTENTION])
