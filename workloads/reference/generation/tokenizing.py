"""A checkpoint's tokenizer, if it has one."""

from pathlib import Path
from typing import Any

import transformers

from workloads.harness import program
from workloads.harness.tensors import Array
from workloads.reference.generation.checkpoint import trusts_code
from workloads.reference.subject import Request

_VOCABULARY_FILES = ("tokenizer.json", "*vocab*", "*.model", "*.spm", "*.tiktoken")


def load(folder: Path, request: Request) -> tuple[Any, str | None]:
    """The tokenizer or None, and the reason if there is one that cannot be loaded."""
    # Without its files, transformers would make an empty tokenizer instead of failing.
    if not any(file for pattern in _VOCABULARY_FILES for file in folder.glob(pattern)):
        return None, None
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            folder, local_files_only=True, trust_remote_code=trusts_code(request)
        )
    except Exception as error:
        return None, program.one_line(str(error)).rstrip(". ")
    tokenizer.truncation_side = "right"
    return tokenizer, None


def decoded(tokenizer: Any, tokens: Array) -> str:
    """A model may have more logits than its tokenizer has tokens. Such ids have no text."""
    size = len(tokenizer)
    return str(tokenizer.decode([token for token in tokens.tolist() if token < size]))
