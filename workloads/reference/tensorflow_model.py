"""Makes a fixture of the user's Keras file or SavedModel."""

import json
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from workloads.harness import program
from workloads.harness.adapter import UnsupportedError
from workloads.harness.tensors import Tensors
from workloads.reference import images, tensorflow_inputs
from workloads.reference.arithmetic import EMULATED, Arithmetic, EightBit
from workloads.reference.subject import RefusalError, Request, Subject, photos_for
from workloads.reference.tensorflow_graph import Evaluation, Graph
from workloads.reference.tensorflow_inputs import FLOAT_DRAWS, Use
from workloads.tensorflow import user_models

_FIXED_PRECISIONS = {tf.float16: "fp16", tf.bfloat16: "bf16"}
# How far the graph may be from the model itself and still stand for it, by the file's precision.
_SAME_MODEL = {None: 1e-3, "fp16": 0.05, "bf16": 0.2}
# What Keras says of a class or function that it does not know, and of a Lambda layer.
_UNKNOWN_OBJECT = ("Could not locate", "Unknown layer", "Could not deserialize", "Could not interp")
_UNSAFE = "safe_mode"


def _root_cause(error: BaseException) -> BaseException:
    """Keras wraps an error once for each layer around it, and adds that layer's whole config."""
    while (inner := error.__cause__ or error.__context__) and "deserialized properly" in str(error):
        error = inner
    return error


@contextmanager
def refusing_on_error(doing: str) -> Iterator[None]:
    try:
        yield
    except user_models.ModelError as error:
        raise RefusalError(str(error)) from error
    except Exception as error:
        if program.is_out_of_memory(error):
            raise
        cause = _root_cause(error)
        if _UNSAFE in str(cause):
            raise RefusalError(
                "it holds code, such as a Lambda layer. If you trust it, add --trust-remote-code"
            ) from error
        said = program.described(cause).partition(" Full object config:")[0].rstrip(".")
        advice = f"Check that it can be {doing} in TensorFlow {tf.__version__}"
        if isinstance(cause, ImportError):
            advice = "Name the package that it needs with --requirements"
        elif any(words in said for words in _UNKNOWN_OBJECT):
            advice = (
                f"Define or import that in {user_models.CUSTOM_OBJECTS} beside the file, and give "
                "--trust-remote-code"
            )
        raise RefusalError(f"it cannot be {doing}: {said}. {advice}") from error


def _arrays(outputs: list[Any]) -> Tensors:
    widened = (tf.cast(t, tf.float64) if t.dtype.is_floating else t for t in outputs)
    return {f"output_{index}": np.array(tensor) for index, tensor in enumerate(widened)}


def _agree(outputs: Tensors, expected: Tensors, allowed: float) -> bool:
    """Whether the floats agree. Integers may differ where rounding has broken a tie."""
    for name, values in expected.items():
        if outputs[name].shape != values.shape:
            return False
        if values.dtype.kind == "f":
            finite = np.isfinite(values)
            error = np.linalg.norm(outputs[name][finite] - values[finite])
            if not error <= allowed * np.linalg.norm(values[finite]):
                return False
    return True


