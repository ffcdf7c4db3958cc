"""Opens the converted model as a path's settings say."""

import json
from pathlib import Path
from typing import Any

import onnxruntime as ort
import onnxruntime_genai as genai

from workloads.harness.adapter import Job
from workloads.harness.tensors import Array, Tensors
from workloads.onnxruntime_genai.files import ENCODER_FILE


def open_decoder(converted: Path, job: Job) -> Any:
    config = genai.Config(str(converted))
    session = {"intra_op_num_threads": job.threads} | job.settings.get("session", {})
    config.overlay(json.dumps({"model": {"decoder": {"session_options": session}}}))
    if job.device == "cuda":
        # Loads CUDA and cuDNN from their wheels.
        ort.preload_dlls()
        for name, value in job.settings.get("cuda", {}).items():
            config.set_provider_option("cuda", name, value)
    return genai.Model(config)


class Encoder:
    """An encoder, which GenAI cannot run itself, in a session of ONNX Runtime."""

    def __init__(self, converted: Path, job: Job) -> None:
        options = ort.SessionOptions()
        options.intra_op_num_threads = job.threads
        # Its threads must not go on spinning while the decoder's need the cores.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = ort.InferenceSession(
            converted / ENCODER_FILE, options, ["CPUExecutionProvider"]
        )
        self._names = [output.name for output in self._session.get_outputs()]

    def __call__(self, prompts: Array) -> Tensors:
        """The keys and values of cross-attention, under the names of the decoder's inputs."""
        return dict(zip(self._names, self._session.run(None, {"input_ids": prompts}), strict=True))
