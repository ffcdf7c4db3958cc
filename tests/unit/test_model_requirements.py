"""Reading a model's requirements, and finding what a layer must install."""

import pytest

from orchestrator.app.configure import request
from orchestrator.domain.errors import UsageError
from orchestrator.inputs import model_requirements
from orchestrator.runtimes import layers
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
    tree(tmp_path, {"requirements.txt": "\n".join(lines)})
    requirements, notes = read(tmp_path)
    assert requirements == ["einops"]
    assert [note.split()[2] for note in notes] == ["1", "2", "3", "5", "6", "7"]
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
    tree(tmp_path, {"requirements.txt": "six\npip install timm"})
    with pytest.raises(UsageError, match=message):
        read(tmp_path, **flag)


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
