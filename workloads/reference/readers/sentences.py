"""Sentences, turned into tokens by the model's own tokeniser."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from workloads.harness.tensors import Tensors
from workloads.reference.samples import Drawn, described_inputs, first_few
from workloads.reference.subject import RefusalError, Request

# What a tokeniser gives, in the order in which models take it.
_USUAL = ("input_ids", "attention_mask", "token_type_ids")


def _by_transformers(
    folder: Path, texts: list[str], length: int, trusted: bool
) -> tuple[Tensors, list[bool]]:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(
        folder, local_files_only=True, trust_remote_code=trusted
    )
    if tokenizer.pad_token is None:
        # Language models such as GPT-2 have no token for padding. The mask hides whichever is used.
        tokenizer.pad_token = tokenizer.eos_token or tokenizer.convert_ids_to_tokens(0)
    probe = tokenizer(texts, truncation=True, max_length=length + 1)["input_ids"]
    tokens = tokenizer(
        texts, padding="max_length", truncation=True, max_length=length, return_attention_mask=True
    )
    return {name: np.array(tokens[name]) for name in tokens}, [len(ids) > length for ids in probe]


def _tokenizer(stored: dict[str, Any], length: int, padding: dict[str, Any] | None) -> Any:
    """The settings go into the file's own format, which all releases of the library share."""
    from tokenizers import Tokenizer

    truncation: dict[str, Any] = {"direction": "Right", "strategy": "LongestFirst"}
    truncation |= (stored.get("truncation") or {}) | {"max_length": length, "stride": 0}
    settings = {"truncation": truncation, "padding": padding}
    tokenizer = Tokenizer.from_str(json.dumps(stored | settings))
    # From release 1.0 on, only a compiled tokeniser encodes.
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def _usual_padding(folder: Path, vocabulary: dict[str, int]) -> dict[str, Any]:
    """The padding for a tokenizer.json that has none, from the settings beside it if any."""
    file = folder / "tokenizer_config.json"
    settings = json.loads(file.read_bytes()) if file.exists() else {}
    token = settings.get("pad_token") or settings.get("eos_token") or ""
    token = token["content"] if isinstance(token, dict) else token
    return {
        "direction": settings.get("padding_side", "right").title(),
        "pad_id": vocabulary.get(token, 0),
        "pad_type_id": 0,
        "pad_token": token,
    }


def _by_tokenizers(folder: Path, texts: list[str], length: int) -> tuple[Tensors, list[bool]]:
    stored = json.loads((folder / "tokenizer.json").read_bytes())
    probe = _tokenizer(stored, length + 1, None)
    is_cut = [len(encoding.ids) > length for encoding in probe.encode_batch(texts)]
    padding = stored.get("padding") or _usual_padding(folder, probe.get_vocab())
    padding |= {"strategy": {"Fixed": length}, "pad_to_multiple_of": None}
    encodings = _tokenizer(stored, length, padding).encode_batch(texts)
    fields = zip(_USUAL, ("ids", "attention_mask", "type_ids"), strict=True)
    tokens = {name: np.array([getattr(e, field) for e in encodings]) for name, field in fields}
    return {name: values.astype(np.int64) for name, values in tokens.items()}, is_cut


class SentenceReader:
    def __init__(self, like: Tensors, request: Request, drawn: Drawn, source: Path) -> None:
        assert request.data
        self.notes: list[str] = []
        self.per_batch = request.batch
        names = self._matched(like, request.batch)
        length, texts = like[names["input_ids"]].shape[1], drawn.content["texts"]
        if request.data["library"] == "transformers":
            trusted = request.data["trust_remote_code"]
            tokens, is_cut = _by_transformers(source / "user-processor", texts, length, trusted)
        else:
            tokens, is_cut = _by_tokenizers(source / "user-processor", texts, length)
        if tokens["input_ids"].shape[1] != length:
            raise RefusalError(f"{length} tokens leave no room for a sentence. Give it more")
        tokens.setdefault("token_type_ids", np.zeros_like(tokens["input_ids"]))
        tokens["position_ids"] = np.maximum(tokens["attention_mask"].cumsum(1) - 1, 0)
        self._inputs = {name: tokens[usual] for usual, name in names.items()}
        if cut := [name for name, was_cut in zip(drawn.names, is_cut, strict=True) if was_cut]:
            lines = sorted(cut, key=lambda name: (len(name), name))
            self.notes.append(
                f"Sentences that are longer than the input's {length} tokens are cut short: "
                f"{len(cut):,} of {len(texts):,} ({first_few(lines)})."
            )

    def _matched(self, like: Tensors, batch: int) -> dict[str, str]:
        """The model's own name for each of the usual inputs that it takes."""
        rows = [
            name
            for name, values in like.items()
            if values.shape[:-1] == (batch,) and not name.startswith("decoder_")
        ]
        whole = [name for name in rows if like[name].dtype.kind in "iu" and "mask" not in name]
        if not whole:
            raise RefusalError(
                f"--inputs holds sentences, and the model takes no rows of tokens: its inputs are "
                f"{described_inputs(like)}. Give it arrays in an .npz file"
            )
        ids = "input_ids" if "input_ids" in whole else whole[0]
        alike = [name for name in rows if like[name].shape == like[ids].shape and name != ids]
        if ids == "input_ids":
            return {name: name for name in (*_USUAL, "position_ids") if name in (ids, *alike)}
        alike.sort(key=lambda name: "mask" not in name)
        names = dict(zip(_USUAL, [ids, *alike], strict=False))
        if alike:
            pairs = [f"{usual} as {name}" for usual, name in names.items()]
            self.notes.append(f"The tokens are matched by position: {first_few(pairs)}.")
        return names

    def batch(self, numbers: list[int]) -> Tensors:
        return {name: values[numbers] for name, values in self._inputs.items()}


reader = SentenceReader
