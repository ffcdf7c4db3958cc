"""The tensors of a transformers checkpoint under GGUF's names, read one at a time."""

import json
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from gguf.utility import LocalTensor, SafetensorsLocal

from workloads.harness.adapter import UnsupportedError
from workloads.harness.tensors import Array
from workloads.llamacpp.architectures import Architecture

# Old checkpoints hold these, and transformers ignores them too.
_UNUSED = (
    *(".attn.bias", ".attn.masked_bias", ".rotary_emb.inv_freq"),
    ".EncDecAttention.relative_attention_bias.weight",
)
# T5 may hold its one table of embeddings under any of several names.
_SHARED = dict.fromkeys(
    ("encoder.embed_tokens.weight", "decoder.embed_tokens.weight"), "shared.weight"
)


@dataclass(frozen=True)
class StoredTensor:
    stored: LocalTensor
    is_transposed: bool

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.stored.shape[::-1] if self.is_transposed else self.stored.shape)

    @property
    def type(self) -> gguf.GGMLQuantizationType:
        return gguf.GGMLQuantizationType[self.stored.dtype]

    def values(self) -> Array:
        """In fp32."""
        flat = gguf.dequantize(np.asarray(self.stored.mmap_bytes()), self.type)
        values: Array = flat.reshape(self.stored.shape)
        return values.T if self.is_transposed else values


def _files(folder: Path) -> list[Path]:
    """The files that transformers would load. A folder may hold others beside them."""
    single, index = folder / "model.safetensors", folder / "model.safetensors.index.json"
    if single.exists():
        return [single]
    if index.exists():
        shards = set(json.loads(index.read_bytes())["weight_map"].values())
        return [folder / name for name in sorted(shards)]
    raise UnsupportedError(
        "llama.cpp's converter reads only model.safetensors or its shards; save the model again "
        "with transformers' save_pretrained, and give that folder as --model"
    )


def _is_a_copy(first: StoredTensor, second: StoredTensor) -> bool:
    return np.array_equal(first.stored.mmap_bytes(), second.stored.mmap_bytes())


def tensors_of(folder: Path, architecture: Architecture) -> dict[str, StoredTensor]:
    names = gguf.get_tensor_name_map(architecture.kind, architecture.layers)
    tensors = {}
    for file in _files(folder):
        for name, stored in SafetensorsLocal(file).tensors.items():
            if name.endswith(_UNUSED):
                continue
            # The checkpoint of a model without its head has no prefix.
            spellings = (_SHARED.get(name, name), f"model.{name}")
            known = (names.get_name(spelling, (".weight", ".bias")) for spelling in spellings)
            gguf_name = next(filter(None, known), None)
            if gguf_name is None or stored.dtype not in ("F32", "F16", "BF16"):
                raise UnsupportedError(
                    f"llama.cpp has no place for the model's {stored.dtype} tensor {name}; give a "
                    "plain checkpoint that is not quantised, or measure it in another engine"
                )
            is_layer_matrix = gguf_name.startswith("blk.") and len(stored.shape) == 2
            is_transposed = architecture.stores_transposed and is_layer_matrix
            tensors[gguf_name] = StoredTensor(stored, is_transposed)
    # Without an output matrix, llama.cpp uses the embeddings.
    if architecture.ties_embeddings and "output.weight" in tensors:
        embeddings = tensors.setdefault("token_embd.weight", tensors["output.weight"])
        if _is_a_copy(embeddings, tensors["output.weight"]):
            del tensors["output.weight"]
    return tensors
