import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.app.configure import request
from orchestrator.cli.compose import arguments
from orchestrator.domain.errors import UsageError
from orchestrator.domain.options import Options, parse_value
from orchestrator.plan.cells import plan
from orchestrator.plan.contenders import contenders
from orchestrator.store import suites
from tests.unit.samples import CATALOG

typed = st.text("0123456789abcdfgpux,.:@=%- \u0663\n", max_size=12)


def suite(tmp_path, content):
    path = tmp_path / "s.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@given(st.sampled_from(sorted(Options.model_fields)), typed)
def test_any_text_is_a_valid_value_or_a_usage_error(name, text):
    try:
        value = parse_value(name, text)
    except UsageError:
        return
    assert getattr(Options(**{name: value}), name) == value


@given(st.lists(st.sampled_from(["tf", "all", "@", ":", "2.13", "stock", " ", "x"]), max_size=6))
def test_a_contenders_name_reads_back_as_itself(parts):
    try:
        parsed = contenders(["".join(parts)], CATALOG, True)
    except UsageError:
        return
    for contender in parsed:
        assert contenders([contender.name], CATALOG, contender.named) == [contender]


@pytest.mark.parametrize(
    "content",
    [
        "frameworks: [torch, TF]\nimage-size: 224\nprecision: both\n",
        "\ufeffEngines: torch, tf\r\nimage_size: 224x224\r\nprecision:\r\n- FP32\r\n- bfloat16\r\n",
        "frameworks: torch,tf,\n--image-size: '224'\nprecision: fp32,both\n".encode("utf-16"),
        "```yaml\nframeworks:\u00a0[\u201ctorch\u201d, tf]\nImage Size:\t224\nprecision: both\n```",
        "---\nframeworks: torch,tf\rimage-size: 224\rprecision: both\rweights: null\r---\r",
    ],
)
def test_a_suite_means_the_same_however_it_was_typed(tmp_path, content):
    assert suites.read(suite(tmp_path, content), "s") == {
        "frameworks": ["torch", "tf"],
        "image_size": [224],
        "precision": ["fp32", "bf16"],
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("runs: 2\nbacth: 8", "line 2: unknown key 'bacth'. Did you mean 'batch'"),
        ("batch: 8\nBatch: 9", "line 2: Batch: is given twice, first on line 1"),
        ("batch: 8\n---\nbatch: 9", "line 3: a second suite"),
        ("batch: 0", "line 1: batch: must be a whole number from 1"),
        ("batch: [8", "not valid YAML"),
        ("batch: &a [*a]", "nested too deeply"),
        ("batch:", "is empty"),
        ("- batch", "is no suite"),
        ("", "is no suite"),
        (b"batch: \xe9", "not text in UTF-8"),
    ],
)
def test_a_bad_suite_is_refused_with_its_line(tmp_path, content, message):
    with pytest.raises(UsageError, match=message):
        suites.read(suite(tmp_path, content), "s")


def test_flags_override_variables_which_override_the_suite(tmp_path, monkeypatch):
    path = suite(
        tmp_path, "batch: 8\nruns: 9\nseed: 4\nopennn: /a\nbuild-network: a\ndataset: cats"
    )
    monkeypatch.setenv("FAIRLAP_OPENNN", "/b")
    monkeypatch.setenv("FAIRLAP_BUILD_NETWORK", "b")
    options = request.read({"batch": "2", "opennn": "/c", "quick": True}, str(path)).options
    assert (options.batch, options.runs, options.seed) == ([2], 1, 4)
    assert (options.opennn, options.build_network) == ("/c", "b")
    assert options.dataset == str(tmp_path / "cats")


def test_a_built_in_suite_names_nobody():
    assert not any(contender.named for contender in request.read({}, "published").contenders)
    (named,) = request.read({"frameworks": "opennn"}, "published").contenders
    assert (named.named, named.path) == (True, "stock")


@pytest.mark.parametrize(
    ("given_", "variable", "expected"),
    [
        ([], "", ["run"]),
        ([], "--dataset 'my photos'", ["run", "--dataset", "my photos"]),
        ([], "run --quick", ["run", "--quick"]),
        (["doctor"], "--quick", ["doctor"]),
        (["orchestrate", "list"], "", ["list"]),
        (["--version"], "", ["--version"]),
    ],
)
def test_arguments_under_compose(given_, variable, expected):
    assert arguments(given_, variable) == expected


def test_a_version_keeps_its_last_zero(tmp_path, monkeypatch):
    monkeypatch.delenv("FAIRLAP_BASE_IMAGE", raising=False)
    path = suite(tmp_path, "frameworks: [torch@2.10]\nbase-image: {pytorch: 3.10}")
    asked = request.read({}, str(path))
    assert (asked.contenders[0].version, asked.options.base_image["pytorch"]) == ("2.10", "3.10")


@given(st.text("batch:-[]{}&*!|>'\"\\,#%? \n\t018Uu\u201c\u201d\0", max_size=30))
def test_any_text_is_a_suite_or_a_usage_error(tmp_path_factory, text):
    path = suite(tmp_path_factory.getbasetemp(), "batch" + text)
    try:
        values = suites.read(path, "s")
    except UsageError as error:
        values = {"dataset": str(error)}
        assert values["dataset"].startswith("s")
    assert Options(**values).model_dump_json()


@given(st.lists(st.integers(1, 99), min_size=1, max_size=4), st.integers(0, 9), st.data())
def test_the_plan_is_the_same_however_the_suite_is_spelt(tmp_path_factory, batches, seed, data):
    def spelt(*ways):
        return data.draw(st.sampled_from(ways))

    def listed(items):
        return spelt(", ".join(items), f"[{','.join(items)}]", "".join(f"\n- {i}" for i in items))

    names = [spelt("pytorch", "Torch", "PT"), spelt("tensorflow:stock", "TF:Stock")]
    lines = [
        f"{spelt('frameworks', 'Engines')}: {listed(names)}",
        f"{spelt('batch', 'BATCH', '--batch')}: {listed(list(map(str, batches)))}",
        f"seed: {seed} # a comment",
        f"device: {spelt('cpu', 'CPU')}",
    ]
    text = "\n".join(data.draw(st.permutations(lines))).replace("\n", spelt("\n", "\r\n"))
    path = suite(tmp_path_factory.getbasetemp(), text.encode(spelt("utf-8", "utf-8-sig", "utf-16")))
    flags = {"frameworks": "pytorch,tensorflow:stock", "batch": batches, "seed": seed}
    plans = [
        plan(asked.options, asked.contenders, 2, CATALOG)
        for asked in (request.read({}, str(path)), request.read(flags | {"device": "cpu"}))
    ]
    assert plans[0] == plans[1]
