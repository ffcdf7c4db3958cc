"""How a request for text generation becomes a plan, and what is refused beforehand."""

import json
import os
import re
import shutil
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.app.benchmark.disk_room import DiskRoom
from orchestrator.app.configure import request
from orchestrator.domain.errors import UsageError
from orchestrator.domain.generator_shape import GeneratorShape
from orchestrator.domain.model_source import source_of
from orchestrator.domain.options import Options
from orchestrator.domain.progress import Progress
from orchestrator.domain.registry import task_named
from orchestrator.inputs.hub import Repository
from orchestrator.measure import checkpoints, conversions
from orchestrator.plan import cells, costs
from orchestrator.plan.contenders import for_task
from orchestrator.plan.support import unsupported
from orchestrator.runtimes.network import Network
from orchestrator.sources.hub_model.source import REQUIREMENTS
from orchestrator.store.cache import Cache
from tests.generation_models import CONFIGS
from tests.helpers import tree
from tests.servers import hub
from tests.unit.samples import CATALOG, host, manifest
from workloads.probe.packages import installed_packages

TASK = task_named("generation")
LLAMA = CONFIGS["llama"] | {"model_type": "llama", "architectures": ["LlamaForCausalLM"]}
T5 = CONFIGS["t5"] | {
    **{"model_type": "t5", "architectures": ["T5ForConditionalGeneration"]},
    **{"is_encoder_decoder": True, "n_positions": 256},
}
FOLDERS = {
    "llama": LLAMA,
    "short": LLAMA | {"max_position_embeddings": 64},
    "novel": LLAMA | {"model_type": "novel"},
    "awq": LLAMA | {"quantization_config": {"quant_method": "awq"}},
    "t5": T5,
    "encoder": T5 | {"architectures": ["T5EncoderModel"]},
    "bert": {"model_type": "bert", "architectures": ["BertForMaskedLM"], "vocab_size": 50},
    "whisper": T5 | {"num_mel_bins": 80},
}
MACHINE = host(memory_bytes=24 << 30, available_bytes=22 << 30)


