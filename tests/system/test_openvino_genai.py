"""OpenVINO GenAI's converter and pipeline, held against transformers on tiny seeded models."""

from functools import partial

import pytest

from tests import generation_models
from tests.generation_engines import NEW_TOKENS
from tests.helpers import SHORTEST, cli_for_a_module, interpreter

pytestmark = pytest.mark.frameworks

trial = partial(generation_models.trial, "openvino_genai")
EXACT = {
    **{path: trial("llama", path) for path in ("stock", "reserved", "stateful")},
    **{f"{path}-beams": trial("llama", path, beams=4) for path in ("reserved", "stateful")},
    **{name: trial(name, "reserved") for name in ("gpt2", "gptj", "biogpt")},
}
NARROW = {name: trial("llama", "reserved-fp32", name) for name in ("int8", "int4")}


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    return cli_for_a_module(tmp_path_factory.mktemp("run"))


@pytest.fixture(scope="module")
def benchmark(command):
    return command(
        *("run", "--task", "generation", "--model", generation_models.tiny_model("llama")),
        *("--frameworks", "openvino:reserved", "--runtime", "local", "--device", "cpu"),
        *("--prompt-tokens", 8, "--new-tokens", 6, "--threads", 1, "--ceiling", "off", *SHORTEST),
    )


@pytest.fixture(scope="module")
def seen(benchmark, command, tmp_path_factory):
    scratch, trials = tmp_path_factory.mktemp("trials"), EXACT | NARROW
    converter = generation_models.converter_python("optimum")
    generation_models.run_trials(converter, "openvino-converter", scratch, trials)
    python = interpreter(command, "openvino_genai")
    return generation_models.run_trials(python, "openvino", scratch, trials)


def test_it_stands_in_for_openvino_and_passes_the_output_check(benchmark):
    (cell,) = benchmark.ok().cells
    assert cell["status"] == "ok"
    assert cell["output_error"] < 1e-5


@pytest.mark.parametrize("name", EXACT)
def test_at_fp32_it_has_the_tokens_and_logits_of_transformers(seen, name):
    result = seen[name]
    assert result["same_tokens"]
    assert result["error"] < 1e-5
    assert (result["precision"], result["generation"]["cache_precision"]) == ("fp32", "fp32")
    assert (result["device"], result["threads"], result["warnings"]) == ("cpu", 1, [])
    assert (len(result["token_s"]), result["token_s"]) == (NEW_TOKENS, sorted({*result["token_s"]}))
    if EXACT[name]["beams"] > 1:
        assert result["score_error"] < 1e-4


@pytest.mark.parametrize("path", ["stock", "reserved"])
def test_the_pipeline_says_that_its_prefix_cache_is_off(seen, path):
    assert seen[path]["logged"]["enable_prefix_caching"] == "false"


@pytest.mark.parametrize(("name", "most_bits", "most_error"), [("int8", 10, 0.1), ("int4", 8, 0.6)])
def test_quantised_weights_are_read_back(seen, name, most_bits, most_error):
    result, held = seen[name], seen[name]["generation"]
    assert (result["precision"], held["cache_precision"]) == (name, "fp16")
    assert held["weight_format"].startswith(f"{name.upper()}_ASYM")
    assert int(name[-1]) < held["bits_per_weight"] < most_bits
    assert 1e-3 < result["error"] < most_error
