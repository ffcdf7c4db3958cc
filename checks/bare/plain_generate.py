"""transformers' `generate` as its documentation shows it. Answers with the time per token."""

import os
import time
from pathlib import Path

import torch
import transformers
from loop import JOB, serve
from safetensors.torch import load_file

NEW_TOKENS = JOB["parameters"]["new_tokens"]
DTYPE = {"bf16": torch.bfloat16, "fp16": torch.float16}.get(JOB["precision"], torch.float32)
PROMPTS = load_file(Path(os.environ["WORKER_FIXTURE"], "inputs-a.safetensors"))["input_ids"]

torch.set_num_threads(JOB["threads"])
model = transformers.AutoModelForCausalLM.from_pretrained(os.environ["WORKER_MODEL"], dtype=DTYPE)
model.to(JOB["device"])
# As in Fairlap's own passes, nothing is sampled or penalised, and no token ends the text.
model.generation_config = transformers.GenerationConfig()
torch.backends.cuda.matmul.allow_tf32 = JOB["precision"] == "fp32"


class Clock(list[float]):
    """A streamer, which gets the prompt and then each step's tokens."""

    def put(self, _tokens: torch.Tensor) -> None:
        self.append(time.perf_counter())

    def end(self) -> None:
        """A streamer must have this."""


def time_per_token() -> float:
    clock = Clock()
    model.generate(PROMPTS.to(model.device), streamer=clock, max_new_tokens=NEW_TOKENS)
    return (clock[-1] - clock[1]) / (len(clock) - 2)


serve(lambda passes: [time_per_token() for _ in range(passes)])