@pytest.fixture(autouse=True)
def _at_home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("HF_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    monkeypatch.setenv("FAIRLAP_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    for name, config in FOLDERS.items():
        tree(tmp_path / name, {"config.json": json.dumps(config), "model.safetensors": "weights"})
    tree(tmp_path, {"t5/spiece.model": "", "p.txt": "Hello\n", "net.py": "def make(): ...\n"})


def asked(model="llama", **flags):
    return request.read({"task": "generation", "model": model, "device": "cpu"} | flags)


def plan_of(wanted):
    return cells.plan(wanted.options, wanted.contenders, 2, wanted.catalog)


def reasons(wanted):
    return {
        cell.contender.name: unsupported(cell, wanted.catalog, MACHINE)
        for cell in plan_of(wanted).cells
    }


def case_of(model, **flags):
    return manifest(task="generation", model=model, **flags).plan.heats[0].case


def test_lengths_beams_and_batches_multiply():
    plan = plan_of(asked(prompt_tokens="8,16", new_tokens="4,6", beams="1,4", batch="1,2"))
    assert len({case_plan.case for case_plan in plan.heats}) == 16
    first, last = plan.heats[0], plan.heats[-1]
    assert str(first.case) == "llama generation, 8 tokens in, 4 out, batch 1, fp32, cpu"
    assert last.case.work == "llama generation, 16 tokens in, 6 out, 4 beams"
    assert (last.unit.name, last.unit.per_sample) == ("tokens", 6)
    assert (last.case.scenario, last.case.sequence_length) == ("latency", None)
    assert last.case.without("prompt_tokens").work == "llama generation, 6 tokens out, 4 beams"
    assert last.case.without("new_tokens").work == "llama generation, 16 tokens in, 4 beams"


@pytest.mark.parametrize(
    ("model", "tokens"), [("llama", 128), ("short", 32), ("mlperf-transformer", 28), ("t5", 128)]
)
def test_the_default_prompt_suits_the_model(model, tokens):
    parameters = dict(plan_of(asked(model)).heats[0].case.parameters)
    assert parameters == {"prompt_tokens": tokens, "new_tokens": 32, "beams": 1}


def test_the_transformer_trains_at_a_batch_of_its_own_and_counts_the_targets_tokens():
    wanted = asked("mlperf-transformer", task="generation,training", new_tokens="5")
    work = [(heat.case.batch, heat.unit.per_sample) for heat in plan_of(wanted).heats]
    assert work == [(1, 5), (16, 28)]
    trainers = asked("mlperf-transformer", task="training").options.frameworks
    assert trainers == ["pytorch", "tensorflow"]


def test_a_model_is_labelled_as_cut_only_if_it_is():
    cut, whole = (case_plan.case for case_plan in plan_of(asked("llama2-7b", layers="1,32")).heats)
    assert cut.work == "llama2-7b generation, cut to 1 layer, 128 tokens in, 32 out"
    assert whole == case_of("llama2-7b")
    tables, layer = 2 * 32000 * 4096, 4 * 4096**2 + 3 * 4096 * 11008 + 2 * 4096
    sized = TASK.sized_model(CATALOG.models["llama2-7b"], cut)
    assert sized.cost.parameters == pytest.approx(tables + layer, abs=4096)


@pytest.mark.parametrize(
    ("name", "layers", "context", "cache_width"),
    [
        ("gpt-j-6b", 28, 2048, 2 * 4096),
        ("llama2-7b", 32, 4096, 2 * 4096),
        ("biogpt-large", 48, 2048, 2 * 1600),
        ("mlperf-transformer", 6, 512, 2 * 1024),
    ],
)
def test_a_built_in_generator_has_its_sizes_and_the_hubs_packages(
    name, layers, context, cache_width
):
    model = CATALOG.models[name]
    shape = GeneratorShape.of(model)
    assert (shape.layers, shape.context, shape.cache_width) == (layers, context, cache_width)
    assert model.requirements == REQUIREMENTS


@pytest.mark.parametrize(
    ("config", "cache_width"),
    [
        (LLAMA, 2 * 32),
        (LLAMA | {"head_dim": 128}, 2 * 128),
        (T5, 2 * 2 * 32),
        (CONFIGS["gpt2"], 2 * 64),
        (CONFIGS["gpt2"] | {"multi_query": True}, 2 * 32),
        ({"hidden_size": "wide", "num_attention_heads": None}, 0),
    ],
)
def test_the_cache_holds_only_the_heads_that_have_keys(config, cache_width):
    assert GeneratorShape.from_config(config).cache_width == cache_width


def test_every_engine_runs_unasked_with_the_reference_first():
    wanted = asked()
    assert [(c.name, c.framework, c.named) for c in wanted.contenders] == [
        ("pytorch", "pytorch", False),
        ("llamacpp", "llamacpp", False),
        ("onnxruntime", "onnxruntime_genai", False),
        ("openvino", "openvino_genai", False),
    ]
    assert set(reasons(wanted).values()) == {None}
    assert "tensorflow" in asked("mlperf-transformer").options.frameworks
    assert "tensorflow" not in asked("gpt-j-6b").options.frameworks
    everyone = [contender.name for contender in asked(frameworks="all").contenders]
    assert everyone == ["opennn", "pytorch", "tensorflow"]


def test_a_version_of_llamacpp_is_the_number_of_its_build(tmp_path, monkeypatch):
    (contender,) = asked(frameworks="llamacpp@9222").contenders
    tree(tmp_path, {"lib/pkgconfig/llama.pc": "Name: llama\nVersion: 0.0.9222\n"})
    monkeypatch.setattr("sys.prefix", str(tmp_path))
    assert installed_packages()["llama"] == contender.version == "9222"


def test_other_tasks_get_no_engine_that_only_generates():
    assert asked(task="inference").options.frameworks == ["onnxruntime", "openvino", "pytorch"]


def test_a_stand_in_takes_only_its_own_tasks_cells():
    wanted = asked(
        "resnet50,gpt-j-6b", task="generation,inference", frameworks="ov:stock", local="ov"
    )
    planned = plan_of(wanted).cells
    assert [(c.case.model, c.contender.name, c.contender.framework) for c in planned] == [
        ("gpt-j-6b", "openvino:stock", "openvino_genai"),
        ("resnet50", "openvino:stock", "openvino"),
    ]
    assert wanted.options.local == ["openvino", "openvino_genai"]
    # A Slurm job plans again with the contenders of the result's first case.
    assert for_task(planned[0].contender, "inference", CATALOG) == planned[1].contender


def test_a_path_that_only_the_other_tasks_engine_has_costs_only_its_cell():
    plain, stand_in = (CATALOG.frameworks[name].paths for name in ("openvino", "openvino_genai"))
    path = min(plain.keys() - stand_in.keys())
    (reason,) = reasons(asked(frameworks=f"openvino:{path}")).values()
    assert reason.startswith(f"the path {path} does not run --task generation; these do: best, ")


@pytest.mark.parametrize(
    ("flags", "engine", "words"),
    [
        ({"model": "novel"}, "onnxruntime", "lacks the architecture 'novel'"),
        ({"model": "t5"}, "openvino", "does not generate with encoder-decoder models"),
        ({"beams": "4"}, "llamacpp", "has no beam search; use --beams 1"),
        ({"beams": "33"}, "onnxruntime", "at most 32 beams; lower --beams"),
        ({"frameworks": "pytorch,tf"}, "tensorflow", "these do: llamacpp, onnxruntime, openvino,"),
    ],
)
def test_what_one_engine_lacks_costs_only_its_cell(flags, engine, words):
    by_engine = reasons(asked(**flags))
    assert words in by_engine[engine]
    assert by_engine["pytorch"] is None


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"model": "resnet50"}, "it does not generate text, although it is the default for other"),
        ({"model": "bert-base"}, "bert-base: it does not generate text. Give --model a causal"),
        ({"model": "llama,bert"}, "it is a BertForMaskedLM, which does not predict"),
        ({"model": "encoder"}, "it is a T5EncoderModel"),
        ({"model": "whisper"}, "it takes audio"),
        ({"model": "awq"}, "quantised already"),
        ({"model": "net.py:make"}, "not a checkpoint of transformers"),
        ({"model": "gpt-j-6b", "task": "training"}, "Write --task generation."),
        ({"model": "mlperf-transformer", "task": "inference"}, "Write --task generation."),
        ({"prompt_tokens": "8,225"}, "holds 256. Give --prompt-tokens 224 or less"),
        ({"model": "t5", "prompt_tokens": "257"}, "Give --prompt-tokens 256 or less."),
        ({"model": "t5", "new_tokens": "256"}, "Lower it to 255 or less."),
        ({"new_tokens": "1"}, "--new-tokens: must be a whole number from 2"),
        ({"prompt_tokens": "1,024"}, "no thousands comma"),
        ({"layers": "1"}, "--layers cuts only built-in models"),
        ({"model": "gpt-j-6b", "layers": "29"}, "has only 28 layers"),
        ({"model": "gpt-j-6b", "weights": "hub"}, "give --model EleutherAI/gpt-j-6b"),
        ({"model": "gpt-j-6b", "weights": "lab/tuned"}, "give --model lab/tuned"),
        ({"model": "gpt-j-6b", "prompts": "p.txt"}, "--prompts needs a tokenizer"),
        ({"prompts": "p.txt"}, "llama has no tokenizer files"),
        ({"model": "t5", "prompts": "none.txt"}, "there is no such file"),
        ({"batch": "max"}, "Sweep the batch instead"),
        ({"sequence_length": "64"}, "Use --prompt-tokens"),
        ({"inputs": "p.txt"}, "with --prompts FILE"),
        ({"dataset": "cifar10"}, "with --prompts FILE"),
        ({"task": "inference", "beams": "4"}, "add --task generation"),
        ({"task": "inference", "precision": "int4"}, "Use int8, or --task generation."),
        ({"frameworks": "onnxruntime@1.20.0"}, "Write onnxruntime-genai@VERSION"),
        ({"python": "openvino=/bin/python"}, "--python openvino-genai=INTERPRETER"),
        (dict.fromkeys(("batch", "new_tokens"), tuple(range(2, 200))), "holds at most 10,000"),
    ],
)
def test_bad_input_is_refused_with_the_way_out(flags, words):
    with pytest.raises(UsageError, match=re.escape(words)):
        asked(**flags)


