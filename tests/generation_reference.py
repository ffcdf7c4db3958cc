"""Runs the reference of generation where transformers is installed, and prints what it observes.

`python -m tests.generation_reference TINY_MODELS SCRATCH` makes every observation in one process,
since importing the library takes longer than most of them. test_generation_reference.py judges
them.
"""

import json
import os
import shutil
import sys
import tempfile
import traceback
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from unittest import mock

import numpy as np
import tokenizers
import torch
import transformers
import yaml
from safetensors.torch import load_file, save_file
from torch.utils.flop_counter import FlopCounterMode

from workloads.harness import tensors
from workloads.reference.generation import (
    anatomy,
    checkpoint,
    costs,
    emulation,
    forward,
    maker,
    score,
    scoring,
    search,
    seeded_checkpoint,
    seeded_models,
)
from workloads.reference.subject import RefusalError, Request

TINY, SCRATCH = map(Path, sys.argv[1:])
WORKLOADS = Path(__file__).parents[1] / "workloads"
MODELS = yaml.safe_load((WORKLOADS / "models/language/models.yaml").read_bytes())
ARCHITECTURES = ("llama", "gpt2", "gptj", "biogpt", "t5")
PROMPTS = np.random.default_rng(0).integers(3, 300, (3, 9))
TOKENS = np.random.default_rng(1).integers(0, 300, (3, 7))
STEPS = range(TOKENS.shape[1])

_TOKENS = {"vocab_size": 320, "pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2}
_SIZES = _TOKENS | {"hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2}
_LLAMA_LIKE = _SIZES | {"intermediate_size": 64, "num_key_value_heads": 1}
_BART_LIKE = _TOKENS | {"d_model": 48, "decoder_start_token_id": 2}
for _part in ("encoder", "decoder"):
    _BART_LIKE |= {f"{_part}_layers": 2, f"{_part}_attention_heads": 2, f"{_part}_ffn_dim": 64}
# Each has something that a generic reference could get wrong.
UNUSUAL = {
    # It caps its logits, and computes a scale that bf16 cannot hold.
    "gemma2": _LLAMA_LIKE | {"head_dim": 24, "final_logit_softcapping": 2.0},
    # The library merges its experts' tensors as it loads them.
    "mixtral": _LLAMA_LIKE | {"num_local_experts": 4},
    # It projects its embeddings, outside its layers.
    "opt": _SIZES | {"ffn_dim": 64, "word_embed_proj_dim": 32},
    # It has no attention, and its layers read the weights of modules that they never call.
    "mamba": _TOKENS | {"hidden_size": 48, "num_hidden_layers": 2},
    # It computes its table of positions.
    "m2m_100": _BART_LIKE,
    # It adds a buffer to its logits.
    "bart": _BART_LIKE,
}
NARROW = {
    "gpt-j-6b": {"n_embd": 64, "n_head": 1, "rotary_dim": 16, "n_inner": 128},
    "llama2-7b": {"hidden_size": 64, "intermediate_size": 128}
    | {"num_attention_heads": 2, "num_key_value_heads": 2},
    "biogpt-large": {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 2},
}


def request(prompt_tokens=8, new_tokens=6, beams=1, layers=None, stream=False, **given):
    sizes = {"prompt_tokens": prompt_tokens, "new_tokens": new_tokens, "beams": beams}
    usual = {"task": "generation", "config": {}, "batch": 1, "rows": [0], "seed": 0}
    usual |= {"arithmetic": "fp32", "loading": {"stream_layers": stream}}
    usual |= {"parameters": sizes | ({"layers": layers} if layers else {})}
    return Request(**dict.fromkeys(field.name for field in fields(Request)) | usual | given)


def new_folder():
    return Path(tempfile.mkdtemp(dir=SCRATCH))


def tiny(architecture):
    return TINY / f"tiny-{architecture}"


def loaded(folder, stream=False):
    return checkpoint.load(folder, request(stream=stream)).model


def make(folder, texts=None, **settings):
    """Returns the maker's facts and the content of each of its files."""
    out = new_folder()
    for name in ("shared", "source"):
        (out / name).mkdir()
    if texts:
        (out / "source/prompts.json").write_text(json.dumps({"texts": texts}))
    os.environ |= {"WORKER_MODEL": str(folder), "WORKER_FIXTURE": str(out / "shared")}
    facts = maker.make(request(**settings), None, out)
    return facts, {file.stem: tensors.read(file) for file in out.rglob("*.safetensors")}


@torch.no_grad()
def plain_logits(model, prompts=PROMPTS, tokens=TOKENS):
    prompts, tokens = torch.tensor(prompts), torch.tensor(tokens)
    if model.config.is_encoder_decoder:
        start = torch.full((len(prompts), 1), model.config.decoder_start_token_id)
        logits = model(input_ids=prompts, decoder_input_ids=torch.cat([start, tokens], 1)).logits
    else:
        logits = model(input_ids=torch.cat([prompts, tokens], 1)).logits
    return logits[:, -tokens.shape[1] - 1 : -1].numpy()


def unusual(architecture):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(architecture, **UNUSUAL[architecture])
    model, folder = anatomy.auto_class(config).from_config(config), new_folder()
    for weights in model.state_dict().values():
        weights += 0.1 * torch.randn_like(weights)
    model.bfloat16().save_pretrained(folder, max_shard_size="40KB")
    return folder


def resaved(architecture, change):
    folder = shutil.copytree(tiny(architecture), new_folder() / "model")
    weights = load_file(tiny(architecture) / "model.safetensors")
    save_file(change(weights), folder / "model.safetensors", {"format": "pt"})
    return folder


def seeded(name, **settings):
    folder, config = new_folder() / "checkpoint", MODELS[name]["config"] | NARROW[name] | _TOKENS
    asked = request(config=config, family="language", **settings)
    seeded_checkpoint.write(asked, folder)
    return folder, asked


def with_tokenizer():
    """The tiny Llama with a token for each byte, which puts BOS before a text and EOS after it."""
    folder = shutil.copytree(tiny("llama"), new_folder() / "model")
    words = ["<pad>", "<s>", "</s>", *sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())]
    inner = tokenizers.Tokenizer(tokenizers.models.BPE({w: n for n, w in enumerate(words)}, []))
    inner.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    inner.decoder = tokenizers.decoders.ByteLevel()
    inner.post_processor = tokenizers.processors.TemplateProcessing(
        single="<s> $A </s>", special_tokens=[("<s>", 1), ("</s>", 2)]
    )
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=inner, bos_token="<s>", eos_token="</s>"
    )
    tokenizer.save_pretrained(folder)
    return folder, tokenizer


