"""Reading the file of --prompts."""

import json
import re
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.domain import limits
from orchestrator.domain.errors import UsageError
from orchestrator.inputs import prompts
from orchestrator.store import hostpaths

TEXTS = ("Why is the sky blue?", '"Café",\tshe said', "Why is the sky blue?")


def read(folder, name, content):
    (folder / name).write_bytes(content)
    return prompts.read(str(folder / name))


@pytest.mark.parametrize(
    ("before", "between", "after"),
    [("", "\n", ""), ("\ufeff", "\r\n", "\r\n\x1a"), ("\n ", " \n\n", "\n"), ("", "\r", "\r")],
)
def test_a_text_file_gives_the_same_prompts_however_it_was_saved(tmp_path, before, between, after):
    assert read(tmp_path, "p.txt", (before + between.join(TEXTS) + after).encode()).texts == TEXTS


@given(st.lists(st.text().filter(str.strip), min_size=1), st.booleans(), st.sampled_from([0, 1, 2]))
def test_json_lines_keep_every_character(texts, is_ascii, form):
    values = ([text, {"prompt": text, "id": 1}, {"text": text}][form] for text in texts)
    content = "\n".join(json.dumps(value, ensure_ascii=is_ascii) for value in values)
    with tempfile.TemporaryDirectory() as folder:
        assert read(Path(folder), "p.JSONL", content.encode()).texts == tuple(texts)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("p.txt", b" \n\n", "it holds no prompts"),
        ("p.txt", "Hello\nCafé".encode("cp1252"), "line 2 is not UTF-8"),
        ("p.txt", "Hello".encode("utf-16-le"), "Save the file as UTF-8"),
        ("p.csv", b"id,prompt\n1,Hello\n", "no prompts from a .csv file"),
        ("p.jsonl", b'"Hello"\n\nHello\n', "line 3 is not JSON"),
        ("p.jsonl", b"[" * 100_000, "line 1 is not JSON"),
        ("p.jsonl", b'{"question": "Why?"}', "line 1 holds no prompt"),
        ("p.jsonl", b'"\\ud83d"', "half of a surrogate pair"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(tmp_path, name, content, words):
    with pytest.raises(UsageError, match=f"^--prompts: cannot use .*{re.escape(words)}"):
        read(tmp_path, name, content)


def test_a_file_past_the_limit_and_a_folder_are_refused(tmp_path):
    with (tmp_path / "p.txt").open("wb") as file:
        file.truncate(limits.SENTENCES_BYTES + 1)
    with pytest.raises(UsageError, match="larger than 20 MB"):
        prompts.read(str(tmp_path / "p.txt"))
    with pytest.raises(UsageError, match="it is not a file"):
        prompts.read(str(tmp_path))


def test_under_compose_the_file_is_found_below_the_hosts_root(tmp_path, monkeypatch):
    monkeypatch.setenv(hostpaths.ROOT_VARIABLE, str(tmp_path))
    (tmp_path / "p.txt").write_text("Hello")
    assert prompts.read("/p.txt").texts == ("Hello",)


def test_unseen_differences_are_removed_from_a_text_file_and_kept_in_json(tmp_path):
    pasted = "Un\N{NO-BREAK SPACE}cafe\N{COMBINING ACUTE ACCENT}"
    assert read(tmp_path, "p.txt", pasted.encode()).texts == ("Un café",)
    assert read(tmp_path, "p.jsonl", json.dumps(pasted).encode()).texts == (pasted,)