@given(st.integers(1, 2500), st.integers(2, 2500))
def test_exactly_what_fits_the_context_is_taken_and_the_advice_works(prompt, new):
    def refusal(prompt, new):
        options = Options(task="generation", prompt_tokens=[prompt], new_tokens=[new])
        try:
            return TASK.check_options(options, [CATALOG.models["gpt-j-6b"]])
        except UsageError as error:
            return str(error)

    said = refusal(prompt, new)
    assert (said is None) == (prompt + new <= 2048)
    if advised := re.search(r"Give --prompt-tokens (\d+)", said or ""):
        assert refusal(int(advised[1]), new) is None
    if advised := re.search(r"Lower it to (\d+)", said or ""):
        assert refusal(prompt, int(advised[1])) is None


def test_a_7b_model_fits_24_gib_in_16_bits_with_one_worker_at_a_time():
    model, case = CATALOG.models["llama2-7b"], case_of("llama2-7b", precision="bf16")
    assert costs.too_large(model, case, MACHINE) is None
    assert cells.schedule(Options(), case, 2, CATALOG, MACHINE) == "sequential"
    refusal = costs.too_large(model, case.but(precision="fp32"), MACHINE)
    assert "needs 27.1 GB for its weights and key-value cache" in refusal
    assert refusal.endswith("it would fit with --precision bf16 or --layers 16")
    assert costs.too_large(model, case.but(instances=2), MACHINE)


