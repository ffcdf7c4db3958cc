"""--inputs through the command, with real tokenisers and processors."""

import json
import wave
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image
from safetensors.numpy import load_file

from tests import onnx_models
from tests.helpers import SHORTEST
from tests.onnx_models import FLOAT, INT64, node

pytestmark = pytest.mark.frameworks
IN_ONE_ENGINE = ("--frameworks", "onnxruntime:stock", "--ceiling", "off", *SHORTEST)
WORDS = ["[UNK]", "[PAD]", "the", "cat", "sat", "ran", "down"]
TOKENIZER = {
    "version": "1.0",
    "added_tokens": [],
    "pre_tokenizer": {"type": "WhitespaceSplit"},
    "model": {
        "type": "WordLevel",
        "unk_token": "[UNK]",
        "vocab": {word: number for number, word in enumerate(WORDS)},
    },
}


def stored(cli, done):
    """The result's fixture, and the rows of its inputs a and b by name."""
    (fixture,) = done.manifest["fixtures"].values()
    (folder,) = Path(cli.env["FAIRLAP_CACHE_DIR"]).glob(f"*/fixtures/{fixture['id']}/shared")
    a, b = (load_file(folder / f"inputs-{which}.safetensors") for which in "ab")
    return fixture, {name: np.concatenate([a[name], b[name]]) for name in a}


def squaring(path, name, shape):
    nodes = [node("Mul", [name, name], ["y"])]
    onnx.save(onnx_models.model(nodes, {name: (FLOAT, shape)}, ["y"]), path)


def test_sentences_go_through_the_tokeniser_above_an_onnx_file(local):
    (local.cwd / "onnx").mkdir()
    nodes = [
        node("Gather", ["table", "input_ids"], ["words"]),
        node("Gather", ["table", "attention_mask"], ["marks"]),
        node("Add", ["words", "marks"], ["states"]),
    ]
    inputs = dict.fromkeys(("input_ids", "attention_mask"), (INT64, ["batch", "tokens"]))
    made = onnx_models.model(nodes, inputs, ["states"], {"table": (len(WORDS), 8)})
    onnx.save(made, local.cwd / "onnx/model.onnx")
    (local.cwd / "tokenizer.json").write_text(json.dumps(TOKENIZER))
    (local.cwd / "tokenizer_config.json").write_text('{"pad_token": "[PAD]"}')
    (local.cwd / "my text.txt").write_text("the cat\n\nthe dog sat down\n")
    flags = ("--model", "onnx/model.onnx", "--inputs", "my text.txt", "--sequence-length", "3")
    done = local("run", *flags, *IN_ONE_ENGINE).ok()
    fixture, rows = stored(local, done)
    assert done.statuses == ["ok"]
    assert sorted(np.hstack([rows["input_ids"], rows["attention_mask"]]).tolist()) == [
        [2, 0, 4, 1, 1, 1],
        [2, 3, 1, 1, 1, 0],
    ]
    assert "3 tokens are cut short: 1 of 2 (line 3)" in done.sentences
    assert fixture["dataset"] == str(local.cwd / "my text.txt")
    (local.cwd / "my text.txt").write_text("the cat ran\nthe cat\n")
    changed, _ = stored(local, again := local("run", "--from", "latest").ok())
    assert changed["id"] != fixture["id"]
    assert changed["data_sha256"] != fixture["data_sha256"]
    assert "cut short" not in again.sentences


def test_arrays_fix_an_axis_and_one_of_the_wrong_shape_is_one_error(local):
    onnx_models.two_by_two(local.cwd / "m.onnx")
    tokens, random = np.arange(28).reshape(4, 7), np.random.default_rng(0)
    np.savez(local.cwd / "x.npz", tokens=tokens, features=random.normal(size=(4, 7, 64)))
    flags = ("--model", "m.onnx", "--inputs", "x.npz", "--batch", "2", *IN_ONE_ENGINE)
    done = local("run", *flags).ok()
    assert done.statuses == ["ok"]
    assert sorted(stored(local, done)[1]["tokens"].tolist()) == tokens.tolist()
    refused = local("run", *flags, "--axes", "length=5")
    assert refused.code == 2
    assert "has shape [2, 5], and the array tokens of --inputs has shape [4, 7]" in refused.err


def test_images_go_through_the_processor_beside_an_onnx_file(local):
    squaring(local.cwd / "m.onnx", "pixel_values", ["batch", 3, 8, 8])
    processor = {"image_processor_type": "ViTImageProcessor", "size": {"height": 8, "width": 8}}
    processor |= {"image_mean": [0, 0, 1], "image_std": [1, 0.5, 1]}
    (local.cwd / "preprocessor_config.json").write_text(json.dumps(processor))
    (local.cwd / "photos").mkdir()
    for grey in (51, 255):
        Image.new("L", (30, 20), grey).save(local.cwd / f"photos/{grey}.png")
    (local.cwd / "photos/notes.txt").touch()
    # These two are added for audio. Naming them here lets both tests share one environment.
    flags = ("--model", "m.onnx", "--inputs", "photos", "--requirements", "soundfile,soxr")
    done = local("run", *flags, *IN_ONE_ENGINE).ok()
    pixels = sorted(stored(local, done)[1]["pixel_values"][:, :, 0, 0].tolist())
    np.testing.assert_allclose(pixels, [[0.2, 0.4, -0.8], [1, 2, 0]], atol=1e-6)
    assert "1 entry is left out: notes.txt (no image file)" in done.err


def test_audio_is_mixed_down_and_resampled_and_its_names_are_anonymized(local):
    squaring(local.cwd / "m.onnx", "input_values", ["batch", 16000])
    processor = {"feature_extractor_type": "Wav2Vec2FeatureExtractor", "do_normalize": False}
    (local.cwd / "preprocessor_config.json").write_text(json.dumps(processor))
    (local.cwd / "calls").mkdir()
    for name, hertz, rate, channels, seconds in [
        ("call with Ada", 440, 44100, 2, 2),
        ("short", 1000, 8000, 1, 1),
    ]:
        tone = 16384 * np.sin(2 * np.pi * hertz * np.arange(rate * seconds) / rate)
        with wave.open(str(local.cwd / f"calls/{name}.wav"), "wb") as file:
            file.setparams((channels, 2, rate, 0, "NONE", ""))
            file.writeframes(tone.repeat(channels).astype("<i2").tobytes())
    flags = ("--model", "m.onnx", "--inputs", "calls", "--requirements", "pillow")
    done = local("run", *flags, *IN_ONE_ENGINE).ok()
    spectra = abs(np.fft.rfft(stored(local, done)[1]["input_values"])) / 8000
    assert sorted(spectra.argmax(1)) == [440, 1000]
    assert spectra.max(1) == pytest.approx([0.5, 0.5], abs=0.01)
    assert "1 s are cut short: 1 of 2" in done.sentences
    assert "call with Ada.wav" in done.sentences
    anonymous = local("report", "latest", "--anonymize").ok().sentences
    assert "1 s are cut short: 1 of 2" in anonymous
    assert "Ada" not in anonymous
