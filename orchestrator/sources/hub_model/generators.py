"""Whether a model generates text from text, by its settings alone."""

from collections.abc import Collection
from fnmatch import fnmatch
from typing import Any

from orchestrator.domain.generator_shape import NO_GENERATOR_KEY, SHAPE_KEY, GeneratorShape
from orchestrator.sources.hub_model.description import Description

# The endings of the names of transformers' classes that predict the next token.
_CAUSAL_HEADS = ("ForCausalLM", "LMHeadModel")
# These have such a name, but attend to later tokens too.
_NOT_CAUSAL = ("xlm", "xlnet", "flaubert")
# An encoder-decoder checkpoint with one of these in its class's name lacks a part that generates.
_OTHER_HEADS = ("Classification", "QuestionAnswering", "EncoderModel")
_TOKENIZER_FILES = ("tokenizer.json", "*vocab*", "*.model", "*.spm", "*.tiktoken")


def _class_names(config: dict[str, Any]) -> list[str]:
    """The model's own classes, and the automatic ones that its code is registered for."""
    named = (config.get("architectures"), config.get("auto_map"))
    return [str(name) for names in named if isinstance(names, list | dict) for name in names]


def _why_not(description: Description) -> str | None:
    """Completes the sentence "MODEL cannot generate text here: ..."."""
    config = description.config
    if description.library != "transformers":
        return f"it is a model of {description.library}"
    if description.takes_audio or description.takes_images:
        return f"it takes {'audio' if description.takes_audio else 'images'}, and not text alone"
    if config.get("quantization_config"):
        return (
            "its weights are quantised already, and each engine quantises the original ones itself "
            "for --precision int8 or int4"
        )
    names = _class_names(config)
    if config.get("is_encoder_decoder"):
        generates = not (names and any(head in names[0] for head in _OTHER_HEADS))
    else:
        has_head = any(name.endswith(_CAUSAL_HEADS) for name in names)
        generates = has_head and config.get("model_type") not in _NOT_CAUSAL
    if generates:
        return None
    if not names:
        return "its config.json lists no `architectures`"
    return f"it is a {names[0]:.100}, which does not predict the next token"


def loading(description: Description, names: Collection[str]) -> dict[str, Any]:
    """What planning needs in `Model.loading`. `names` are those of the model's files."""
    if reason := _why_not(description):
        return {NO_GENERATOR_KEY: reason}
    return {
        SHAPE_KEY: GeneratorShape.from_config(description.config).model_dump(),
        "has_tokenizer": any(fnmatch(n, pattern) for n in names for pattern in _TOKENIZER_FILES),
    }
