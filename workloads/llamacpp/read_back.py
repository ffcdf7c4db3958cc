"""How libllama really ran, from its log, its context and the file that it loaded."""

import platform
import re
from collections.abc import Iterator
from typing import Any

from workloads.harness.adapter import GenerationReadBack, Job, ReadBack
from workloads.llamacpp.gguf_file import GgufFile
from workloads.llamacpp.library import Library, build_number

_CACHE_PRECISIONS = {"f32": "fp32", "f16": "fp16", "bf16": "bf16"}


def device_in(log: str) -> str:
    """A GPU only if it holds every layer."""
    offloaded = re.search(r"offloaded (\d+)/(\d+) layers", log)
    holds_weights = re.search(r"CUDA\d+ model buffer size", log)
    return "cuda" if holds_weights and offloaded and offloaded[1] == offloaded[2] else "cpu"


def cache_precision_in(log: str) -> str:
    types = re.search(r"\bK \((\w+)\):.* V \((\w+)\):", log)
    if types is None or types[1] != types[2]:
        raise RuntimeError("llama.cpp's log does not give one type for its key-value cache")
    return _CACHE_PRECISIONS[types[1]]


def _approximation(file: GgufFile, device: str) -> str | None:
    if device == "cpu" and file.precision == "fp32" and file.uses_gelu:
        return (
            "on a CPU, llama.cpp takes GELU from a table in fp16, even where all else is in fp32; "
            "compare this model with --precision fp16"
        )
    return None


def _warnings(library: Library, file: GgufFile, device: str) -> Iterator[str]:
    if device == "cpu" and platform.machine() == "x86_64" and "AVX2" not in library.features():
        yield (
            "this build of llama.cpp was compiled without AVX2, so it is slower than one built for "
            "the processor, most of all below fp32; docs/environments.md says how to measure yours"
        )
    if approximation := _approximation(file, device):
        yield approximation
    if file.precision == "int4" and file.share("Q4") < 0.5:
        yield (
            f"only {file.share('Q4'):.0%} of the weights have 4 bits, since llama.cpp's quantiser "
            "keeps more in embeddings and in matrices whose width is no multiple of 256"
        )


def read_back(library: Library, context: Any, file: GgufFile, job: Job) -> ReadBack:
    device = device_in(library.log)
    return ReadBack(
        version=build_number(),
        device=device,
        precision=file.precision,
        threads=library.api.llama_n_threads(context),
        path=job.path,
        tf32=device == "cuda" and file.precision == "fp32",
        warnings=list(_warnings(library, file, device)),
        generation=GenerationReadBack(
            weight_format=file.weight_format,
            bits_per_weight=file.bits_per_weight,
            step_weight_bytes=file.step_bytes,
            cache_precision=cache_precision_in(library.log),
            approximation=_approximation(file, device),
        ),
    )
