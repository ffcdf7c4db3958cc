"""What a converted model's file says of its weights."""

from collections import Counter
from pathlib import Path

import gguf

from workloads.harness.adapter import UnsupportedError

MODEL_FILE = "model.gguf"
# A key of Fairlap's own: the sliding window of a model that llama.cpp runs with full attention.
WINDOW_KEY = "fairlap.ignored_sliding_window"
# The type of file that each precision is converted to.
FILE_TYPES = {
    "fp32": gguf.LlamaFileType.ALL_F32,
    "bf16": gguf.LlamaFileType.MOSTLY_BF16,
    "fp16": gguf.LlamaFileType.MOSTLY_F16,
    "int8": gguf.LlamaFileType.MOSTLY_Q8_0,
    "int4": gguf.LlamaFileType.MOSTLY_Q4_K_M,
}
_FLOAT_PRECISIONS = {"F32": "fp32", "BF16": "bf16", "F16": "fp16"}


def type_name(file_type: gguf.LlamaFileType) -> str:
    """The name that llama.cpp's programs use, such as Q4_K_M."""
    return str(file_type.name.partition("_")[2])


class GgufFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        reader = gguf.GGUFReader(path)
        self._fields = {name: field.contents() for name, field in reader.fields.items()}
        self._architecture: str = self._fields["general.architecture"]
        self._file_type = gguf.LlamaFileType(self._fields["general.file_type"])
        self._bytes = {tensor.name: int(tensor.n_bytes) for tensor in reader.tensors}
        # The number of weights of each type of tensor.
        self._counts: Counter[str] = Counter()
        for tensor in reader.tensors:
            self._counts[tensor.tensor_type.name] += int(tensor.n_elements)

    def check_length(self, positions: int) -> None:
        window = self._fields.get(WINDOW_KEY)
        if window and positions > window:
            raise UnsupportedError(
                f"llama.cpp ignores this model's sliding window of {window} tokens, so longer "
                "texts would differ from the model's; use fewer --prompt-tokens or --new-tokens"
            )

    @property
    def uses_gelu(self) -> bool:
        """Of T5's versions, only those with a gate do."""
        return self._architecture == "gpt2" or "dec.blk.0.ffn_gate.weight" in self._bytes

    def share(self, type_prefix: str) -> float:
        """The share of the weights whose type's name begins so, such as Q4."""
        matching = (count for name, count in self._counts.items() if name.startswith(type_prefix))
        return sum(matching) / self._counts.total()

    @property
    def precision(self) -> str:
        """By the commonest type of tensor. Norms and biases are in fp32 at every precision."""
        reduced = (name for name, _ in self._counts.most_common() if name != "F32")
        commonest = next(reduced, "F32")
        declared = next(name for name, kind in FILE_TYPES.items() if kind == self._file_type)
        return _FLOAT_PRECISIONS.get(commonest, declared)

    @property
    def weight_format(self) -> str:
        """The file's type, followed by the tensors' types if it mixes them."""
        name, total = type_name(self._file_type), self._counts.total()
        shares = {kind: count / total for kind, count in self._counts.most_common()}
        mixed = [f"{share:.0%} {kind}" for kind, share in shares.items() if share >= 0.01]
        return name if shares.get(name, 0) > 0.95 else f"{name} ({', '.join(mixed)})"

    @property
    def bits_per_weight(self) -> float:
        return 8 * sum(self._bytes.values()) / self._counts.total()

    @property
    def step_bytes(self) -> int:
        """Leaves out an encoder, and tables that are only looked up."""
        looked_up = {"position_embd.weight"}
        if "output.weight" in self._bytes:
            looked_up.add("token_embd.weight")
        return sum(
            size
            for name, size in self._bytes.items()
            if name not in looked_up and not name.startswith("enc.")
        )
