"""Which files and packages a folder in the hub's layout brings, and which data it takes."""

import json

import pytest
from PIL import Image

from orchestrator.app.configure import request
from orchestrator.app.export.files import copy_preprocessing
from orchestrator.domain.errors import UsageError
from orchestrator.sources.hub_model.source import REQUIREMENTS
from tests.helpers import tree

TEXT = {"config.json": '{"vocab_size": 9}', "model.safetensors": "", "vocab.txt": ""}
SENTENCES = TEXT | {"modules.json": '[{"path": ""}]'}
IMAGES_AND_TEXT = TEXT | {"config.json": '{"vocab_size": 9, "image_size": 32}'}
PINS = {line.partition("==")[0]: line for line in REQUIREMENTS}


def found(folder, **flags):
    asked = request.read({"model": str(folder), **flags})
    return asked.catalog.model(asked.options.model[0]), asked.options


@pytest.mark.parametrize("trusted", [False, True])
def test_an_export_takes_only_the_tokenisers_own_files(tmp_path, trusted):
    auto_map = {"AutoTokenizer": ["splitter.Splitter", None], "AutoModel": "net.Net"}
    settings = {
        "tokenizer_config.json": json.dumps({"auto_map": auto_map}),
        "added_tokens.json": "",
    }
    code = {"splitter.py": "from .rules import A", "rules.py": "from . import splitter, signs"}
    code["signs.py"] = ""
    others = dict.fromkeys(["train.py", "net.py", "api_tokens.json", "vocab_layer.py"], "")
    folder = tree(tmp_path / "bert", TEXT | settings | code | others)
    model, _ = found(folder, trust_remote_code=trusted)
    copy_preprocessing(model, tmp_path / "out")
    expected = {"config.json", "vocab.txt", *settings, *(code if trusted else ())}
    assert {path.name for path in (tmp_path / "out").iterdir()} == expected
    assert "api_tokens.json" not in model.data_files
    assert ("vocab_layer.py" in model.data_files) == trusted


@pytest.mark.parametrize(
    ("files", "line", "others"),
    [
        (TEXT, "einops", REQUIREMENTS),
        (TEXT, "transformers==4.46.3", [PINS["sentencepiece"]]),
        (TEXT, "timm==1.0.9", [PINS["sentencepiece"], PINS["transformers"]]),
        (SENTENCES, "transformers==4.46.3", [PINS["sentencepiece"], "sentence-transformers"]),
        (SENTENCES, "sentence_transformers==3.3", [PINS["sentencepiece"], "transformers"]),
        (IMAGES_AND_TEXT, "transformers<5", [PINS["sentencepiece"], PINS["timm"], "torchvision"]),
    ],
)
def test_a_library_of_the_users_choice_comes_with_what_is_needed(tmp_path, files, line, others):
    model, _ = found(tree(tmp_path / "net", files), requirements=line)
    assert model.requirements == sorted([line, *others])


def test_images_are_refused_for_a_model_that_takes_only_text(tmp_path):
    (photos := tmp_path / "photos").mkdir()
    Image.new("RGB", (8, 8)).save(photos / "1.png")
    found(tree(tmp_path / "both", IMAGES_AND_TEXT), inputs=str(photos))
    with pytest.raises(UsageError, match="holds images, and net takes text"):
        found(tree(tmp_path / "net", TEXT), inputs=str(photos))
