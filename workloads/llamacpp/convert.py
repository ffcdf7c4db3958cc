"""Writes a transformers checkpoint as a GGUF file, and quantises that with llama-quantize.

llama.cpp's own conversion script needs PyTorch and a tokenizer that it knows. Every engine gets
token ids here, so the file is written with llama.cpp's `gguf` package and has no vocabulary.
"""

import json
import math
import subprocess
import sys
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as TensorType

from workloads.harness import program, recipe
from workloads.harness.adapter import Job, UnsupportedError
from workloads.harness.channel import folder
from workloads.llamacpp import library
from workloads.llamacpp.architectures import architecture_of
from workloads.llamacpp.checkpoint import StoredTensor, tensors_of
from workloads.llamacpp.gguf_file import FILE_TYPES, MODEL_FILE, type_name

_FLOAT_TYPES = {"fp32": TensorType.F32, "bf16": TensorType.BF16, "fp16": TensorType.F16}
# llama.cpp adds these tables to activations, and keeps them in fp32 as it does norms and biases.
_TABLES_IN_FP32 = ("position_embd.weight", "attn_rel_b.weight")


def _is_weight_matrix(name: str, tensor: StoredTensor) -> bool:
    return len(tensor.shape) == 2 and not name.endswith(_TABLES_IN_FP32)


def _type_for(name: str, tensor: StoredTensor, precision: str) -> TensorType:
    if not _is_weight_matrix(name, tensor):
        return TensorType.F32
    # The quantiser reads the checkpoint's own values, with no rounding before its own.
    return _FLOAT_TYPES.get(precision, tensor.type)


def _check_widths(tensors: dict[str, StoredTensor]) -> None:
    block, _ = gguf.GGML_QUANT_SIZES[TensorType.Q8_0]
    for name, tensor in tensors.items():
        if _is_weight_matrix(name, tensor) and tensor.shape[1] % block:
            raise UnsupportedError(
                f"llama.cpp quantises in blocks of {block}, and the model's matrix {name} is "
                f"{tensor.shape[1]} wide; use fp32, bf16 or fp16"
            )


def _write(model: Path, target: Path, precision: str) -> None:
    """Holds one tensor in memory at a time."""
    architecture = architecture_of(json.loads((model / "config.json").read_bytes()))
    tensors, extra = tensors_of(model, architecture), architecture.extra_tensors()
    if precision not in _FLOAT_TYPES:
        _check_widths(tensors)
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[architecture.kind])
    architecture.describe(writer)
    writer.add_block_count(architecture.layers)
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(tensors["token_embd.weight"].shape[0])
    writer.add_file_type(FILE_TYPES[precision])
    types = {name: _type_for(name, tensor, precision) for name, tensor in tensors.items()}
    for name, tensor in tensors.items():
        size = math.prod(tensor.shape) * gguf.GGML_QUANT_SIZES[types[name]][1]
        writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), size, types[name])
    for name, values in extra.items():
        writer.add_tensor_info(name, values.shape, values.dtype, values.nbytes)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for name, tensor in tensors.items():
        values = np.ascontiguousarray(architecture.adjusted(name, tensor.values()))
        writer.write_tensor_data(gguf.quantize(values, types[name]))
    for values in extra.values():
        writer.write_tensor_data(values)
    writer.close()


def _quantise(source: Path, target: Path, file_type: str, threads: int) -> None:
    done = subprocess.run(
        [library.program("llama-quantize"), source, target, file_type, str(threads)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
        encoding="utf-8",
        errors="replace",
    )
    sys.stderr.write(done.stdout)
    if done.returncode:
        causes = [line for line in done.stdout.splitlines() if "failed" in line]
        cause = causes[0] if causes else f"it ended with the status {done.returncode}"
        raise RuntimeError(f"llama-quantize could not write {file_type}: {cause}")


def convert_checkpoint(model: Path, out: Path, precision: str, threads: int) -> None:
    precision, target = precision.removesuffix("-strict"), out / MODEL_FILE
    if precision in _FLOAT_TYPES:
        _write(model, target, precision)
        return
    source, file_type = out / "unquantised.gguf", type_name(FILE_TYPES[precision])
    _write(model, source, precision)
    _quantise(source, target, file_type, threads)
    source.unlink()
    recipe.note(out, f"weights in {file_type}, by llama-quantize with no importance matrix")


def _convert(job: Job, out: Path) -> None:
    convert_checkpoint(folder("model"), out, job.precision, job.threads)


if __name__ == "__main__":
    sys.exit(program.convert(_convert))
