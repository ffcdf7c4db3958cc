"""Loads the user's Keras file or SavedModel, as a function from named tensors to named tensors.

The fixture maker, the exporter and the workers all load it here, so they run the same thing.
"""

import dataclasses
import importlib.util
import json
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tensorflow as tf

from workloads.harness.channel import folder
from workloads.harness.tensors import Tensors

# The file in the fixture that holds a `Loading`.
RECORD = "tensorflow.json"
# The user's file, beside a Keras file, that defines its custom layers and functions.
CUSTOM_OBJECTS = "custom_objects.py"
# The key among the source's settings that describes the loss with which the model was compiled.
COMPILED_LOSS = "compiled_loss"
_POLICIES = {"bf16": "mixed_bfloat16", "fp16": "mixed_float16"}

Function = Callable[[Mapping[str, Any]], dict[str, Any]]


class ModelError(Exception):
    """The user's model cannot be used. The message says why, and what to do."""


@dataclass(frozen=True)
class Loading:
    """How to load the model. Its source in the orchestrator fills this in."""

    # The name of the Keras file in the model's folder. None for a SavedModel.
    keras_file: str | None = None
    # Whether the code of Lambda layers and custom objects may run.
    trusted: bool = False
    # The SavedModel's signature, if the user named one.
    signature: str | None = None
    # A hash of the model's files, so that the fixture's own hash changes with them.
    sha256: str = ""

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Loading":
        return cls(**{name: value for name, value in settings.items() if name != COMPILED_LOSS})


