"""Reading a model's requirements, and finding what a layer must install."""

import pytest

from orchestrator.app.configure import request
from orchestrator.app.context.run_context import open_run_context
from orchestrator.domain.errors import UsageError
from orchestrator.domain.progress import Progress
from orchestrator.inputs import model_requirements
from orchestrator.runtimes import layers, locks
from tests import onnx_models
from tests.helpers import tree

CLEAN = "einops>=0.7\nPyYAML[fast]<7,>=6\ntorchvision==0.29.1\n"
PACKAGES = ["PyYAML[fast]<7,>=6", "einops>=0.7", "torchvision==0.29.1"]


def read(folder, **flags):
    (folder / "net.py").touch()
    asked = request.read({"model": f"{folder}/net.py:make", **flags})
    model = asked.catalog.models["net.py:make"]
    pytorch = asked.catalog.frameworks["pytorch"]
    return model.requirements, model_requirements.notes(model, asked.options, pytorch, ["2.14.1"])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        # PowerShell's `pip freeze > requirements.txt`.
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        b"# Mine\n\n einops >= 0.7  # why\nPyYAML[fast] >=6, \\\n  <7\ntorchvision==0.29.1+cu130",
        CLEAN.replace(
            "0.29.1", "0.29.1 \\\n    --hash=sha256:ab \\\n    --hash=sha256:cd"
        ).encode(),
        CLEAN.encode() + b"torch>=2\n",
    ],
)
def test_a_file_beside_the_model_is_read_however_it_was_saved(tmp_path, content):
    (tmp_path / "requirements.txt").write_bytes(content)
    assert read(tmp_path) == (PACKAGES, [])


def test_what_cannot_be_locked_is_left_out_and_named_without_its_password(tmp_path):
    lines = ["--extra-index-url https://me:secret@example.org", "-e .", "torch==2.1.0", "einops"]
    lines += ["mine @ git+https://me:secret@example.org/mine", "./wheels/mine.whl", "--pre"]
    lines += ["a @ file:sub", "b @ ${URL}", "-r https://me:secret@example.org/more.txt"]
    tree(tmp_path, {"requirements.txt": "\n".join(lines)})
    requirements, notes = read(tmp_path)
    assert requirements == ["einops"]
    assert [note.split()[2] for note in notes] == ["1", "2", "3", "5", "6", "7", "8", "9", "10"]
    assert "--index-url" in notes[0]
    assert "torch==2.1.0, and PyTorch 2.14.1 is used" in notes[2]
    assert "secret" not in "".join(notes)


def test_the_flag_adds_files_and_specifiers_to_the_models_own_file(tmp_path):
    files = {"requirements.txt": "unused", "net.requirements.txt": "einops"}
    tree(tmp_path, files | {"more/a.txt": "-r b.txt\nsix", "more/b.txt": "-r a.txt\ntqdm"})
    given = f"{tmp_path}/more/a.txt,numpy>=1,<3,scipy>=1,<3,timm[a,b]"
    added = ["numpy<3,>=1", "scipy<3,>=1", "six", "timm[a,b]", "tqdm"]
    assert read(tmp_path, requirements=given)[0] == ["einops", *added]
    assert read(tmp_path, requirements=f"none,{given}")[0] == added


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ({}, "line 2: 'pip install timm' is not a package specifier.*--requirements none"),
        ({"requirements": "git+https://example.org/x"}, "not a path or URL"),
        ({"requirements": "missing.txt"}, "cannot read the requirements file .*missing.txt"),
    ],
)
def test_a_bad_requirement_is_named(tmp_path, flag, message):
    tree(tmp_path, {"net.requirements.txt": "six\npip install timm"})
    with pytest.raises(UsageError, match=message):
        read(tmp_path, **flag)


