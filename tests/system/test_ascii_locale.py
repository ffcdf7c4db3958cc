"""Text is read, written and printed as UTF-8, whatever the locale."""

import json

import pytest

from tests.helpers import ROOT

# Python would otherwise put UTF-8 in the C locale's place.
ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
GPU = "Carte à mémoire™ 显卡"


def test_a_gpu_name_in_any_script_is_imported_and_shown(cli):
    text = (ROOT / "tests/runner.json").read_text(encoding="utf-8")
    (cli.cwd / "runner.json").write_text(text.replace("Stand-in Ada", GPU), encoding="utf-8")
    done = cli("import", "runner.json", env=ASCII).ok()
    assert GPU in done.out
    assert GPU in (done.folder / "summary.md").read_text(encoding="utf-8")
    reported = json.loads(cli("report", "latest", "--json", env=ASCII).ok().out)
    assert reported["host"]["gpus"][0]["name"] == GPU


@pytest.mark.long
def test_a_file_name_that_the_locale_cannot_spell_is_one_message(cold):
    (cold.cwd / "suite.yaml").write_text("results-dir: résultats", encoding="utf-8")
    refused = cold("run", "--suite", "suite.yaml", "--runtime", "local", env=ASCII)
    message = refused.err.splitlines()[-1]
    assert (refused.code, "résultats" in message, "PYTHONUTF8=1" in message) == (1, True, True)
