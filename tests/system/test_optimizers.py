"""Each optimiser makes the same update in every framework."""

import json
import subprocess

import pytest

from tests.helpers import ROOT, SHORTEST, interpreter, replace_in

pytestmark = pytest.mark.frameworks
CASE = ("--task", "training", "--model", "distilbert", "--sequence-length", "16", "--batch", "3")


@pytest.mark.parametrize("framework", ["pytorch", "tensorflow"])
def test_each_optimizer_follows_its_own_formula_and_no_other(local, framework):
    command = [interpreter(local, framework), "-m", "tests.optimizer_steps", framework]
    errors = json.loads(subprocess.check_output(command, cwd=ROOT))
    assert len(errors) == 5
    for name, against in errors.items():
        assert against.pop(name) < 1e-4
        assert min(against.values()) > 0.05


def test_a_chosen_optimizer_is_checked_in_both_frameworks(local, data):
    replace_in(data / "workloads/pytorch/optimizers.py", 'chosen.name == "lamb"', "False")
    flags = ("--frameworks", "pytorch:eager,tensorflow:eager", "--optimizer", "lamb")
    done = local("run", *CASE, *flags, *SHORTEST)
    assert done.statuses == ["wrong_output", "ok"]
    assert "optimizer lamb" in done.sentences
