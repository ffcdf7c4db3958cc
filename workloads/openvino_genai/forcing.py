"""Teacher forcing. The pipeline gives no logits, so an inference request runs the same model."""

from pathlib import Path

import numpy as np
import openvino as ov
from openvino import opset13 as ops

from workloads.harness.generation import KeepLogits
from workloads.harness.tensors import Array


def _keep_last_position(model: ov.Model) -> None:
    """As the pipeline does, computes a prompt's logits for its last token alone."""
    *_, head = (node for node in model.get_ordered_ops() if node.get_type_name() == "MatMul")
    last = ops.gather(head.input_value(0), indices=[-1], axis=1)
    head.input(0).replace_source_output(last.output(0))
    model.validate_nodes_and_infer_types()


def run(
    file: Path, properties: dict[str, str], prompts: Array, forced: Array, keep: KeepLogits
) -> None:
    """Feeds the prompts and then one forced token at a time through the model's own cache."""
    core = ov.Core()
    model = core.read_model(file)
    _keep_last_position(model)
    request = core.compile_model(model, "CPU", properties).create_infer_request()
    names = [port.get_any_name() for port in model.inputs]
    batch, length = len(prompts), 0
    for step, tokens in enumerate([prompts, *forced.T[:-1, :, None]]):
        cached, length = length, length + tokens.shape[1]
        inputs = {
            "input_ids": tokens,
            "attention_mask": np.ones((batch, length), np.int64),
            "position_ids": np.tile(np.arange(cached, length), (batch, 1)),
            "beam_idx": np.arange(batch, dtype=np.int32),
        }
        keep(step, request.infer({name: inputs[name] for name in names})["logits"][:, -1])
