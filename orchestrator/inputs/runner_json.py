"""The JSON that OpenNN's ResNet-50 inference runner writes. docs/opennn.md has its keys."""

import json
import math
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, StringConstraints, ValidationError

from orchestrator.domain import limits
from orchestrator.domain.errors import UsageError
from orchestrator.domain.host import UNKNOWN_HOST, Gpu, Host
from orchestrator.domain.records import Reported
from orchestrator.store import documents

Figure = Annotated[float, Field(ge=1e-9, le=1e15, strict=True)]
Count = Annotated[int, Field(ge=1, le=1_000_000, strict=True)]
Name = Annotated[str, StringConstraints(min_length=1, max_length=200)]
Precision = Literal["fp32", "bf16"]

# Each engine that the runner has, with the key of its version under `machine`.
ENGINES = {"opennn": "opennn", "pytorch": "torch", "tensorflow": "tensorflow"}
_LEAD = "opennn_vs_"
_ADVICE = "Give a file as OpenNN's ResNet-50 inference runner wrote it."


class _Configuration(BaseModel):
    dataset: Literal["cifar10", "cifar100"]
    batch: Count
    runs: Annotated[Count, Field(le=10_000)]


class _Timed(BaseModel):
    samples_per_sec_median: Figure
    samples_per_sec_stdev: Annotated[float, Field(ge=0, le=1e15, strict=True)] | None = None
    ms_per_batch_median: Figure | None = None
    n_ok: Count


class RunnerFile(BaseModel):
    benchmark_id: Name
    run_id: Name
    configuration: _Configuration
    machine: dict[str, Any] | str | None = None
    results: dict[Precision, dict[str, Any]] = Field(min_length=1)

    def _told(self, key: str) -> str | None:
        told = self.machine.get(key) if isinstance(self.machine, dict) else None
        return told.strip().partition("\n")[0][:200] or None if isinstance(told, str) else None

    @property
    def host(self) -> Host:
        """The runner's host. Its `gpu` is a line from nvidia-smi: a name, a comma, the driver."""
        told = self.machine[:200] if isinstance(self.machine, str) else self._told("gpu")
        match = re.fullmatch(r"(.*?)(?:, *(\d+\.[\d.]+))?", told or "unknown GPU", re.DOTALL)
        assert match
        gpu = Gpu(name=match[1], uuid="", memory_bytes=None, capability=(0, 0))
        return UNKNOWN_HOST.model_copy(update={"gpus": [gpu], "driver": match[2]})

    def engines(self, precision: Precision) -> list[str]:
        return [name for name in self.results[precision] if not name.startswith(_LEAD)]

    def reported(self, precision: Precision, engine: str) -> Reported | str:
        """The engine's figures, or the error message that the runner recorded for it."""
        entry = self.results[precision][engine]
        if isinstance(entry, dict) and "samples_per_sec_median" not in entry and entry.get("error"):
            return str(entry["error"])[:400]
        timed = _Timed.model_validate(entry)
        runs, deviation = timed.n_ok, timed.samples_per_sec_stdev
        return Reported(
            samples_per_s=timed.samples_per_sec_median,
            # The runner gives the population standard deviation. Convert it to the sample's.
            stdev=deviation * math.sqrt(runs / (runs - 1)) if deviation and runs > 1 else None,
            batch_ms=timed.ms_per_batch_median,
            runs=runs,
            version=(self._told(ENGINES[engine]) or "").partition("+")[0] or None,
        )


def _refusal(name: str, error: ValidationError, *where: str) -> UsageError:
    first = error.errors()[0]
    key = ".".join([*where, *(str(step)[:40] for step in first["loc"] if step != "[key]")])
    what = "is missing" if first["type"] == "missing" else f"is wrong: {first['msg'].lower()}"
    if first["type"] == "model_type":
        what = "is no JSON object"
    return UsageError(f"{name}: {key or 'it'} {what}. {_ADVICE}")


def _once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"{next(k for k in mapping if keys.count(k) > 1)!r:.40} is given twice")
    return mapping


def _parsed(path: Path, name: str) -> Any:
    text = documents.text(path, name, "file to import", limits.IMPORT_BYTES, quote='"')
    try:
        parsed = json.loads(text, object_pairs_hook=_once)
        # A lone surrogate is valid in JSON but cannot be encoded as UTF-8, so this raises.
        json.dumps(parsed, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        raise UsageError(f"{name}, line {error.lineno}: not JSON: {error.msg}. {_ADVICE}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{name} cannot be read: {error!s:.100}. {_ADVICE}") from None
    return parsed


def read(path: Path, name: str) -> RunnerFile:
    try:
        file = RunnerFile.model_validate(_parsed(path, name))
    except ValidationError as error:
        raise _refusal(name, error) from None
    if "train" in file.benchmark_id.lower():
        raise UsageError(f"{name} is of training ({file.benchmark_id}). {_ADVICE}")
    for precision in file.results:
        if not file.engines(precision):
            raise UsageError(f"{name}: results.{precision} names no engine. {_ADVICE}")
        for engine in file.engines(precision):
            if engine not in ENGINES:
                raise UsageError(f"{name}: the runner has no engine {engine!r:.40}. {_ADVICE}")
            try:
                file.reported(precision, engine)
            except ValidationError as error:
                raise _refusal(name, error, "results", precision, engine) from None
    return file
