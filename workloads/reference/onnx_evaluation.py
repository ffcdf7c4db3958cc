"""Runs an ONNX graph node by node on ONNX's own reference operators, which no contender uses."""

import math
from typing import Any

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from workloads.harness.adapter import UnsupportedError
from workloads.harness.tensors import Array, Tensors
from workloads.interchange import graphs
from workloads.reference.arithmetic import EXACT, Arithmetic, rounded
from workloads.reference.subject import RefusalError

_MATMUL_OPERATORS = ("Conv", "ConvTranspose", "Gemm", "MatMul")


def _is_float(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind == "f"


def _weights_axis(node: onnx.NodeProto, weights: Array) -> int | None:
    if node.op_type == "MatMul":
        return 1 if weights.ndim == 2 else None
    return 0 if node.op_type == "Conv" or graphs.attributes(node).get("transB") else 1


def _flop(node: onnx.NodeProto, x: Array, weights: Array, result: Array) -> int:
    if node.op_type in ("Conv", "ConvTranspose"):
        return int(2 * (result if node.op_type == "Conv" else x).size * weights[0].size)
    return int(2 * result.size * x.shape[0 if graphs.attributes(node).get("transA") else -1])


def _max_pool(node: onnx.NodeProto, x: Array) -> Array | None:
    """Ordinary max pooling, on which ONNX's reference takes minutes. None for other kinds."""
    given = graphs.attributes(node)
    unusual = given.get("ceil_mode") or given.get("auto_pad", b"NOTSET") != b"NOTSET"
    dilated = math.prod(given.get("dilations", [])) != 1
    if unusual or dilated or len(node.output) > 1 or x.ndim != 4 or not _is_float(x):
        return None
    (top, left, bottom, right), (down, across) = given.get("pads", [0] * 4), _strides(given)
    padded = np.pad(x, [(0, 0), (0, 0), (top, bottom), (left, right)], constant_values=-np.inf)
    windows = sliding_window_view(padded, given["kernel_shape"], (2, 3))
    return np.asarray(windows[:, :, ::down, ::across].max(axis=(4, 5)))


def _strides(given: dict[str, Any]) -> list[int]:
    return list(given.get("strides", [1, 1]))


class Evaluation:
    def __init__(self, model: onnx.ModelProto) -> None:
        self._graph = model.graph
        self._opsets = list(model.opset_import)
        self._functions = list(model.functions)
        self._weights = {
            tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer
        }
        self._evaluators: dict[int, ReferenceEvaluator] = {}
        # The nodes that ONNX's reference cannot compute, and that ONNX Runtime computes instead.
        self._borrowed: dict[int, str] = {}
        # The FLOPs of the latest run.
        self.flop = 0.0

    @property
    def about(self) -> str:
        names = ", ".join(sorted(set(self._borrowed.values())))
        borrowed = f", but for {names} from ONNX Runtime in fp32" if names else ""
        return f"the reference operators of ONNX {onnx.__version__}, in float64{borrowed}"

    def run(self, inputs: Tensors, arithmetic: Arithmetic) -> dict[str, Any]:
        dtype = np.float64 if arithmetic is EXACT else np.float32

        def kept(value: Any) -> Any:
            if not _is_float(value):
                return np.asarray(value) if isinstance(value, np.generic) else value
            wide = np.asarray(value, dtype)
            return rounded(wide, arithmetic.stored) if arithmetic.stored else wide

        values = {name: kept(value) for name, value in (self._weights | inputs).items()}
        nodes, wanted = self._graph.node, [output.name for output in self._graph.output]
        last_use = {name: index for index, node in enumerate(nodes) for name in graphs.reads(node)}
        self.flop = 0
        for index, node in enumerate(nodes):
            given = {name: values[name] for name in graphs.reads(node) if name in values}
            with np.errstate(all="ignore"):
                results = self._node(index, node, given, arithmetic)
            values |= dict(zip(filter(None, node.output), map(kept, results), strict=True))
            for name in given.keys() - wanted:
                if last_use[name] == index:
                    del values[name]
        return {name: values[name] for name in wanted}

    def _node(
        self, index: int, node: onnx.NodeProto, given: dict[str, Any], arithmetic: Arithmetic
    ) -> list[Any]:
        if node.op_type == "MaxPool":
            pooled = _max_pool(node, given[node.input[0]])
            return self._computed(index, node, given) if pooled is None else [pooled]
        if node.op_type not in _MATMUL_OPERATORS or not _is_float(given[node.input[0]]):
            return self._computed(index, node, given)
        first, second = node.input[:2]
        axis = _weights_axis(node, given[second])
        x, y = arithmetic.operands(index, given[first], given[second], axis)
        results = self._computed(index, node, given | {first: x, second: y})
        self.flop += _flop(node, x, y, results[0])
        return results

    def _model_of(self, node: onnx.NodeProto, given: dict[str, Any]) -> onnx.ModelProto:
        def typed(name: str, value: Any) -> onnx.ValueInfoProto:
            if not isinstance(value, np.ndarray):
                return onnx.ValueInfoProto(name=name)
            kind = helper.np_dtype_to_tensor_dtype(value.dtype)
            return helper.make_tensor_value_info(name, kind, None)

        outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        graph = helper.make_graph([node], "node", [typed(*item) for item in given.items()], outputs)
        return helper.make_model(
            graph, opset_imports=self._opsets, functions=self._functions, ir_version=10
        )

    def _computed(self, index: int, node: onnx.NodeProto, given: dict[str, Any]) -> list[Any]:
        if index not in self._borrowed:
            try:
                if index not in self._evaluators:
                    self._evaluators[index] = ReferenceEvaluator(self._model_of(node, given))
                return list(self._evaluators[index].run(None, given))
            except MemoryError:
                raise
            except Exception:  # It lacks vendors' operators, and rare uses of standard ones.
                pass
        results = self._from_onnx_runtime(node, given)
        self._borrowed[index] = node.op_type
        return results

    def _from_onnx_runtime(self, node: onnx.NodeProto, given: dict[str, Any]) -> list[Any]:
        import onnxruntime

        single = {n: v.astype(np.float32) if _is_float(v) else v for n, v in given.items()}
        name = f"{node.domain}.{node.op_type}".lstrip(".")
        try:
            model = self._model_of(node, single).SerializeToString()
            session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
        except Exception as error:
            raise UnsupportedError(
                f"neither ONNX nor ONNX Runtime can compute the operator {name}, so there is no "
                "reference to check outputs against"
            ) from error
        try:
            return list(session.run(None, single))
        except Exception as error:
            message = " ".join(str(error).split())[-200:].rstrip(".")
            raise RefusalError(
                f"its {name} fails on these inputs: {message}. Check --batch and --axes"
            ) from error
