"""Exports a checkpoint of transformers by optimum-intel, and quantises it by NNCF."""

import gc
import sys
import tempfile
from pathlib import Path

import openvino as ov

from workloads.harness import program
from workloads.harness.adapter import Job
from workloads.harness.channel import folder
from workloads.openvino_genai.weights import MODEL_FILE, note_parameters

# Weights that will be compressed are exported as the checkpoint stores them, which saves memory.
_LOADED_AS = {"bf16": "bfloat16", "fp16": "float16", "int8": "auto", "int4": "auto"}
_GROUP_SIZE = 128


def _export(checkpoint: Path, precision: str, out: Path) -> int:
    """Writes the model with its cache as a state, and returns its number of parameters."""
    import optimum.exporters.openvino.model_configs  # noqa: F401 (It registers the architectures.)
    import torch
    import transformers
    from optimum.exporters.openvino import export_from_model

    model = transformers.AutoModelForCausalLM.from_pretrained(
        checkpoint, dtype=_LOADED_AS.get(precision, "float32"), local_files_only=True
    )
    parameters = int(model.num_parameters())
    if precision in ("bf16", "fp16"):
        # The exporter widens a table of embeddings with a class of its own, such as BioGPT's, to
        # fp32. An output matrix that is tied to it must stay in 16 bits, since each step reads it.
        head = model.get_output_embeddings()
        head.weight = torch.nn.Parameter(head.weight.data)
    # The exporter's command line would compress any model of a billion parameters to 8 bits.
    export_from_model(
        model,
        out,
        task="text-generation-with-past",
        patch_16bit_model=model.dtype != torch.float32,
    )
    return parameters


def _compressed(model: ov.Model, precision: str) -> ov.Model:
    """The exporter's default formats, which need no calibration data."""
    import nncf

    if precision == "int8":
        return nncf.compress_weights(model, mode=nncf.CompressWeightsMode.INT8_ASYM)
    # By default, a matrix whose width is no multiple of the group size would not be compressed.
    # This gives it smaller groups. NNCF leaves the embeddings and the output matrix in 8 bits.
    adjust = nncf.AdvancedCompressionParameters(
        group_size_fallback_mode=nncf.GroupSizeFallbackMode.ADJUST
    )
    return nncf.compress_weights(
        model,
        mode=nncf.CompressWeightsMode.INT4_ASYM,
        group_size=_GROUP_SIZE,
        advanced_parameters=adjust,
    )


def convert(checkpoint: Path, precision: str, out: Path) -> None:
    # Of the exporter's files only the model is kept. The pipeline would take penalties and stop
    # tokens from a generation_config.json.
    with tempfile.TemporaryDirectory(dir=out) as scratch:
        note_parameters(out, _export(checkpoint, precision, Path(scratch)))
        gc.collect()
        exported = Path(scratch, MODEL_FILE)
        if precision in ("int8", "int4"):
            model = _compressed(ov.Core().read_model(exported), precision)
            ov.save_model(model, out / MODEL_FILE, compress_to_fp16=False)
        else:
            for file in (exported, exported.with_suffix(".bin")):
                file.rename(out / file.name)


def _convert(job: Job, out: Path) -> None:
    convert(folder("model"), job.precision, out)


if __name__ == "__main__":
    sys.exit(program.convert(_convert))