def test_a_model_that_would_leave_no_memory_for_its_engine_is_refused():
    case = case_of("gpt-j-6b")
    reason = costs.too_large(CATALOG.models["gpt-j-6b"], case, host(memory_bytes=25_250_000_000))
    assert "it would fit with --precision bf16" in reason


def test_a_contender_keeps_a_name_that_was_free_in_the_first_release(tmp_path):
    files = {"requirements.txt": "", "adapter.py": ""}
    for name in ("llamacpp", "llama-cpp", "openvino-genai"):
        tree(tmp_path / name, files | {"manifest.yaml": f"name: {name}\nmodels: [resnet50]"})
        wanted = request.read({"contender_dir": name, "frameworks": name, "device": "cpu"})
        assert wanted.catalog.framework(name).folder.path.name == name
        assert reasons(wanted) == {name: None}


def test_the_cache_counts_every_beam_of_every_prompt():
    sizes = {"prompt_tokens": 1024, "new_tokens": 128, "beams": 4, "batch": 6}
    model, case = CATALOG.models["llama2-7b"], case_of("llama2-7b", precision="int8", **sizes)
    cache = 6 * 4 * (1024 + 128) * 32 * 2 * 4096 * 2
    assert costs.demand(model, case).least_bytes == model.cost.parameters + cache


@given(
    st.sampled_from(["gpt-j-6b", "llama2-7b", "biogpt-large", "mlperf-transformer"]),
    st.sampled_from(["fp32", "bf16", "int8", "int4"]),
    st.fixed_dictionaries(
        {"batch": st.integers(1, 64), "beams": st.integers(1, 8), "new_tokens": st.integers(2, 300)}
    ),
    st.integers(2, 64),
)
def test_each_way_out_of_too_little_memory_works(name, precision, flags, gigabytes):
    model, machine = CATALOG.models[name], host(memory_bytes=gigabytes << 30)
    flags = flags | {"precision": precision}
    case = case_of(name, **flags)
    for flag, value in re.findall(
        r"--([a-z-]+) (\w+)", costs.too_large(model, case, machine) or ""
    ):
        advised = case_of(name, **flags | {flag.replace("-", "_"): value})
        assert costs.too_large(model, advised, machine) is None
    rows = costs.reference_rows(model, case)
    assert (rows[0], rows[-1]) == (0, case.batch - 1)
    assert len(rows) == min(case.batch, 8) or model.cost.parameters > 300e6


