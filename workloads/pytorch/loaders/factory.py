"""`--model FILE.py:FACTORY`: the user's function, which gives a module and example inputs."""

import importlib.util
import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any

import torch

from workloads.harness.channel import folder
from workloads.pytorch.loaders.call import Call, FactoryError, Loaded
from workloads.pytorch.loaders.nested import Nested, tensors_of

_BATCH = ("batch", "batch_size")


def _function(call: Call) -> Callable[..., Any]:
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(folder("model")))
    spec = importlib.util.spec_from_file_location("fairlap_model", folder("model") / call.file)
    assert spec
    assert spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    if not callable(function := getattr(module, call.name, None)):
        defined = [n for n, v in vars(module).items() if getattr(v, "__module__", "") == spec.name]
        raise FactoryError(
            f"it has no {call.name}. Name one of: {', '.join(defined) or 'nothing yet'}"
        )
    return function  # type: ignore[no-any-return]


def _arguments(function: Callable[..., Any], call: Call) -> dict[str, int]:
    takes = {name.lower(): name for name in inspect.signature(function).parameters}
    for name in call.sizes.keys() - takes.keys() - set(call.optional):
        flag = "--image-size" if name == "image_size" else f"--axes {name}"
        raise FactoryError(f"{call.name} has no parameter {name}. Add one, or leave {flag} out")
    offered = dict.fromkeys(_BATCH, call.batch) | call.sizes
    return {takes[name]: size for name, size in offered.items() if name in takes}


def load(call: Call) -> Loaded:
    function = _function(call)
    arguments = _arguments(function, call)
    returned = function(**arguments)
    pair = isinstance(returned, tuple | list) and len(returned) == 2
    if not (pair and isinstance(returned[0], torch.nn.Module)):
        raise FactoryError(
            f"{call.name} returned a {type(returned).__name__}. Return the module and its example "
            "inputs, as in `return model, (torch.randn(1, 3, 224, 224),)`"
        )
    module, given = returned
    kwargs = dict(given) if isinstance(given, Mapping) else {}
    args = [] if isinstance(given, Mapping) else given
    args = args if isinstance(args, tuple | list) else [args]
    if not (examples := tensors_of(args, kwargs)):
        raise FactoryError(
            f"the example inputs of {call.name} hold no tensor. Return a tensor, or a tuple or "
            "dict of the module's arguments"
        )
    sized = any(name.lower() in _BATCH for name in arguments)
    if all(isinstance(value, torch.Tensor) for value in (*args, *kwargs.values())):
        return Loaded(module, examples, by_keyword=bool(kwargs), sized=sized)
    return Loaded(Nested(module, args, kwargs), examples, by_keyword=False, sized=sized)
