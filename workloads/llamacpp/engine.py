"""Generates text with libllama. It has no loop of its own: its programs call llama_decode too."""

from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np

from workloads.harness.adapter import Job, ReadBack, UnsupportedError
from workloads.harness.channel import folder
from workloads.harness.generation import Generated, KeepLogits, Work
from workloads.harness.tensors import Array
from workloads.llamacpp.context import Settings, load_model, open_context
from workloads.llamacpp.gguf_file import MODEL_FILE, GgufFile
from workloads.llamacpp.library import Library
from workloads.llamacpp.read_back import read_back


class _Batch:
    """A llama_batch with `length` tokens of each sequence, of which the last gives logits."""

    def __init__(self, library: Library, sequences: int, length: int) -> None:
        count = sequences * length
        self.struct = library.api.llama_batch_init(count, 0, 1)
        self.struct.n_tokens = count
        for index in range(count):
            self.struct.n_seq_id[index] = 1
            self.struct.seq_id[index][0] = index // length
            self.struct.logits[index] = index % length == length - 1

        def view(pointer: Any) -> Array:
            memory = library.ffi.buffer(pointer, 4 * count)
            return np.frombuffer(memory, np.int32).reshape(sequences, length)

        self.tokens, self.positions = view(self.struct.token), view(self.struct.pos)
        self.positions[:] = np.arange(length)


class LlamaEngine:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._work = work = Work.of(job)
        if work.beams > 1:
            raise UnsupportedError("llama.cpp has no beam search; use --beams 1")
        self._file = GgufFile(folder("converted") / MODEL_FILE)
        self._file.check_length(work.prompt_tokens + work.new_tokens - 1)
        self._settings = Settings(**job.settings)
        self._library = library = Library()
        self._api = api = library.api
        model = load_model(library, self._file.path, job, self._settings)
        self._context = open_context(library, model, job, self._settings)
        library.stop_keeping_log()
        self._vocabulary = api.llama_vocab_n_tokens(api.llama_model_get_vocab(model))
        self._has_encoder = api.llama_model_has_encoder(model)
        self._decoder_start = api.llama_model_decoder_start_token(model)
        self._sampler = api.llama_sampler_init_greedy()
        self._prompts = _Batch(library, work.batch, work.prompt_tokens)
        self._step = _Batch(library, work.batch, 1)

    def _call(self, function: Callable[[Any, Any], int], batch: _Batch) -> None:
        status = function(self._context, batch.struct)
        # llama.h gives -2 for a failed allocation.
        if status == -2:
            raise MemoryError("llama.cpp could not allocate its buffers")
        if status:
            raise RuntimeError(f"llama.cpp could not run a step, and gave the status {status}")

    def _begin(self, prompts: Array) -> int:
        """Runs the prompts from an empty cache. Returns the position of the next token."""
        self._api.llama_memory_clear(self._api.llama_get_memory(self._context), False)
        self._prompts.tokens[:] = prompts
        if not self._has_encoder:
            self._call(self._api.llama_decode, self._prompts)
            return self._work.prompt_tokens
        self._call(self._api.llama_encode, self._prompts)
        self._feed(self._decoder_start, 0)
        return 1

    def _feed(self, tokens: Array | int, position: int) -> None:
        self._step.tokens[:, 0] = tokens
        self._step.positions.fill(position)
        self._call(self._api.llama_decode, self._step)

    def _logits(self) -> Array:
        """Waits for the latest step. The array is libllama's own, which the next step rewrites."""
        pointer = self._api.llama_get_logits(self._context)
        memory = self._library.ffi.buffer(pointer, 4 * self._work.batch * self._vocabulary)
        return np.frombuffer(memory, np.float32).reshape(self._work.batch, -1)

    def _choose(self) -> Array | list[int]:
        if self._settings.argmax:
            # The same choice as the sampler's, which first copies the whole vocabulary into a list.
            chosen: Array = self._logits().argmax(axis=1)
            return chosen
        # A negative index counts the outputs from their end.
        rows = range(-self._work.batch, 0)
        return [self._api.llama_sampler_sample(self._sampler, self._context, row) for row in rows]

    def generate(self, prompts: Array) -> Generated:
        start = perf_counter()
        tokens = np.empty((self._work.batch, self._work.new_tokens), np.int64)
        token_s = []
        position = self._begin(prompts)
        for step in range(self._work.new_tokens):
            if step:
                self._feed(tokens[:, step - 1], position + step - 1)
            tokens[:, step] = self._choose()
            token_s.append(perf_counter() - start)
        return Generated(tokens, token_s)

    def forced_logits(self, prompts: Array, forced: Array, keep: KeepLogits) -> None:
        position = self._begin(prompts)
        for step in range(self._work.new_tokens):
            if step:
                self._feed(forced[:, step - 1], position + step - 1)
            keep(step, self._logits().copy())

    def read_back(self) -> ReadBack:
        return read_back(self._library, self._context, self._file, self._job)