def observe_passes():
    """The error against a plain call, in groups of rows and chunks of steps, whole and streamed."""
    folders = {name: tiny(name) for name in ARCHITECTURES} | {n: unusual(n) for n in UNUSUAL}
    folders["seeded gptj"], _ = seeded("gpt-j-6b", layers=2)
    folders["mixed types"] = resaved(
        "llama", lambda all_: {n: w.half() if w.ndim > 1 else w for n, w in all_.items()}
    )
    folders["no prefix"] = resaved(
        "gpt2", lambda all_: {n.removeprefix("transformer."): w for n, w in all_.items()}
    )
    pickled = folders["pickled"] = shutil.copytree(tiny("llama"), new_folder() / "model")
    torch.save(load_file(pickled / "model.safetensors"), pickled / "pytorch_model.bin")
    (pickled / "model.safetensors").unlink()
    errors = {}
    with mock.patch.multiple(forward, _MOST_ACTIVATIONS=9000, _MOST_LOGITS=2000):
        for name, folder in folders.items():
            whole, streamed = loaded(folder), checkpoint.load(folder, request(stream=True))
            assert streamed.is_streamed
            errors[name] = [
                scoring.error(scoring.logits_at(model, PROMPTS, TOKENS, STEPS), plain_logits(whole))
                for model in (whole, streamed.model)
            ]
    return errors


def observe_long_sequences():
    model = loaded(tiny("llama"))
    eager = plain_logits(model)
    forward.bound_attention(model, 100_000)
    error = scoring.error(scoring.logits_at(model, PROMPTS, TOKENS, STEPS), eager)
    return model.config._attn_implementation, error