class TensorFlowModel(Subject):
    def __init__(self, request: Request, source: Path, shared: Path) -> None:
        self._request, self._source = request, source
        self._float_draws = list(FLOAT_DRAWS)
        loading = user_models.Loading.of(request.loading)
        (shared / user_models.RECORD).write_text(json.dumps(vars(loading)), encoding="utf-8")
        with refusing_on_error("loaded"):
            self._model = user_models.load(loading)
        self._shapes = tensorflow_inputs.shapes(self._model.inputs, request)
        self._uses = dict.fromkeys(self._shapes, Use())
        self._graph: Graph | None = None
        # Why the model runs as a whole, where its graph cannot stand for it.
        self._obstacle = ""
        self._in_fp32: set[str] = set()
        with self._giving_up_the_graph():
            self._read_graph()
        self._check_graph()

    def _read_graph(self) -> None:
        # The batch stays dynamic, since the maker also computes some of the rows alone.
        specs = {
            name: tf.TensorSpec([*spec.shape[:1], *self._shapes[name][1:]], spec.dtype)
            for name, spec in self._model.inputs.items()
        }
        self._graph = graph = Graph(user_models.frozen(self._model, specs))
        self._uses = {
            name: tensorflow_inputs.use_of(graph.main, argument)
            for name, argument in zip(specs, graph.main.arguments, strict=True)
        }
        for dtype, _ in Counter(graph.product_types()).most_common(1):
            self.computes_in = _FIXED_PRECISIONS.get(dtype)

    @contextmanager
    def _giving_up_the_graph(self) -> Iterator[None]:
        """A graph may hold anything, such as state or an operator that Python cannot call."""
        try:
            yield
        except Exception as error:
            if program.is_out_of_memory(error):
                raise
            traceback.print_exc()
            self._graph = None
            self._obstacle = "its graph cannot be run one operator at a time"

    def _check_graph(self) -> None:
        """Runs the model itself once. Its graph is used only if it gives the same outputs."""
        inputs = self._seeded(images.stream("a", self._request.seed))
        with refusing_on_error("run"):
            returned = self._model.call({n: tf.constant(v) for n, v in inputs.items()})
            places = dict(user_models.tensors_in(returned))
        self.output_labels = {
            f"output_{index}": place for index, place in enumerate(places) if place != "output"
        }
        if self._graph:
            with self._giving_up_the_graph():
                outputs = self._evaluated(inputs, EMULATED["fp32"])[0]
                expected = _arrays(list(places.values()))
                if not _agree(outputs, expected, _SAME_MODEL[self.computes_in]):
                    self._graph = None
                    self._obstacle = "its frozen graph gives other outputs than the model"
        self._describe()

    def _describe(self) -> None:
        version = f"TensorFlow {tf.__version__}"
        self.about = f"the model's own graph, one operator at a time, in {version}, in float64"
        if self._in_fp32:
            self.about += f", except {', '.join(sorted(self._in_fp32))} in fp32"
        if not self._graph:
            precision = self.computes_in or "fp32"
            self.about = f"the model itself, in {version}, in {precision}, since {self._obstacle}"

    def _seeded(self, random: np.random.Generator) -> Tensors:
        return {
            name: tensorflow_inputs.drawn(
                name,
                self._shapes[name],
                spec.dtype.as_numpy_dtype,
                self._uses[name],
                self._float_draws[0],
                random,
            )
            for name, spec in self._model.inputs.items()
        }

    def inputs(self, which: str, batches: int) -> list[Tensors]:
        random = images.stream(which, self._request.seed)
        seeded = [self._seeded(random) for _ in range(batches)]
        return photos_for(seeded[0], which, batches, self._request, self._source) or seeded

    def try_other_inputs(self) -> bool:
        if len(self._float_draws) == 1:
            return False
        self._float_draws.pop(0)
        return True

    def _evaluated(self, inputs: Tensors, arithmetic: Arithmetic) -> tuple[Tensors, Evaluation]:
        assert self._graph
        evaluation = Evaluation(self._graph, arithmetic)
        return _arrays(evaluation.run([inputs[name] for name in self._shapes])), evaluation

    def forward(self, inputs: Tensors, arithmetic: Arithmetic) -> Tensors:
        for name, spec in self._model.inputs.items():
            if not spec.shape.is_compatible_with(inputs[name].shape):
                raise RefusalError(f"its input {name} has the fixed shape {spec.shape}")
        if not self._graph and (arithmetic.operand or isinstance(arithmetic, EightBit)):
            raise UnsupportedError(
                f"{self._request.arithmetic} cannot be checked for this model, since "
                f"{self._obstacle}; use --precision fp32-strict"
            )
        with refusing_on_error("run"):
            if not self._graph:
                outputs = self._model({n: tf.constant(v) for n, v in inputs.items()})
                return _arrays(list(outputs.values()))
            arrays, evaluation = self._evaluated(inputs, arithmetic)
        self._in_fp32 |= evaluation.in_fp32
        self._describe()
        return arrays

    def flop(self, inputs: Tensors) -> float:
        return self._evaluated(inputs, EMULATED["fp32"])[1].flop if self._graph else 0