@pytest.mark.parametrize(
    "url", ["a @ https://me:secret@example.org/a.whl", "https://me:secret@example.org/a.txt", "a@b"]
)
@pytest.mark.parametrize("flags", [{}, {"python": "pytorch=/opt/venv/bin/python"}])
def test_a_url_is_refused_for_any_model_without_its_password(url, flags):
    with pytest.raises(UsageError, match="not a path or URL") as refusal:
        request.read({"model": "resnet50", "requirements": url, **flags})
    assert "secret" not in str(refusal.value)


@pytest.fixture
def locked(tmp_path, monkeypatch):
    """Gives a model's requirements and what was said, with an index that lacks `absent`."""

    def resolve(_framework, wanted, lock, *_):
        if "absent" in wanted:
            raise locks.UnresolvableError("there is no absent")
        return lock

    def run(model, **flags):
        said, progress = [], Progress()
        progress.say = said.append
        asked = request.read({"model": f"{tmp_path}/{model}", "runtime": "local", **flags})
        with open_run_context(asked, progress):
            return asked.catalog.model(asked.options.model[0]).requirements, " ".join(said)

    monkeypatch.setenv("FAIRLAP_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(layers, "resolve", resolve)
    return run


@pytest.mark.parametrize(
    ("line", "cause"), [("numpy=1.26.4=py312_0", "not a package"), ("absent", "there is no absent")]
)
def test_a_plain_file_that_fails_stops_a_command_only_if_it_was_named(
    tmp_path, locked, line, cause
):
    file = tree(tmp_path, {"net.py": "", "requirements.txt": f"six\n{line}"}) / "requirements.txt"
    requirements, said = locked("net.py:make", requirements="einops")
    assert requirements == ["einops"]
    assert said.startswith(f"{file} is left out")
    assert cause in said
    assert "are installed" not in said
    with pytest.raises(UsageError, match=cause):
        locked("net.py:make", requirements=str(file))


def test_the_file_whose_packages_are_installed_is_named(tmp_path, locked):
    tree(tmp_path, {"net.py": "", "requirements.txt": "six"})
    said = f"The packages in {tmp_path}/requirements.txt are installed for net.py:make."
    assert locked("net.py:make") == (["six"], said)


def test_a_saved_file_takes_only_the_file_with_its_own_name(tmp_path, locked):
    (tmp_path / "net.h5").write_bytes(b"\x89HDF")
    tree(tmp_path, {"requirements.txt": "six"})
    assert locked("net.h5") == (["tf2onnx>=1.17"], "")
    tree(tmp_path, {"net.requirements.txt": "einops"})
    assert locked("net.h5")[0] == ["einops", "tf2onnx>=1.17"]


def test_a_hub_folders_file_needs_trust_or_its_name(tmp_path, locked):
    files = {"config.json": '{"vocab_size": 9}', "model.safetensors": "", "requirements.txt": "six"}
    file = tree(tmp_path / "bert", files) / "requirements.txt"
    requirements, said = locked("bert")
    assert "six" not in requirements
    assert said.startswith(f"{file} is left out")
    assert "six" in locked("bert", trust_remote_code=True)[0]
    assert "six" in locked("bert", requirements=str(file))[0]


def test_the_users_own_environment_and_an_onnx_file_ignore_the_file_beside(tmp_path):
    tree(tmp_path, {"requirements.txt": "einops"})
    assert read(tmp_path, python="pytorch=/opt/venv/bin/python") == ([], [])
    onnx_models.single(tmp_path / "one.onnx", "Relu")
    asked = request.read({"model": str(tmp_path / "one.onnx")})
    assert asked.catalog.models["one.onnx"].requirements == []


def test_a_layer_installs_only_what_its_framework_lacks():
    def lock(*pins):
        return "".join(f"{pin} \\\n    --hash=sha256:00\n" for pin in pins)

    on_linux = " ; sys_platform == 'linux'"
    base = lock("same==1", "moved==1", f"cuda==1{on_linux}", f"wider==1{on_linux}")
    added = ("moved==2", "new==1", "wider==1")
    in_other_words = "cuda==1 ; sys_platform != 'darwin' and sys_platform != 'win32'"
    assert layers.additions(lock(in_other_words, *added, "same==1"), base) == lock(*added)