def observe_residency():
    """Which layers have weights in memory as each layer starts."""
    model, held = loaded(tiny("t5"), stream=True), []
    layers = [*anatomy.encoder_layers(model), *anatomy.decoder_layers(model)]

    def note(*_):
        filled = [any(any(w.stride()) for w in layer.parameters()) for layer in layers]
        held.append([np.flatnonzero(filled).tolist(), any(model.lm_head.weight.stride())])

    for layer in layers:
        layer.register_forward_pre_hook(note)
    with mock.patch.object(forward, "_MOST_LOGITS", 1):
        scoring.logits_at(model, PROMPTS, TOKENS, STEPS)
    with mock.patch.object(
        checkpoint.processor, "facts", return_value={"available_bytes": 500_000}
    ):
        when_short = checkpoint.load(tiny("t5"), request(loading={})).is_streamed
    usually = checkpoint.load(tiny("t5"), request(loading={})).is_streamed
    return {"held": held, "streams": [usually, when_short]}


def observe_searches():
    found = {}
    for name in (*ARCHITECTURES, "mamba", "opt", "gemma2"):
        model = loaded(tiny(name) if name in ARCHITECTURES else unusual(name))
        model.generation_config.eos_token_id = None
        for beams in (1, 4):
            theirs = model.generate(
                torch.tensor(PROMPTS),
                attention_mask=torch.ones(PROMPTS.shape, dtype=torch.int64),
                max_new_tokens=7,
                use_cache=False,
                num_beams=beams,
                **({"length_penalty": 0.0} if beams > 1 else {}),
            )
            ours = search.continuation(model, PROMPTS, 7, beams).tokens
            found[f"{name} {beams}"] = ours.tolist(), theirs[:, -7:].tolist()
    return found


def observe_margin():
    """The margin of a search of two steps and two beams, and the same by enumeration."""
    model, prompt = loaded(tiny("llama")), PROMPTS[:1]

    def log_probabilities(first):
        return torch.tensor(plain_logits(model, prompt, np.array([[first, 0]]))[0]).log_softmax(-1)

    first = log_probabilities(0)[0].topk(3)
    sums = [first.values[n] + log_probabilities(first.indices[n].item())[1] for n in (0, 1)]
    second = torch.cat(sums).topk(3).values
    gaps = first.values[1] - first.values[2], second[1] - second[2], second[0] - second[1]
    return search.continuation(model, prompt, 2, 2).margin.item(), min(gaps).item()


def observe_fixture():
    settings = {"batch": 3, "rows": [0, 2], "beams": 2, "new_tokens": 70}
    facts, files = make(tiny("llama"), arithmetic="bf16", **settings)
    inputs, reference = files["inputs-b"], files["reference-b"]
    logits = plain_logits(loaded(tiny("llama")), inputs["input_ids"][[0, 2]], reference["tokens"])
    normalised = torch.tensor(logits).log_softmax(-1).numpy()
    expected = {
        "chosen": np.take_along_axis(normalised, reference["tokens"][..., None], -1)[..., 0],
        "best": normalised.max(-1),
        "cutoff": np.sort(normalised)[..., -2],
        "spread": logits.std(-1),
        "logits": logits[:, facts["generation"]["steps"]],
    }
    chosen = {which: files[f"reference-{which}"]["tokens"] for which in "ba"}
    scored = score.scores(request(**settings), chosen)
    further = files["inputs-agreement"]
    forced = further["forced_tokens"][:, [0, 2]].reshape(-1, 70)
    logits = plain_logits(
        loaded(tiny("llama")), further["input_ids"][:, [0, 2]].reshape(-1, 8), forced
    )
    return {
        "facts": facts,
        "shapes": {file: {n: v.shape for n, v in held.items()} for file, held in files.items()},
        "forces_its_own": np.array_equal(inputs["forced_tokens"][[0, 2]], reference["tokens"]),
        "differences": {n: float(abs(reference[n] - v).max()) for n, v in expected.items()},
        "scorer": {
            key: float(abs(values - files[f"reference-{key[0]}"][key[2:]]).max())
            for key, values in scored.items()
        },
        "agreement_is_greedy": np.array_equal(logits.argmax(-1), forced),
        "agreement_error": scoring.error(
            files["reference-agreement"]["logits"], logits[:, facts["generation"]["steps"]]
        ),
    }


def observe_smallest():
    sizes = {"prompt_tokens": 1, "new_tokens": 1}
    return [make(folder, **sizes)[0] for folder in (tiny("t5"), with_tokenizer()[0])]


