"""What cannot be generated, where that is known before anything is downloaded or built."""

from collections.abc import Sequence

from orchestrator.domain.catalog import Framework, Model
from orchestrator.domain.errors import UsageError
from orchestrator.domain.generator_shape import NO_GENERATOR_KEY, GeneratorShape
from orchestrator.domain.model_source import source_of
from orchestrator.domain.options import Options
from orchestrator.domain.work import Case
from orchestrator.inputs import prompts, weights
from orchestrator.store import shipped
from orchestrator.tasks.generation.demand import WEIGHT_BYTES
from orchestrator.tasks.generation.options import (
    DEFAULT_NEW_TOKENS,
    DEFAULT_PROMPT_TOKENS,
    GenerationOptions,
)

_EXAMPLE = "HuggingFaceTB/SmolLM2-135M-Instruct"


def no_generator(model: Model, task: str) -> UsageError:
    reason = model.loading.get(NO_GENERATOR_KEY)
    if model.format and not reason:
        reason = f"it is {source_of(model).description}, and not a checkpoint of transformers"
    elif model.name in Options().model:
        reason = "it does not generate text, although it is the default for other tasks"
    built_in = [name for name, other in shipped.catalog().models.items() if task in other.tasks]
    return UsageError(
        f"--task {task} cannot use {model.name}: {reason or 'it does not generate text'}. Give "
        f"--model a causal or encoder-decoder model by its hub id or folder, such as {_EXAMPLE}, "
        f"or one of {', '.join(built_in)}."
    )


def _longest_prompt(shape: GeneratorShape, new_tokens: int) -> int:
    """A causal model's prompt shares the context with its output. An encoder's does not."""
    return shape.context if shape.encoder_decoder else shape.context - new_tokens


def prompt_lengths(options: GenerationOptions, model: Model) -> list[int]:
    """Those that were asked for, or else the default, which gives way to a short context."""
    if options.prompt_tokens:
        return options.prompt_tokens
    shape = GeneratorShape.of(model)
    default = (None if model.format else model.sequence_length) or DEFAULT_PROMPT_TOKENS
    if 0 < shape.context < default + DEFAULT_NEW_TOKENS:
        return [max(1, min(default, _longest_prompt(shape, max(options.new_tokens))))]
    return [default]


def _check_context(options: GenerationOptions, model: Model) -> None:
    shape = GeneratorShape.of(model)
    prompt, new = max(prompt_lengths(options, model)), max(options.new_tokens)
    if not shape.context:
        return
    # The decoder's input begins with a start token, or with at least one token of the prompt.
    if new >= shape.context:
        room = shape.context - 1 if shape.encoder_decoder else shape.context - prompt
        advice = f"Lower it to {room:,} or less" if room > 1 else "Lower it and --prompt-tokens"
        raise UsageError(
            f"--new-tokens: {new:,} new tokens do not fit the context of {model.name}, which holds "
            f"{shape.context:,} tokens. {advice}."
        )
    if prompt > (longest := _longest_prompt(shape, new)):
        with_output = "" if shape.encoder_decoder else f" and {new:,} new ones"
        other_way = ", or lower --new-tokens" if with_output and prompt + 2 <= shape.context else ""
        raise UsageError(
            f"a prompt of {prompt:,} tokens{with_output} will not fit the context of {model.name}, "
            f"which holds {shape.context:,}. Give --prompt-tokens {longest} or less{other_way}."
        )


def _check_layers(layers: list[int], model: Model) -> None:
    if model.format:
        raise UsageError(
            f"--layers cuts only built-in models, and {model.name} is not one. Leave it out."
        )
    if max(layers) > (most := GeneratorShape.of(model).layers):
        raise UsageError(f"--layers: {model.name} has only {most} layers. Give {most} or fewer.")


def _with_real_weights(model: Model) -> str:
    return (
        f"--model {model.hub}" if model.hub else "--model the hub id or folder of a trained model"
    )


def _check_has_tokenizer(model: Model) -> None:
    if not model.format:
        raise UsageError(
            f"--prompts needs a tokenizer, and the built-in {model.name} has none, since its "
            f"weights are seeded. Leave --prompts out, or give {_with_real_weights(model)}."
        )
    if not model.loading["has_tokenizer"]:
        raise UsageError(
            f"--prompts needs a tokenizer, and {model.name} has no tokenizer files. Save its "
            "tokenizer beside it with save_pretrained, or leave --prompts out."
        )


def _check_weights(given: str, model: Model) -> None:
    is_usual = given.lower() == weights.HUB
    if model.format or (is_usual and not model.hub):
        return
    instead = _with_real_weights(model) if is_usual or not weights.is_hub_id(given) else None
    raise UsageError(
        f"--weights: the built-in {model.name} has only seeded weights. With real ones it loads as "
        f"any model of transformers does: leave --weights out, and give "
        f"{instead or f'--model {given}'}, or the folder that holds its config.json and weights."
    )


def check(options: Options, models: Sequence[Model]) -> None:
    """Raises UsageError for options that these models, which all generate text, cannot take."""
    own = GenerationOptions.of(options)
    if options.seeks_largest:
        raise UsageError(
            "--batch max does not work for --task generation. Sweep the batch instead, as in "
            "--batch 1,4,16,64: a batch that does not fit in memory costs no other's result."
        )
    for model in models:
        _check_context(own, model)
        if own.layers:
            _check_layers(own.layers, model)
        if options.weights:
            _check_weights(options.weights, model)
        if own.prompts:
            _check_has_tokenizer(model)
    if own.prompts:
        prompts.read(own.prompts)


def unsupported(framework: Framework, model: Model, case: Case) -> str | None:
    """What an engine lacks for this case, with the way out."""
    shape, support = GeneratorShape.of(model), framework.generation
    if case.precision not in WEIGHT_BYTES:
        return f"generation does not run in {case.precision}; use {', '.join(WEIGHT_BYTES)}"
    # A framework's own definition of a built-in model is independent of its lists for the hub.
    if model.name not in framework.models:
        if "hub" not in framework.reads:
            return None
        if shape.encoder_decoder and not support.encoder_decoder:
            return (
                f"{framework.title} does not generate with encoder-decoder models such as "
                f"{model.name}; compare other engines, or give a causal model"
            )
        if support.architectures is not None and shape.model_type not in support.architectures:
            return (
                f"{framework.title} lacks the architecture {shape.model_type!r} of {model.name}; "
                "compare other engines, or give a model of another architecture, such as "
                f"{', '.join(support.architectures[:5])}"
            )
    if case.value_of("beams") > 1 and not support.beams:
        return f"{framework.title} has no beam search; use --beams 1 to include it"
    if support.most_beams and case.value_of("beams") > support.most_beams:
        return f"{framework.title} searches with at most {support.most_beams} beams; lower --beams"
    return None
