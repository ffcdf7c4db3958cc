"""Values of --model that are bare names: the built-in models, and what to say of any other."""

import re
from functools import cache
from pathlib import Path

from orchestrator.domain.errors import UsageError
from orchestrator.store import shipped

# The hub ids of models that people know by a name alone, by a pattern for that name.
_KNOWN_BY_NAME = {
    r"resnet-?(18|34|101|152)": r"timm/resnet\1.a1_in1k",
    r"distilgpt-?2": "distilbert/distilgpt2",
    r"gpt-?2(|-medium|-large|-xl)": r"openai-community/gpt2\1",
    r"bert-(base|large)-(un)?cased": r"google-bert/\g<0>",
    r"distilbert-base-(un)?cased": r"distilbert/\g<0>",
    r"(xlm-)?roberta-(base|large)": r"FacebookAI/\g<0>",
    r"t5-(small|base|large)": r"google-t5/\g<0>",
    r"whisper-(tiny|base|small|medium)": r"openai/\g<0>",
    r"all-minilm-l(6|12)-v2": r"sentence-transformers/all-MiniLM-L\1-v2",
    r"vit-(base|large)-patch16-(224|384)": r"google/\g<0>",
    r"detr-resnet-(50|101)": r"facebook/\g<0>",
}


def _plain(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")


@cache
def _built_in_names(workloads: Path) -> set[str]:
    """Reading the catalog is slow, so it is done once for each folder that it is read from."""
    return set(map(_plain, shipped.catalog().models))


def is_built_in(given: str) -> bool:
    return _plain(given) in _built_in_names(shipped.workloads())


def _is_mistyped(given: str, name: str) -> bool:
    """Whether `given` is the name's beginning, or the name with letters swapped or one left out.

    Mere likeness is not enough, since resnet18 and roberta-base are not resnet50 and bert-base.
    """
    given, name = _plain(given), _plain(name)
    shortened = (name[:index] + name[index + 1 :] for index in range(len(name)))
    return name.startswith(given) or sorted(given) == sorted(name) or given in shortened


def unknown_model(given: str) -> UsageError:
    """Suggests a model only if it is the same one."""
    names = [model.name for model in shipped.catalog().models.values() if model.is_selectable]
    meant = [
        match.expand(hub_id)
        for pattern, hub_id in _KNOWN_BY_NAME.items()
        if (match := re.fullmatch(pattern, given.lower()))
    ]
    meant += [name for name in names if _is_mistyped(given, name)]
    hint = f" Did you mean '{meant[0]}'?" if meant else ""
    return UsageError(
        f"unknown model {given[:100]!r}.{hint} Choose from: {', '.join(names)}, a hub id with its "
        "owner (OWNER/NAME), a model's file or folder, or FILE.py:FACTORY."
    )
