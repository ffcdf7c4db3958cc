"""Loads libllama, and keeps what it logs."""

import re
import sys
from pathlib import Path
from typing import Any

from cffi import FFI

from workloads.harness.adapter import UnsupportedError
from workloads.llamacpp import PREFIX
from workloads.llamacpp.headers import declarations

_HEADERS = ("ggml.h", "ggml-backend.h", "ggml-cpu.h", "llama.h")
_STRUCTS = ("ggml_threadpool_params", "llama_batch", "llama_context_params", "llama_model_params")
_FUNCTIONS = (
    *("ggml_backend_dev_by_name", "ggml_backend_dev_backend_reg", "ggml_backend_load_all"),
    *("ggml_backend_reg_by_name", "ggml_backend_reg_get_proc_address", "ggml_backend_unload"),
    *("ggml_threadpool_params_default", "llama_attach_threadpool", "llama_backend_init"),
    *("llama_batch_init", "llama_context_default_params", "llama_decode", "llama_encode"),
    *("llama_get_logits", "llama_get_memory", "llama_init_from_model", "llama_log_set"),
    *("llama_max_parallel_sequences", "llama_memory_clear", "llama_model_decoder_start_token"),
    *("llama_model_default_params", "llama_model_get_vocab", "llama_model_has_encoder"),
    *("llama_model_load_from_file", "llama_n_threads", "llama_print_system_info"),
    *("llama_sampler_init_greedy", "llama_sampler_sample", "llama_vocab_n_tokens"),
)
# The sizes of arrays in those structs.
_CONSTANTS = ("GGML_MAX_N_THREADS",)


def _installed(pattern: str) -> Path:
    path = next(PREFIX.glob(pattern), None)
    if path is None:
        raise UnsupportedError(
            f"this environment has no {pattern}; build llama.cpp with shared libraries, and "
            f"install it with `cmake --install build --prefix {PREFIX}`"
        )
    return path


def program(name: str) -> Path:
    """One of llama.cpp's own programs, such as llama-quantize."""
    return _installed(f"bin/{name}")


def build_number() -> str:
    """The build's number. libllama does not report it, so it is that of the installed package."""
    if record := next(PREFIX.glob("conda-meta/llama.cpp-*.json"), None):
        return record.stem.rsplit("-", 2)[1]
    description = _installed("lib*/pkgconfig/llama.pc").read_text(encoding="utf-8")
    stated = re.search(r"^Version: *(?:0\.0\.)?(\S+)", description, re.MULTILINE)
    return stated[1] if stated else "unknown"


class Library:
    """`api` has the C functions and constants, and `ffi` makes their arguments."""

    def __init__(self) -> None:
        headers = "".join(
            _installed(f"include/{name}").read_text(encoding="utf-8") for name in _HEADERS
        )
        try:
            source = declarations(headers, _FUNCTIONS, _STRUCTS)
        except LookupError as missing:
            raise UnsupportedError(
                f"build {build_number()} of llama.cpp lacks {missing}; use the default build"
            ) from None
        constants = re.findall(rf"#define +(?:{'|'.join(_CONSTANTS)}) +\d+", headers)
        self.ffi: Any = FFI()
        self.ffi.cdef("\n".join([*constants, source]))
        self.api: Any = self.ffi.dlopen(str(_installed("lib*/libllama.so")))
        # Some of what libllama decides, such as the cache's type, can be read only from its log.
        self.log = ""
        self._callback = self.ffi.callback("ggml_log_callback", self._keep)
        self.api.llama_log_set(self._callback, self.ffi.NULL)

    def _keep(self, _level: int, text: Any, _data: Any) -> None:
        message = self.ffi.string(text).decode(errors="replace")
        self.log += message
        sys.stderr.write(message)

    def stop_keeping_log(self) -> None:
        """From now on libllama prints for itself, so that it calls no Python in a timed pass."""
        self.api.llama_log_set(self.ffi.NULL, self.ffi.NULL)

    def failure(self, action: str) -> RuntimeError:
        """An error with the causes that libllama has logged."""
        causes = re.findall(r"^.*(?:error|failed).*$", self.log, re.MULTILINE)
        return RuntimeError(
            f"llama.cpp could not {action}: {'; '.join(causes[:2]) or 'see the log'}"
        )

    def features(self) -> set[str]:
        """The instruction sets and options that it was compiled with, such as AVX2."""
        description = self.ffi.string(self.api.llama_print_system_info()).decode()
        return set(re.findall(r"(\w+) = 1\b", description))
