"""A contender for generation_scale_benchmark.py: a true GPT-2 of one layer, with a scripted clock.

It computes its tokens once for each prompt and then replays them. By its clock, a pass takes the
same time however many tokens it has, so that a run of any length has the same number of passes.
"""

import numpy as np

from workloads.harness import tensors, worker
from workloads.harness.adapter import GenerationReadBack, Job, ReadBack
from workloads.harness.channel import folder
from workloads.harness.generation import Generated, GenerationAdapter, KeepLogits, Work
from workloads.harness.tensors import Array


class Gpt2:
    """It has one attention head, and takes one sequence."""

    def __init__(self) -> None:
        self.weights = tensors.read(folder("model") / "model.safetensors")

    def _parameters(self, name: str) -> tuple[Array, Array]:
        return self.weights[f"transformer.{name}.weight"], self.weights[f"transformer.{name}.bias"]

    def _linear(self, name: str, x: Array) -> Array:
        weight, bias = self._parameters(f"h.0.{name}")
        return np.asarray(x @ weight + bias)

    def _norm(self, name: str, x: Array) -> Array:
        gain, bias = self._parameters(name)
        return np.asarray((x - x.mean()) / np.sqrt(x.var() + np.float32(1e-5)) * gain + bias)

    def _step(self, token: int, position: int, cache: Array) -> Array:
        embeddings = self.weights["transformer.wte.weight"]
        x = embeddings[token] + self.weights["transformer.wpe.weight"][position]
        query, *cache[:, position] = np.split(
            self._linear("attn.c_attn", self._norm("h.0.ln_1", x)), 3
        )
        keys, values = cache[:, : position + 1]
        scores = keys @ query / len(query) ** 0.5
        attention = np.exp(scores - scores.max())
        x = x + self._linear("attn.c_proj", attention @ values / attention.sum())
        hidden = self._linear("mlp.c_fc", self._norm("h.0.ln_2", x)).clip(0)
        x = x + self._linear("mlp.c_proj", hidden)
        return np.asarray(embeddings @ self._norm("ln_f", x))

    def logits(self, prompt: Array, count: int, forced: Array | None = None) -> Array:
        """The logits of `count` steps. It goes on with `forced`, or else with its best tokens."""
        cache = np.zeros((2, *self.weights["transformer.wpe.weight"].shape), np.float32)
        steps = [self._step(token, position, cache) for position, token in enumerate(prompt)][-1:]
        for step in range(count - 1):
            token = steps[-1].argmax() if forced is None else forced[step]
            steps.append(self._step(int(token), len(prompt) + step, cache))
        return np.stack(steps)


class ScriptedEngine:
    def __init__(self, job: Job) -> None:
        self.now = 0.0
        self._job, self._model = job, Gpt2()
        self._count = Work.of(job).new_tokens
        self._random = np.random.default_rng()
        self._tokens: dict[bytes, Array] = {}

    def generate(self, prompts: Array) -> Generated:
        if (key := prompts.tobytes()) not in self._tokens:
            self._tokens[key] = self._model.logits(prompts[0], self._count).argmax(axis=1)
        pass_s, shares = self._job.settings["ms"] / 1000, self._random.uniform(1, 2, self._count)
        self.now += pass_s
        token_s = pass_s * shares.cumsum() / shares.sum()
        return Generated(self._tokens[key][None], token_s.tolist())

    def forced_logits(self, prompts: Array, forced: Array, keep: KeepLogits) -> None:
        for step, logits in enumerate(self._model.logits(prompts[0], self._count, forced[0])):
            keep(step, logits[None])

    def read_back(self) -> ReadBack:
        size = sum(tensor.nbytes for tensor in self._model.weights.values())
        held = GenerationReadBack("float32", 32, size, "fp32")
        return ReadBack("1.0", "cpu", "fp32", self._job.threads, self._job.path, generation=held)


class Adapter(GenerationAdapter):
    def __init__(self, job: Job) -> None:
        engine = ScriptedEngine(job)
        vars(worker)["perf_counter"] = lambda: engine.now
        super().__init__(job, engine)