def disk_refusals(wanted, monkeypatch, free):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free))
    room = DiskRoom(SimpleNamespace(request=wanted, workshop=SimpleNamespace(cache=Cache())))
    return [room.reserve(cell) for cell in plan_of(wanted).cells]


def test_a_sweep_shares_its_files_and_cached_ones_need_no_room(monkeypatch):
    wanted = asked("llama2-7b", frameworks="llamacpp,pytorch", precision="bf16,int4", batch="1,2")
    # The checkpoint takes 13.5 GB, and llama.cpp's in bf16 13.5, and each conversion to int4 3.4.
    refusals = disk_refusals(wanted, monkeypatch, 21e9)
    assert [bool(refusal) for refusal in refusals] == [True, False] * 4
    # To quantise, llama.cpp first writes the whole model in 16 bits.
    assert "needs 16.8 GB for its conversion for llama.cpp" in refusals[4]
    assert "13.5 GB for its checkpoint and 13.5 GB for its conversion for llama.cpp" in refusals[0]
    assert "has 7.5 GB free after the other cells' files; make room" in refusals[2]

    checkpoints.seeded_folder(CATALOG.models["llama2-7b"], 0, None).mkdir(parents=True)
    prefix = conversions.checkpoint_prefix("llamacpp", plan_of(wanted).heats[0].case)
    Cache().folder("converted", f"{prefix}0123")
    assert not any(disk_refusals(wanted, monkeypatch, 17e9))


@pytest.fixture
def fetched(monkeypatch):
    """The names of the files that a hub with an open and a gated model has served."""
    files = {"config.json": json.dumps(LLAMA).encode(), "model.safetensors": bytes(2_000_000)}
    names = []
    with hub.serving(
        dict.fromkeys(("lab/open", "lab/gated"), files), ["lab/gated"], None, names
    ) as at:
        monkeypatch.setenv("HF_ENDPOINT", at)
        yield names


def test_a_download_needs_room_unless_the_hubs_cache_has_it(fetched, monkeypatch):
    wanted = asked("lab/open", frameworks="pytorch")
    model = wanted.catalog.models["lab/open"]
    assert "needs 2 MB for its checkpoint" in disk_refusals(wanted, monkeypatch, 1e6)[0]
    with pytest.raises(UsageError, match="set HF_HOME to a folder on a larger disk"):
        source_of(model).fetch(model, wanted.options, Progress())
    assert "model.safetensors" not in fetched

    Repository("lab/open", Network.of(wanted.options), "").files(hub.COMMIT, ["model.safetensors"])
    assert disk_refusals(wanted, monkeypatch, 1e6) == [None]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--model", "lab/gated"), "is a gated model. Accept its terms"),
        (("--model", "lab/open", "--batch", "1000000", "--beams", "64"), "key-value cache"),
    ],
)
def test_a_run_is_refused_before_its_weights_are_fetched(fetched, cli, flags, words):
    done = cli("run", "--task", "generation", "--runtime", "local", "--device", "cpu", *flags)
    assert done.code == 2
    assert words in done.err
    assert "model.safetensors" not in fetched


def test_a_suites_prompts_lie_beside_it_and_reach_the_fixture_maker(tmp_path):
    suite = "task: generation\nmodel: ../t5\nprompts: mine.jsonl\nnew-tokens: [4, 8]\n"
    tree(tmp_path / "suites", {"s.yaml": suite, "mine.jsonl": '"Two\\nlines"\n'})
    options = request.read({}, "suites/s.yaml").options
    TASK.stage_inputs(options, tmp_path)
    assert json.loads((tmp_path / "prompts.json").read_bytes()) == {"texts": ["Two\nlines"]}
    before = TASK.inputs_digest(options)
    tree(tmp_path / "suites", {"mine.jsonl": '"Other"\n'})
    assert TASK.inputs_digest(options) not in (before, None)
    assert TASK.inputs_digest(Options()) is None
