"""Prompts of an exact length: from the user's texts, from a page of prose, or of seeded ids."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from workloads.harness.tensors import Array
from workloads.reference.subject import RefusalError

_PROSE = Path(__file__).with_name("prose.txt")
# A prompt of a token or two may equal an earlier one by chance, and is then drawn again.
_MOST_DRAWS = 20

Prompt = tuple[int, ...]


def seeded_ids(model: Any, shape: tuple[int, ...], random: np.random.Generator) -> Array:
    """Random tokens, without those that the model's settings give a special meaning."""
    config = model.config.get_text_config(decoder=True)
    roles = (getattr(config, f"{role}_token_id", None) for role in ("pad", "bos", "eos"))
    special = [token for role in roles if role is not None for token in np.ravel(role)]
    tables = (model.get_input_embeddings(), model.get_output_embeddings())
    size = min(table.weight.shape[0] for table in tables)
    return random.choice(np.setdiff1d(np.arange(size), special), shape).astype(np.int64)


class _Writer:
    """Makes prompts of one length with a tokenizer."""

    def __init__(self, tokenizer: Any, length: int, random: np.random.Generator) -> None:
        self._tokenizer = tokenizer
        marked = tokenizer("a", return_special_tokens_mask=True)
        ids, is_added = marked["input_ids"], marked["special_tokens_mask"]
        # The tokens that the model expects around a text, such as BOS and EOS.
        self._before = ids[: len(list(itertools.takewhile(bool, is_added)))]
        self._after = ids[len(ids) - len(list(itertools.takewhile(bool, is_added[::-1]))) :]
        if len(self._before) + len(self._after) >= length:
            self._before, self._after = [], []
        self._room = length - len(self._before) - len(self._after)
        paragraphs = _PROSE.read_text(encoding="utf-8").split("\n\n")
        self._prose = self._ids("".join(" ".join(text.split()) + "\n\n" for text in paragraphs))
        self._break = self._ids("\n\n")
        self._starts = itertools.cycle(random.permutation(len(self._prose)).tolist())
        self.cut: set[str] = set()
        self.filled: set[str] = set()

    def _ids(self, text: str, **settings: Any) -> list[int]:
        encoded = self._tokenizer(text, add_special_tokens=False, verbose=False, **settings)
        return list(encoded["input_ids"])

    def _passage(self, length: int) -> list[int]:
        start = next(self._starts)
        return list(np.take(self._prose, range(start, start + length), mode="wrap").tolist())

    def from_prose(self) -> Prompt:
        return (*self._before, *self._passage(self._room), *self._after)

    def from_text(self, text: str) -> Prompt:
        ids = self._ids(text, truncation=True, max_length=len(self._before) + self._room + 1)
        # A text in a chat template may have its own BOS.
        if ids[: len(self._before)] == self._before:
            ids = ids[len(self._before) :]
        if len(ids) > self._room:
            self.cut.add(text)
            ids = ids[: self._room]
        elif len(ids) < self._room:
            self.filled.add(text)
            ids = [*self._passage(self._room - len(ids)), *self._break, *ids][-self._room :]
        return (*self._before, *ids, *self._after)


class Prompts:
    """Hands out batches of prompts. Ask for `timed` first, since the others avoid its prompts."""

    def __init__(
        self, model: Any, tokenizer: Any, texts: list[str], shape: tuple[int, int], seed: int
    ) -> None:
        self._model = model
        self._texts = texts
        self._batch, self._length = shape
        self._random = np.random.default_rng([seed, 1])
        self._writer = None if tokenizer is None else _Writer(tokenizer, self._length, self._random)
        self._used: set[Prompt] = set()
        self._later_texts = iter(texts[self._batch :])
        self._timed_texts = iter(texts[: self._batch])

    def _draw(self) -> Prompt:
        if self._writer:
            return self._writer.from_prose()
        return tuple(seeded_ids(self._model, (self._length,), self._random).tolist())

    def _unused(self) -> Prompt:
        for _ in range(_MOST_DRAWS):
            if (prompt := self._draw()) not in self._used:
                break
        return prompt

    def _batch_of(self, texts: Iterator[str], may_repeat: bool) -> Array:
        """A prompt for each of the texts, and other prompts where they run out."""
        rows = []
        for _ in range(self._batch):
            text = next(texts, None)
            prompt = self._writer.from_text(text) if self._writer and text is not None else None
            if prompt is None or (prompt in self._used and not may_repeat):
                prompt = self._unused()
            self._used.add(prompt)
            rows.append(prompt)
        ids = np.array(rows, np.int64)
        if ids.max() >= (size := self._model.get_input_embeddings().weight.shape[0]):
            raise RefusalError(
                f"its tokenizer gives the id {ids.max():,}, but the model has only {size:,} "
                "tokens. Check that the two belong together"
            )
        return ids

    def timed(self) -> Array:
        """Input a, whose rows take the user's texts in turn."""
        return self._batch_of(itertools.cycle(self._texts), may_repeat=True)

    def other(self) -> Array:
        """Input b. It has none of input a's texts, which could lead to the same continuation."""
        timed = set(self._texts[: self._batch])
        return self._batch_of((t for t in self._later_texts if t not in timed), may_repeat=False)

    def further(self) -> Array:
        """One more batch for measuring agreement, of texts whose logits are not compared yet."""
        texts = itertools.chain(self._later_texts, self._timed_texts)
        return self._batch_of(texts, may_repeat=True)

    def notes(self) -> Iterator[str]:
        if not self._writer:
            return
        if self._writer.cut:
            yield (
                f"Prompts that are longer than {self._length:,} tokens are cut at their end: "
                f"{len(self._writer.cut):,} of those used. Raise --prompt-tokens to avoid that."
            )
        if self._writer.filled:
            yield (
                f"Prompts that are shorter than {self._length:,} tokens are filled at their front "
                f"with other text: {len(self._writer.filled):,} of those used."
            )
