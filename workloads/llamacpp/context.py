"""Loads a GGUF file, and sets libllama's context up as a job and its path ask."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workloads.harness.adapter import Job, UnsupportedError
from workloads.harness.generation import Work
from workloads.llamacpp.library import Library

# libllama rounds each sequence's cache up to a multiple of this many tokens.
_CACHE_PADDING = 256


@dataclass(frozen=True)
class Settings:
    """A path's settings. manifest.yaml describes them."""

    thread_pool: bool = False
    argmax: bool = False
    # None leaves the choice to libllama.
    flash_attention: bool | None = None
    fp32_cache: bool = False
    blas: bool = True
    micro_batch: int | None = None


def load_model(library: Library, file: Path, job: Job, settings: Settings) -> Any:
    api, ffi = library.api, library.ffi
    # Some builds leave the number of threads of their BLAS back end to the BLAS library.
    os.environ["MKL_NUM_THREADS"] = str(job.threads)
    api.ggml_backend_load_all()
    api.llama_backend_init()
    if not settings.blas and (blas := api.ggml_backend_reg_by_name(b"BLAS")):
        api.ggml_backend_unload(blas)
    # With no list, libllama would use every GPU that it finds, through Vulkan too.
    gpus = []
    if job.device.startswith("cuda"):
        gpus = [api.ggml_backend_dev_by_name(b"CUDA0")]
        if not gpus[0]:
            raise library.failure("find a CUDA device")
    devices = ffi.new("ggml_backend_dev_t[]", [*gpus, ffi.NULL])
    parameters = api.llama_model_default_params()
    parameters.devices = devices
    # libllama takes any number above that of the layers to mean all of them.
    parameters.n_gpu_layers = 100_000 if gpus else 0
    model = api.llama_model_load_from_file(os.fsencode(file), parameters)
    if not model:
        raise library.failure("load the converted model")
    return model


def _attach_thread_pool(library: Library, context: Any, threads: int) -> None:
    """Without a pool of its own, a context makes a new one for every step."""
    api, ffi = library.api, library.ffi
    # The CPU back end may be a plug-in, so its functions are looked up as llama-bench does.
    registry = api.ggml_backend_dev_backend_reg(api.ggml_backend_dev_by_name(b"CPU"))
    new_pool = ffi.cast(
        "ggml_threadpool_t (*)(struct ggml_threadpool_params *)",
        api.ggml_backend_reg_get_proc_address(registry, b"ggml_threadpool_new"),
    )
    parameters = api.ggml_threadpool_params_default(threads)
    api.llama_attach_threadpool(context, new_pool(ffi.addressof(parameters)), ffi.NULL)


def open_context(library: Library, model: Any, job: Job, settings: Settings) -> Any:
    api, work = library.api, Work.of(job)
    if work.batch > (most := api.llama_max_parallel_sequences()):
        raise UnsupportedError(f"llama.cpp decodes at most {most} sequences; use a smaller --batch")
    parameters = api.llama_context_default_params()
    parameters.n_threads = parameters.n_threads_batch = job.threads
    length = work.prompt_tokens + work.new_tokens
    parameters.n_ctx = work.batch * (length + -length % _CACHE_PADDING)
    parameters.n_seq_max = work.batch
    # All prompts go into one call, which libllama cuts into micro-batches.
    parameters.n_batch = max(parameters.n_batch, work.batch * work.prompt_tokens)
    parameters.n_ubatch = settings.micro_batch or parameters.n_ubatch
    if api.llama_model_has_encoder(model):
        # An encoder takes its tokens at once, and its decoder needs one cache for all sequences.
        parameters.n_ubatch = max(parameters.n_ubatch, work.batch * work.prompt_tokens)
        parameters.kv_unified = True
    is_fp32 = job.precision.startswith("fp32")
    if is_fp32 or settings.fp32_cache:
        parameters.type_k = parameters.type_v = api.GGML_TYPE_F32
    # Flash attention rounds keys and values to fp16, even those of an fp32 cache.
    if is_fp32 or settings.flash_attention is False:
        parameters.flash_attn_type = api.LLAMA_FLASH_ATTN_TYPE_DISABLED
    elif settings.flash_attention:
        parameters.flash_attn_type = api.LLAMA_FLASH_ATTN_TYPE_ENABLED
    context = api.llama_init_from_model(model, parameters)
    if not context:
        raise library.failure("set its context up")
    if settings.thread_pool:
        _attach_thread_pool(library, context, job.threads)
    return context