def observe_streamed_fixture():
    folder, asked = seeded("llama2-7b", layers=2)
    return make(folder, stream=True, layers=2, config=asked.config, arithmetic="int4")[0]


def observe_errors():
    """The emulated errors, and those of the same model in real 16-bit types."""
    emulated = {}
    for name in ("fp32", "tf32", "fp16", "bf16", "int8", "int4"):
        errors = make(tiny("gpt2"), arithmetic=name, batch=4, rows=[0, 1, 2, 3])[0]["errors"]
        emulated[name] = errors
    ratios = []
    for architecture in ("llama", "gpt2"):
        model = loaded(tiny(architecture))
        exact = plain_logits(model)
        for name, dtype in (("bf16", torch.bfloat16), ("fp16", torch.float16)):
            with emulation.Emulating(name):
                ours = scoring.error(scoring.logits_at(model, PROMPTS, TOKENS, STEPS), exact)
            real = type(model).from_pretrained(tiny(architecture), dtype=dtype)
            real.lm_head.register_forward_hook(lambda _module, _inputs, logits: logits.float())
            ratios.append(scoring.error(plain_logits(real), exact) / ours)
    weights = torch.tensor([[7, 3.4, *[0] * 30, 0.7, -0.26], [14, 6.8, *[0] * 32]])
    rounded = emulation.quantised(weights, 7, 32)[:, [0, 1, 32, 33]]
    return {"emulated": emulated, "real_over_emulated": ratios, "int4": rounded.tolist()}


def observe_flop():
    """Our counts and PyTorch's, for a prompt of one token, where no attention is masked."""
    found = {}
    for name in ARCHITECTURES:
        model = loaded(tiny(name))
        counted, sequences = [], None
        with torch.no_grad():
            for _ in range(2):
                with FlopCounterMode(display=False) as counter:
                    sequences = sequences or search._Sequences(model, torch.tensor([[5]]))
                    sequences.next_logits()
                sequences.extend(torch.tensor([0]), torch.tensor([6]))
                counted.append(counter.get_total_flops())
        ours = costs.count(model, 1, 2)
        found[name] = [ours.prompt_flop, ours.step_flop], counted, ours.cache_values_per_token
    return found


def observe_prompts():
    folder, tokenizer = with_tokenizer()

    def prompts(texts, **settings):
        facts, files = make(folder, texts, prompt_tokens=22, **settings)
        found = {
            name.removeprefix("inputs-"): tokenizer.batch_decode(held["input_ids"].reshape(-1, 22))
            for name, held in files.items()
            if name.startswith("inputs-")
        }
        return found | {"notes": facts["notes"]}

    facts, files = make(folder, prompt_tokens=200)
    text = score.scores(request(), {"a": files["reference-a"]["tokens"]})["a.text"]
    return {
        "texts": [facts["generation"]["text"], text.tobytes().decode()],
        "prose": prompts(None, batch=3),
        "other seed": prompts(None, batch=3, seed=1),
        "own": prompts(["Why é?", "<s>" + "long " * 1000], batch=3),
        "one": prompts(["exactly twenty bytes"], arithmetic="int8"),
        "many": prompts(["first", "first", "second", "third"], arithmetic="int8"),
    }


def observe_refusals():
    def changed(file, change):
        folder = shutil.copytree(tiny("llama"), new_folder() / "model")
        (folder / file).write_bytes(change((folder / file).read_bytes()))
        return folder

    def configured(**settings):
        return changed("config.json", lambda text: json.dumps(json.loads(text) | settings).encode())

    broken_tokenizer, _ = with_tokenizer()
    (broken_tokenizer / "tokenizer.json").write_text("{")
    cut_short = changed("model.safetensors", lambda content: content[:5000])
    cases = {
        "no tokenizer": (tiny("llama"), {"texts": ["Hello"]}),
        "broken tokenizer": (broken_tokenizer, {"texts": ["Hello"]}),
        "broken tokenizer, no prompts": (broken_tokenizer, {}),
        "no head": (resaved("llama", lambda w: {n: w[n] for n in w if "lm_head" not in n}), {}),
        "nan": (resaved("llama", lambda w: {n: w[n] * torch.nan for n in w}), {}),
        "cut short": (cut_short, {}),
        "cut short, streamed": (cut_short, {"stream": True}),
        "no generator": (configured(model_type="vit"), {}),
        "quantised": (configured(quantization_config={"quant_method": "gptq", "bits": 4}), {}),
        "beams": (tiny("llama"), {"beams": 320}),
    }
    messages = {}
    for name, (folder, settings) in cases.items():
        try:
            messages[name] = f"notes: {make(folder, **settings)[0]['notes']}"
        except RefusalError as error:
            messages[name] = f"refused: {error}"
    return messages


