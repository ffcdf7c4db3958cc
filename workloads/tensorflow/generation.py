"""Greedy and beam search over a model's cached step. TensorFlow has no such loop of its own."""

from collections.abc import Iterator
from dataclasses import replace
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from workloads.harness.adapter import GenerationReadBack, Job, ReadBack
from workloads.harness.channel import folder
from workloads.harness.generation import Generated, GenerationAdapter, KeepLogits, Work
from workloads.harness.tensors import Array
from workloads.tensorflow import precision
from workloads.tensorflow.adapter import Settings, commonest, product_types, read_back_of
from workloads.tensorflow.models import translation


class Beams(NamedTuple):
    """The search after a step. It has a row for each beam of each prompt, the best beam first."""

    tokens: Any
    # The row of the step before that each beam continues.
    parents: Any
    # The sums of the beams' log-probabilities, of shape [batch, beams].
    scores: Any


def _chosen(logits: Any, before: Beams) -> Beams:
    batch, beams = before.scores.shape
    if beams == 1:
        return before._replace(tokens=tf.argmax(logits, 1))
    vocabulary = logits.shape[1]
    totals = tf.nn.log_softmax(logits) + tf.reshape(before.scores, (-1, 1))
    scores, choices = tf.math.top_k(tf.reshape(totals, (batch, -1)), beams)
    choices = tf.cast(choices, tf.int64)
    parents = choices // vocabulary + beams * tf.range(batch, dtype=tf.int64)[:, None]
    return Beams(tf.reshape(choices % vocabulary, [-1]), tf.reshape(parents, [-1]), scores)


def _best_sequences(history: list[tuple[Array, Array]], beams: int) -> Array:
    """Follows each prompt's best beam back through the tokens and the parents of all steps."""
    rows, columns = np.arange(0, len(history[0][0]), beams), []
    for tokens, parents in reversed(history):
        columns.append(tokens[rows])
        rows = parents[rows]
    return np.stack(columns[::-1], axis=1)


def _bytes(weights: list[Any]) -> int:
    return sum(weight.shape.num_elements() * weight.dtype.size for weight in weights)


class TensorFlowEngine:
    def __init__(self, job: Job) -> None:
        self._job, self._work, self._settings = job, Work.of(job), Settings(**job.settings)
        dtype, work = precision.set_up(job), self._work
        with tf.device("/GPU:0" if job.device == "cuda" else "/CPU:0"):
            self._model = translation.Model(folder("model"), dtype)
            self._start = self._first_beams()
            self._positions = tf.unstack(tf.range(work.new_tokens, dtype=tf.int64))
            slots = work.new_tokens if self._settings.xla else 0
            self._empty_cache = self._model.empty_cache(work.batch * work.beams, slots)
        self._traced_encode = self._traced(self._model.encode)
        self._traced_step = self._traced(self._step, self._step_signature())
        # The latest step's logits and one layer's keys, which show where and how it ran.
        self._logits: Any = None
        self._keys: Any = None
        if self._settings.graph:
            # Tracing, Grappler and XLA all do their work in the first call.
            with job.compiling():
                next(self._search(job.inputs("a")["input_ids"]))[1].tokens.numpy()

    def _first_beams(self) -> Beams:
        batch, beams = self._work.batch, self._work.beams
        # All beams are equal at the start, so only one of them may be continued.
        scores = np.full((batch, beams), -np.inf, np.float32)
        scores[:, 0] = 0
        tokens = np.full(batch * beams, self._model.start_token, np.int64)
        parents = np.arange(batch * beams, dtype=np.int64)
        return Beams(*(tf.identity(tf.constant(part)) for part in (tokens, parents, scores)))

    def _traced(self, work: Any, signature: Any = None) -> Any:
        return tf.function(work, signature, jit_compile=self._settings.xla, autograph=False)

    def _step_signature(self) -> list[Any]:
        """Leaves the length of a growing cache open, so that one trace serves every step."""

        def like_cache(rows: int, length: int | None) -> Any:
            def spec(tensor: Any) -> Any:
                _, heads, _, head_width = tensor.shape
                return tf.TensorSpec((rows, heads, length, head_width), tensor.dtype)

            return tf.nest.map_structure(spec, self._empty_cache)

        work = self._work
        return [
            *tf.nest.map_structure(tf.TensorSpec.from_tensor, [self._start, self._positions[0]]),
            like_cache(work.batch * work.beams, work.new_tokens if self._settings.xla else None),
            like_cache(work.batch, work.prompt_tokens),
        ]

    def _step(self, beams: Beams, position: Any, cache: Any, source: Any) -> tuple[Any, Beams, Any]:
        if self._work.beams > 1:
            cache = tf.nest.map_structure(lambda past: tf.gather(past, beams.parents), cache)
        static = self._settings.xla
        logits, cache = self._model.decode(beams.tokens, position, cache, source, static)
        return logits, _chosen(logits, beams), cache

    def _search(self, prompts: Array, forced: Array | None = None) -> Iterator[tuple[Any, Beams]]:
        """Yields each step's logits and choices. `forced` tokens take the place of the choices."""
        encode, step = self._model.encode, self._step
        if self._settings.graph:
            encode, step = self._traced_encode, self._traced_step
        source, beams, cache = encode(tf.constant(prompts)), self._start, self._empty_cache
        for index, position in enumerate(self._positions):
            self._logits, beams, cache = step(beams, position, cache, source)
            self._keys = cache[0][0]
            yield self._logits, beams
            if forced is not None:
                tokens = np.repeat(forced[:, index], self._work.beams)
                beams = beams._replace(tokens=tf.constant(tokens))

    def generate(self, prompts: Array) -> Generated:
        start, token_s, history = perf_counter(), [], []
        for _, beams in self._search(prompts):
            history.append((beams.tokens.numpy(), beams.parents.numpy()))
            token_s.append(perf_counter() - start)
        scores = beams.scores.numpy()[:, 0] if self._work.beams > 1 else None
        return Generated(_best_sequences(history, self._work.beams), token_s, scores)

    def forced_logits(self, prompts: Array, forced: Array, keep: KeepLogits) -> None:
        for index, (logits, _) in enumerate(self._search(prompts, forced)):
            keep(index, logits.numpy()[:: self._work.beams])

    def read_back(self) -> ReadBack:
        weights = list(self._model.weights.values())
        generation = GenerationReadBack(
            weight_format=precision.name(commonest([weight.dtype.name for weight in weights])),
            bits_per_weight=8 * _bytes(weights) / sum(w.shape.num_elements() for w in weights),
            step_weight_bytes=_bytes(self._model.step_weights),
            cache_precision=precision.name(self._keys.dtype.name),
        )
        graph = self._traced_step.get_concrete_function().graph
        computes_in = precision.name(commonest(product_types(graph)))
        read_back = read_back_of(self._job, self._traced_step, self._logits, computes_in)
        return replace(read_back, generation=generation)


class TensorFlowGenerator(GenerationAdapter):
    def __init__(self, job: Job) -> None:
        super().__init__(job, TensorFlowEngine(job))
