import pytest

from orchestrator.domain.errors import UsageError
from orchestrator.inputs import contender_folders
from tests.helpers import tree

LEAST = "name: mine\nmodels: [resnet50]\n"


def read(folder, manifest=LEAST, requirements="jax\n"):
    tree(folder, {"manifest.yaml": manifest, "requirements.txt": requirements, "adapter.py": ""})
    return contender_folders.read(str(folder), ["resnet50"], ["pytorch"])


def test_a_manifest_needs_only_a_name_and_a_model(tmp_path):
    framework = read(
        tmp_path, requirements="# Mine\r\njax==1.0 \\\r\n  --hash=sha256:00  # why\r\n"
    )
    assert (framework.title, framework.candidates) == ("mine", {"cpu": ["stock"]})
    assert framework.flavours["cpu"].requirements == ["numpy", "jax==1.0"]


def test_versions_stay_text_and_settings_keep_their_types(tmp_path):
    paths = "paths:\n  a:\n  b: {settings: &s {n: 1, on: true}, env: {N: 1}}\n"
    framework = read(tmp_path, f"{LEAST}version: 3.10\n{paths}  c: {{settings: {{<<: *s, n: 2}}}}")
    assert (framework.version, framework.paths["b"].env) == ("3.10", {"N": "1"})
    assert [path.settings for path in framework.paths.values()] == [
        {},
        {"n": 1, "on": True},
        {"n": 2, "on": True},
    ]


def test_a_contender_may_say_what_it_cannot_generate(tmp_path):
    limited = read(
        tmp_path, LEAST + "generation: {architectures: [llama], beams: false}"
    ).generation
    assert (limited.architectures, limited.beams) == (["llama"], False)
    assert read(tmp_path).generation.encoder_decoder


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ("", "manifest.yaml is no manifest"),
        ("name: [", "manifest.yaml, line 1: not valid YAML"),
        ("models: [resnet50]", "name: field required"),
        (LEAST + "name: again", "line 3: a key is given twice"),
        (LEAST + "paths:\n  a:\n    setings: {}", "line 5: paths.a.setings: .*mean 'settings'"),
        (LEAST + "generation: {beems: false}", "line 3: generation.beems: .*mean 'beams'"),
        (LEAST + "precisions: {cpu: [pf32]}", "Did you mean 'fp32'"),
        (LEAST + "precisions: {tpu: [fp32]}", "line 3: precisions.tpu"),
        (LEAST + "candidates: {cpu: [fast]}", "unknown path 'fast'"),
        (LEAST + "paths: {best: }", "another name"),
        (LEAST + "env: &e {a: *e}", "holds itself"),
        ("name: ../up\nmodels: [resnet50]", "line 1: name"),
        ("name: pytorch\nreads: [onnx]", "the name pytorch is taken"),
        ("name: mine", "it runs no model"),
    ],
)
def test_a_broken_manifest_is_refused_by_file_and_line(tmp_path, manifest, message):
    with pytest.raises(UsageError, match=message) as caught:
        read(tmp_path, manifest)
    assert str(tmp_path / "manifest.yaml") in str(caught.value)


@pytest.mark.parametrize("line", ["-r other.txt", "./local", "x @ https://u:pw@host.test/x.whl"])
def test_only_an_indexs_packages_are_taken(tmp_path, line):
    with pytest.raises(UsageError, match=r"requirements\.txt, line 2: only packages"):
        read(tmp_path, requirements=f"jax\n{line}")