def observe_parameters():
    found = {}
    for name, model in MODELS.items():
        skeleton = anatomy.skeleton(transformers.AutoConfig.for_model(**model["config"]))
        norms = [m for m in skeleton.modules() if "Norm" in type(m).__name__]
        found[name] = {
            "parameters": seeded_models.parameter_count(request(family="language"), skeleton),
            "epsilons": list({getattr(m, "eps", None) or m.variance_epsilon for m in norms}),
            "cache_bytes": 2 * costs.count(skeleton, 1, 1).cache_values_per_token,
        }
    return found


def observe_seeded_files():
    def weights(folder):
        return {n: w for file in folder.glob("*.safetensors") for n, w in load_file(file).items()}

    with mock.patch.object(seeded_checkpoint, "_SHARD_BYTES", 50_000):
        deeper, _ = seeded("gpt-j-6b", layers=3)
    cut, whole = weights(seeded("gpt-j-6b", layers=1)[0]), weights(deeper)
    other = weights(seeded("gpt-j-6b", layers=1, seed=1)[0])
    return {
        "shards": len(list(deeper.glob("*.safetensors"))),
        "layers": len(anatomy.decoder_layers(loaded(deeper))),
        "types": list({str(w.dtype) for w in whole.values()}),
        "fp16_holds_them": all(torch.equal(w.half().bfloat16(), w) for w in whole.values()),
        "cut_is_a_part": all(torch.equal(w, whole[name]) for name, w in cut.items()),
        "same_for_another_seed": [n for n, w in cut.items() if torch.equal(w, other[n])],
        "constant": [name for name, w in whole.items() if w.std() == 0],
    }


@contextmanager
def wrong_rotary_layout(model):
    """GPT-J rotates neighbours and Llama halves. Each gets the other's pairs."""
    code = sys.modules[type(model).__module__]
    if model.config.model_type == "gptj":
        name, wrong = "rotate_every_two", transformers.models.llama.modeling_llama.rotate_half
    else:
        name, wrong = "rotate_half", transformers.models.gptj.modeling_gptj.rotate_every_two
    with mock.patch.object(code, name, wrong):
        yield


@torch.no_grad()
def observe_seeded_behaviour():
    """At full depth, but narrow."""
    found, prompt = {}, np.random.default_rng(0).integers(3, 320, (1, 48))
    for name in MODELS:
        model = loaded(seeded(name)[0])
        tokens = search.continuation(model, prompt, 16, 1).tokens
        exact = plain_logits(model, prompt, tokens)
        with emulation.Emulating("bf16"):
            errors = {"bf16": scoring.error(plain_logits(model, prompt, tokens), exact)}
        ids = torch.tensor(np.concatenate([prompt, tokens], axis=1))
        late = torch.arange(64)[None] + (torch.arange(64) >= 48)
        logits = model(ids, position_ids=late, attention_mask=torch.ones_like(ids)).logits
        errors["off by one"] = scoring.error(logits[:, 47:-1].numpy(), exact)
        other = np.concatenate([np.roll(prompt[:, :-1], 7) + 1, prompt[:, -1:]], axis=1) % 320
        errors["other context"] = scoring.error(plain_logits(model, other, tokens), exact)
        if name != "biogpt-large":
            with wrong_rotary_layout(model):
                errors["rotary"] = scoring.error(plain_logits(model, prompt, tokens), exact)
        found[name] = errors, len(set(tokens[0])), float(exact.std(-1).mean())
    return found


if __name__ == "__main__":
    torch.set_num_threads(1)
    observed = {}
    for key, observe in list(globals().items()):
        if key.startswith("observe_"):
            try:
                observed[key.removeprefix("observe_")] = {"result": observe()}
            except Exception:
                observed[key.removeprefix("observe_")] = {"failure": traceback.format_exc()}
    print(json.dumps(observed))