@dataclass(frozen=True)
class UserModel:
    # Each input's type and shape, with None for a dynamic axis.
    inputs: dict[str, tf.TensorSpec]
    # Takes the inputs by name, and returns whatever the model returns. That of a Keras file also
    # takes `training`.
    call: Callable[..., Any]
    # The loaded object, which owns the variables and so has to stay alive.
    owner: Any

    def __call__(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        leaves = tensors_in(self.call(inputs))
        return {f"output_{index}": tensor for index, (_, tensor) in enumerate(leaves)}


def tensors_in(value: Any, place: str = "output") -> Iterator[tuple[str, Any]]:
    """Every tensor in what a model returned, with its place, such as output[1]['boxes']."""
    if isinstance(value, Mapping):
        # Sorted, since tracing a function sorts the keys of its dictionaries too.
        for key in sorted(value):
            yield from tensors_in(value[key], f"{place}[{key!r}]")
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from tensors_in(item, f"{place}[{index}]")
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            yield from tensors_in(getattr(value, field.name), f"{place}.{field.name}")
    elif isinstance(value, tf.Tensor) and _holds_numbers(value.dtype):
        yield place, value
    elif value is not None:
        kind = value.dtype.name if isinstance(value, tf.Tensor) else type(value).__name__
        raise ModelError(
            f"its {place} is a {kind}, which cannot be compared. Save it with outputs that are "
            "dense tensors of numbers"
        )


def _holds_numbers(dtype: tf.DType) -> bool:
    return bool(dtype.is_floating or dtype.is_integer or dtype.is_bool)


def _spec(name: str, shape: Any, dtype: Any) -> tf.TensorSpec:
    spec = tf.TensorSpec(shape, dtype)
    if spec.shape.rank is None or not _holds_numbers(spec.dtype):
        raise ModelError(
            f"its input {name} is not a tensor of numbers with a known rank. Save the part of the "
            "model that comes after the decoding of text or images"
        )
    return spec


def _custom_objects(file: Path) -> dict[str, Any]:
    # The folder comes last, so that a script such as keras.py in it hides no package.
    sys.path.append(str(file.parent))
    spec = importlib.util.spec_from_file_location(file.stem, file)
    assert spec
    assert spec.loader
    module = sys.modules[file.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return {name: value for name, value in vars(module).items() if callable(value)}


def _symbolic_inputs(model: Any) -> Any:
    """The model's inputs as Keras tensors, nested as it takes them."""
    import keras

    if isinstance(model, keras.Function):
        return model.input
    if isinstance(model, keras.Sequential) and model.built:
        return model.inputs[0]
    # A subclassed model records only the shapes that it was built for.
    shapes = (model.get_build_config() or {}).get("input_shape")
    if not shapes:
        raise ModelError(
            "it does not record the shapes of its inputs. Call it on keras.Input, and save "
            "keras.Model(inputs, outputs)"
        )
    return keras.tree.map_shape_structure(lambda shape: keras.Input(shape[1:]), shapes)


def _keras_model(file: Path, trusted: bool, policy: str) -> UserModel:
    import keras

    code = file.with_name(CUSTOM_OBJECTS)
    custom = _custom_objects(code) if trusted and code.exists() else None
    model = keras.saving.load_model(file, custom, compile=False, safe_mode=not trusted)
    for layer in model._flatten_layers():
        if layer.quantization_mode:
            raise ModelError(
                f"its layer {layer.name} is quantised already. Give the model as it was before, "
                "and choose with --precision"
            )
        # A container would cast the model's inputs, and so round indices that are given as floats.
        is_container = isinstance(layer, keras.Function | keras.Sequential)
        wanted = "float32" if is_container else policy
        if layer.variable_dtype == "float32" and layer.dtype_policy.name != wanted:
            layer.dtype_policy = wanted
    nested = _symbolic_inputs(model)
    named = {
        # A dictionary's keys are the names by which the user knows its inputs.
        path[-1] if path and isinstance(path[-1], str) else tensor.name: tensor
        for path, tensor in keras.tree.flatten_with_path(nested)
    }

    def call(inputs: Mapping[str, Any], training: bool = False) -> Any:
        given = keras.tree.pack_sequence_as(nested, [inputs[name] for name in named])
        return model(given, training=training)

    return UserModel({n: _spec(n, t.shape, t.dtype) for n, t in named.items()}, call, model)


def _saved_model(path: Path, name: str | None) -> UserModel:
    loaded = tf.saved_model.load(str(path))
    names = sorted(loaded.signatures)
    if not names:
        raise ModelError(
            "it has no signature. Save it with Keras's model.export(FOLDER), or pass `signatures` "
            "to tf.saved_model.save"
        )
    name = name or (names[0] if len(names) == 1 else "serving_default")
    if name not in names:
        raise ModelError(
            f"it has no signature {name}, but {', '.join(names)}. Name one, as in "
            f"FOLDER/saved_model.pb:{names[0]}"
        )
    function = loaded.signatures[name]
    declared = function.structured_input_signature[1]
    inputs = {n: _spec(n, declared[n].shape, declared[n].dtype) for n in sorted(declared)}
    return UserModel(inputs, lambda given: function(**given), loaded)


def policy_for(precision: str) -> str:
    return _POLICIES.get(precision, "float32")


def load(loading: Loading, policy: str = "float32") -> UserModel:
    """The layers of a Keras file get the dtype policy `policy`."""
    if loading.keras_file:
        return _keras_model(folder("model") / loading.keras_file, loading.trusted, policy)
    return _saved_model(folder("model"), loading.signature)


def loading_of_fixture() -> Loading:
    return Loading(**json.loads((folder("fixture") / RECORD).read_text(encoding="utf-8")))


def specs_of(inputs: Tensors) -> dict[str, tf.TensorSpec]:
    return {name: tf.TensorSpec(values.shape, values.dtype) for name, values in inputs.items()}


def frozen(model: Function, specs: Mapping[str, tf.TensorSpec]) -> Any:
    """The model's graph with its variables as constants, and with calls inlined.

    It takes the inputs in the order of `specs`, and returns a list. Loops stay loops.
    """
    # TensorFlow has no public function for this. Its own converters, and tf2onnx, call this one.
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    def flat(*tensors: Any) -> list[Any]:
        return list(model(dict(zip(specs, tensors, strict=True))).values())

    traced = tf.function(flat, autograph=False).get_concrete_function(*specs.values())
    return convert_variables_to_constants_v2(traced, lower_control_flow=False)
