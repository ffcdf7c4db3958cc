"""Recordings, turned into a model's input by its own feature extractor."""

from pathlib import Path

import numpy as np
import soundfile
import soxr
from transformers import AutoFeatureExtractor

from workloads.harness.tensors import Array, Tensors
from workloads.reference.samples import Drawn, described_inputs, first_few
from workloads.reference.subject import RefusalError, Request

# How much of a recording is decoded for a feature extractor that does not say what it takes.
_LONGEST_S = 60


class AudioReader:
    def __init__(self, like: Tensors, request: Request, drawn: Drawn, source: Path) -> None:
        assert request.data
        self.per_batch = request.batch
        self._like, self._drawn, self._folder = like, drawn, source / "user-data"
        self._extractor = AutoFeatureExtractor.from_pretrained(
            source / "user-processor",
            local_files_only=True,
            trust_remote_code=request.data["trust_remote_code"],
        )
        self._name = self._extractor.model_input_names[0]
        if self._name not in like or not hasattr(self._extractor, "sampling_rate"):
            raise RefusalError(
                f"--inputs holds audio, from which its processor makes {self._name}, and its "
                f"inputs are {described_inputs(like)}. Give it arrays in an .npz file"
            )
        self._rate: int = self._extractor.sampling_rate
        # The input's length, in values of the waveform or in frames of features. Whisper's
        # extractor has a length of its own, which it counts in values of the waveform.
        example, own_length = like[self._name], getattr(self._extractor, "n_samples", None)
        self._length = own_length or example.shape[1]
        is_waveform = own_length or example.ndim == 2
        self._seconds = self._length / self._rate if is_waveform else _LONGEST_S
        self.notes = self._notes()

    def _opened(self, number: int) -> soundfile.SoundFile:
        try:
            recording = soundfile.SoundFile(self._folder / str(number))
        except soundfile.LibsndfileError as error:
            raise self._unreadable(number, error.error_string) from error
        if not recording.frames:
            raise self._unreadable(number, "it is empty")
        return recording

    def _shown(self, number: int) -> str:
        return f"'{self._drawn.name}/{self._drawn.names[number]}'"

    def _unreadable(self, number: int, cause: str) -> RefusalError:
        return RefusalError(
            f"the recording {self._shown(number)} cannot be read: {cause.rstrip('.')}. "
            "Replace or remove that file"
        )

    def _notes(self) -> list[str]:
        cut, count = [], len(self._drawn.names)
        for number in range(count):
            with self._opened(number) as recording:
                if recording.frames / recording.samplerate > self._seconds:
                    cut.append(self._shown(number))
        note = (
            f"Recordings that are longer than the input's {self._seconds:.3g} s are cut short: "
            f"{len(cut):,} of {count:,} ({first_few(sorted(cut))})."
        )
        return [note] if cut else []

    def _waveform(self, number: int) -> Array:
        with self._opened(number) as recording:
            frames = int(self._seconds * recording.samplerate) + 1
            try:
                channels = recording.read(frames, "float32", always_2d=True)
            except soundfile.LibsndfileError as error:
                raise self._unreadable(number, error.error_string) from error
            mono: Array = channels.mean(axis=1)
            if recording.samplerate != self._rate:
                mono = soxr.resample(mono, recording.samplerate, self._rate)
        return mono

    def batch(self, numbers: list[int]) -> Tensors:
        features = self._extractor(
            [self._waveform(number) for number in numbers],
            sampling_rate=self._rate,
            padding="max_length",
            max_length=self._length,
            truncation=True,
            return_attention_mask=True,
            return_tensors="np",
        )
        inputs = {name: np.asarray(features[name]) for name in features if name in self._like}
        for name, values in inputs.items():
            if values.shape != self._like[name].shape:
                raise RefusalError(
                    f"its processor makes {name} of shape {list(values.shape)} from audio, and the "
                    f"model takes {list(self._like[name].shape)}. Correct --axes"
                )
        return inputs


reader = AudioReader
