"""Computes single nodes of an ONNX graph: by ONNX's reference, or else by ONNX Runtime."""

import secrets
from contextlib import suppress
from functools import cached_property
from typing import Any

import ml_dtypes
import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper
from onnx.reference import ReferenceEvaluator

from workloads.harness import program
from workloads.harness.adapter import UnsupportedError
from workloads.interchange import graphs, opsets
from workloads.reference import onnx_versions
from workloads.reference.onnx_operators import OPERATORS
from workloads.reference.subject import RefusalError

# By name, a tensor, a list of tensors, or None for an optional value that is absent.
Values = dict[str, Any]

_FLOATS = (np.float64, np.float32, np.float16, ml_dtypes.bfloat16)
# The reference computes these value by value in Python, which suits only small tensors.
_SLOW = (
    *("Col2Im", "ConvTranspose", "DeformConv", "GatherND", "GridSample", "LpPool", "MaxPool"),
    *("MaxUnpool", "NonMaxSuppression", "RoiAlign", "ScatterElements", "ScatterND", "STFT"),
)
_MOST_SLOW_VALUES = 20_000
# A loop's body has constants and casts of the file's own types, which wider operands do not match.
_IN_OWN_TYPES = ("Loop", "Scan", "SequenceMap", "BitCast")


def is_float(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype in _FLOATS


def largest(values: Values) -> int:
    """The number of elements in the largest tensor."""
    return max((v.size for v in values.values() if isinstance(v, np.ndarray)), default=0)


def _typed(name: str, value: Any) -> onnx.ValueInfoProto:
    if isinstance(value, np.ndarray):
        kind = helper.np_dtype_to_tensor_dtype(value.dtype)
        return helper.make_tensor_value_info(name, kind, [None] * value.ndim)
    if isinstance(value, list) and value and isinstance(value[0], np.ndarray):
        kind = helper.np_dtype_to_tensor_dtype(value[0].dtype)
        return helper.make_tensor_sequence_value_info(name, kind, None)
    return onnx.ValueInfoProto(name=name)


def _as_type(value: Any, dtype: DTypeLike) -> Any:
    if isinstance(value, list):
        return [_as_type(item, dtype) for item in value]
    return value.astype(dtype) if is_float(value) else value


def _failure(operator: str, error: Exception) -> RefusalError:
    cause = program.one_line(str(error).rpartition("Status Message: ")[2]).rstrip(".")
    return RefusalError(
        f"its {operator} fails on these inputs: {cause}. Check --batch and --axes, or give inputs "
        "that suit it with --inputs FILE.npz"
    )


class Nodes:
    def __init__(self, model: onnx.ModelProto) -> None:
        self._model = model
        self._opset = opsets.version(model)
        # The keys are the ids of nodes, which the caller keeps alive.
        self._evaluators: dict[int, ReferenceEvaluator] = {}
        # The nodes that ONNX Runtime computes, because ONNX's reference cannot or takes too long.
        self._borrowed: dict[int, str] = {}
        # The operators that were computed in the file's own types, and not in wider ones.
        self.narrow_operators: set[str] = set()

    @property
    def borrowed_operators(self) -> list[str]:
        return sorted(set(self._borrowed.values()))

    @cached_property
    def _own_types(self) -> dict[str, DTypeLike]:
        """The type that the file gives each tensor, as far as that can be inferred."""
        kinds = {}
        for graph in graphs.nested(onnx.shape_inference.infer_shapes(self._model).graph):
            for value in (*graph.input, *graph.value_info, *graph.output):
                item = value.type.sequence_type.elem_type
                kinds[value.name] = value.type.tensor_type.elem_type or item.tensor_type.elem_type
            kinds |= {tensor.name: tensor.data_type for tensor in graph.initializer}
        return {name: helper.tensor_dtype_to_np_dtype(kind) for name, kind in kinds.items() if kind}

    def compute(self, node: onnx.NodeProto, given: Values) -> list[Any]:
        """The node's outputs, without those that it leaves unnamed."""
        if node.op_type in _IN_OWN_TYPES:
            self.narrow_operators.add(node.op_type)
            given = {n: _as_type(v, self._own_types.get(n, np.float32)) for n, v in given.items()}
        if id(node) not in self._borrowed and not onnx_versions.is_outdated(node, self._opset):
            try:
                with np.errstate(all="ignore"):
                    results = self._directly(node, given)
                return [np.asarray(r) if isinstance(r, np.generic) else r for r in results]
            except MemoryError:
                raise
            except Exception:  # It lacks vendors' operators, and rare uses of standard ones.
                pass
        return self._from_onnx_runtime(node, given)

    def _directly(self, node: onnx.NodeProto, given: Values) -> list[Any]:
        operands = [given.get(name) for name in node.input]
        if node.op_type in OPERATORS and not node.domain and not any(node.output[1:]):
            result = OPERATORS[node.op_type](graphs.attributes(node), *operands)
            if result is not None:
                return [result]
        if node.op_type in _SLOW and largest(given) > _MOST_SLOW_VALUES:
            with suppress(UnsupportedError):
                return self._from_onnx_runtime(node, given)
        if id(node) not in self._evaluators:
            self._evaluators[id(node)] = ReferenceEvaluator(
                self._model_of(node, given), new_ops=onnx_versions.corrections(self._model)
            )
        return list(self._evaluators[id(node)].run(None, given))

    def _model_of(self, node: onnx.NodeProto, given: Values) -> onnx.ModelProto:
        inputs = [_typed(name, value) for name, value in given.items()]
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        return helper.make_model(
            helper.make_graph([node], "node", inputs, outputs),
            opset_imports=self._model.opset_import,
            functions=self._model.functions,
            ir_version=10,
        )

    def _from_onnx_runtime(self, node: onnx.NodeProto, given: Values) -> list[Any]:
        import onnxruntime

        # Every session would otherwise draw the same random numbers, which would hide them.
        onnxruntime.set_seed(secrets.randbits(31))
        single = given
        if node.op_type not in _IN_OWN_TYPES:
            single = {name: _as_type(value, np.float32) for name, value in given.items()}
        operator = f"{node.domain}.{node.op_type}".lstrip(".")
        try:
            model = self._model_of(node, single).SerializeToString()
            session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
        except Exception as error:
            if "InferenceError" in str(error):
                raise _failure(operator, error) from error
            raise UnsupportedError(
                f"neither ONNX nor ONNX Runtime can compute the operator {operator}, so there is "
                "no reference to check outputs against"
            ) from error
        try:
            results = list(session.run(None, single))
        except Exception as error:
            raise _failure(operator, error) from error
        self._borrowed[id(node)] = node.op_type
        return results
