"""Programs, scripts and suites that were written for the release e15074e still work.

tests/public_interface.py made the record that these tests read.
"""

import ast
import importlib
import inspect
import json
import sys
from dataclasses import dataclass
from inspect import Parameter

import pytest
import typer

from orchestrator.cli.commands import app
from orchestrator.domain.options import field_name
from tests import public_interface
from tests.helpers import RELEASED, ROOT

INTERFACE = json.loads((RELEASED / "interface.json").read_text())
# Typer calls these, and the test of the commands covers their arguments.
COMMAND_FUNCTIONS = {command["function"] for command in INTERFACE["commands"].values()}
POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)


def signature_problem(function, released):
    """Says why a call that fitted the released parameters would fail today, if one would."""
    if not callable(function):
        return "is no longer a function"
    signature = inspect.signature(function)
    problem = f"took ({', '.join(released)}) and now takes ({', '.join(signature.parameters)})"
    first_star = next((i for i, name in enumerate(released) if "*" in name), len(released))
    positional = [name.rstrip("=") for name in released[:first_star]]
    today = [name for name, spec in signature.parameters.items() if spec.kind in POSITIONAL]
    if today[: len(positional)] != positional:
        return problem

    every_keyword = {name.rstrip("="): None for name in released if "*" not in name}
    required = {name: None for name in every_keyword if name in released}
    try:
        signature.bind(**required)
        signature.bind(**every_keyword)
        if any(name.startswith("**") for name in released):
            signature.bind(**required, any_other_keyword=None)
        if any(name[0] == "*" and name[1:].isidentifier() for name in released):
            signature.bind_partial(*positional, *range(20))
    except TypeError as error:
        return f"{problem}: {error}"
    return None


def attributes_of(cls):
    """The class's own attributes, its declared fields, and those that its methods set."""
    names = {*dir(cls), *getattr(cls, "__members__", ())}
    for base in cls.__mro__:
        names.update(inspect.get_annotations(base))
        if base.__module__.startswith(("orchestrator", "workloads")):
            for node in ast.parse(inspect.getsource(sys.modules[base.__module__])).body:
                if isinstance(node, ast.ClassDef) and node.name == base.__name__:
                    names |= public_interface.instance_attributes(node)
    return names


def class_problems(cls, released):
    if not inspect.isclass(cls):
        yield " is no longer a class"
        return
    for name in sorted(set(released["attributes"]) - attributes_of(cls)):
        yield f".{name} is missing"
    for name, parameters in released["methods"].items():
        method = inspect.getattr_static(cls, name, None)
        if method is None:
            yield f".{name} is missing"
        elif problem := signature_problem(getattr(method, "__func__", method), parameters):
            yield f".{name} {problem}"


def module_problems(module, released_names):
    for name, released in released_names.items():
        full_name = f"{module.__name__}.{name}"
        if not hasattr(module, name):
            yield f"{full_name} is missing"
        elif isinstance(released, dict):
            for problem in class_problems(getattr(module, name), released):
                yield full_name + problem
        elif released is None or full_name in COMMAND_FUNCTIONS:
            continue
        elif problem := signature_problem(getattr(module, name), released):
            yield f"{full_name} {problem}"


@pytest.mark.parametrize("name", INTERFACE["modules"])
def test_each_public_name_imports_from_its_module_and_takes_the_same_arguments(name):
    problems = list(module_problems(importlib.import_module(name), INTERFACE["modules"][name]))
    assert not problems, "\n".join(problems)


@pytest.mark.parametrize(
    ("today", "is_broken"),
    [
        (lambda a, b=1, *, c=1: None, False),
        (lambda a, b=1, c=1, added=1: None, False),
        (lambda a, renamed=1, *, c=1: None, True),
        (lambda a, added=1, b=1, *, c=1: None, True),
        (lambda a, b, *, c=1: None, True),
        (lambda a, b=1: None, True),
        (lambda a, b=1, *, c=1, added: None, True),
    ],
)
def test_a_changed_signature_is_told_from_an_extended_one(today, is_broken):
    assert bool(signature_problem(today, ["a", "b=", "*", "c="])) == is_broken


def test_a_lost_field_and_a_lost_method_are_found():
    @dataclass
    class Today:
        kept: int

    released = {"attributes": ["kept", "lost"], "methods": {"gone": ["self"]}}
    assert list(class_problems(Today, released)) == [".lost is missing", ".gone is missing"]


@pytest.mark.parametrize("name", INTERFACE["commands"])
def test_each_command_has_its_arguments_and_flags(name):
    released = INTERFACE["commands"][name]
    parameters = typer.main.get_command(app).commands[name].params
    arguments = [spec.name for spec in parameters if spec.param_type_name == "argument"]
    flags = {flag for spec in parameters for flag in (*spec.opts, *spec.secondary_opts)}
    assert arguments == released["arguments"]
    assert set(released["flags"]) - flags == set()


def test_each_suite_key_names_its_option():
    keys = {field.partition(".")[0] for field in INTERFACE["schemas"]["suite"]} - {"$schema"}
    aliases = {"engines": "frameworks", "axis": "axes"}
    for key in keys:
        assert field_name(key) == aliases.get(key, key.replace("-", "_"))


@pytest.mark.parametrize("name", INTERFACE["schemas"])
def test_each_schema_has_its_fields(name):
    today = public_interface.schemas(ROOT)[name]
    assert set(INTERFACE["schemas"][name]) - set(today) == set()


def test_the_jax_example_that_the_system_tests_run_is_the_released_one():
    """test_contenders.py and test_docker.py run it. A contender's author has files like these."""
    assert public_interface.example_hashes(ROOT) == INTERFACE["examples"]
