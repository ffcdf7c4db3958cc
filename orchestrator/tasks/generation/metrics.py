"""The metrics of text generation. docs/statistics.md defines each."""

from collections.abc import Callable
from functools import partial

from orchestrator.analysis import passes, tokens
from orchestrator.analysis.readings import spent
from orchestrator.domain.metric import Metric
from orchestrator.domain.run import Run
from orchestrator.domain.work import Case


def _milliseconds(seconds_of: Callable[[Run], float | None], run: Run, case: Case) -> float | None:
    seconds = seconds_of(run)
    return seconds and 1000 * seconds


def _tokens_per_s(run: Run, case: Case) -> float:
    return case.batch * int(case.value_of("new_tokens")) / passes.pass_time(run)


def _peak_host_mb(run: Run, case: Case) -> float | None:
    return run.peak_host_memory_bytes and run.peak_host_memory_bytes / 1e6


def _peak_gpu_mb(run: Run, case: Case) -> float:
    # The reading is of the whole GPU, so it counts only while no other worker was resident.
    alone = (window for window in run.windows if window.workers == 1)
    return max((window.gpu_memory_bytes or 0 for window in alone), default=0) / 1e6


def _millijoules_per_token(source: str, run: Run, case: Case) -> float | None:
    per_sequence, _, _ = spent([run], source, case)
    return 1000 * per_sequence[0] / int(case.value_of("new_tokens")) if per_sequence else None


TIME_PER_TOKEN = Metric(
    name="time_per_token",
    title="time per token",
    unit="ms",
    more_is_better=False,
    measure=partial(_milliseconds, tokens.median_gap_s),
    header="ms/token",
)
TIME_TO_FIRST_TOKEN = Metric(
    name="time_to_first_token",
    title="time to first token",
    unit="ms",
    more_is_better=False,
    measure=partial(_milliseconds, tokens.first_token_s),
    header="first token ms",
)
TIME_PER_TOKEN_P99 = Metric(
    name="time_per_token_p99",
    title="p99 time per token",
    unit="ms",
    more_is_better=False,
    measure=partial(_milliseconds, tokens.p99_gap_s),
    header="p99 ms/token",
    needs=f"{tokens.FEWEST_GAPS_FOR_P99} gaps between tokens in a run; raise --run-seconds",
)
MEAN_TIME_PER_TOKEN = Metric(
    name="mean_time_per_token",
    title="mean time per token",
    unit="ms",
    more_is_better=False,
    measure=partial(_milliseconds, tokens.mean_gap_s),
    header="mean ms/token",
)
TOKENS_PER_S = Metric(
    name="tokens_per_s",
    title="throughput",
    unit="tokens/s",
    more_is_better=True,
    measure=_tokens_per_s,
)
PEAK_MEMORY = Metric(
    name="peak_memory",
    title="peak RAM",
    unit="MB",
    more_is_better=False,
    measure=_peak_host_mb,
    needs="Linux's /proc",
)
PEAK_GPU_MEMORY = Metric(
    name="peak_gpu_memory",
    title="peak GPU memory",
    unit="MB",
    more_is_better=False,
    measure=_peak_gpu_mb,
    needs="a GPU, --monitor on and --schedule sequential",
)
GPU_ENERGY_PER_TOKEN = Metric(
    name="gpu_energy_per_token",
    title="GPU energy per token",
    unit="mJ",
    more_is_better=False,
    measure=partial(_millijoules_per_token, "gpu"),
    header="GPU mJ/token",
    needs="a GPU's energy counter, and --monitor on",
)
CPU_ENERGY_PER_TOKEN = Metric(
    name="cpu_energy_per_token",
    title="CPU energy per token",
    unit="mJ",
    more_is_better=False,
    measure=partial(_millijoules_per_token, "cpu"),
    header="CPU mJ/token",
    needs="a readable energy counter of the CPU, and --monitor on",
)
METRICS = (
    TIME_PER_TOKEN,
    TIME_TO_FIRST_TOKEN,
    TIME_PER_TOKEN_P99,
    MEAN_TIME_PER_TOKEN,
    TOKENS_PER_S,
    PEAK_MEMORY,
    PEAK_GPU_MEMORY,
    GPU_ENERGY_PER_TOKEN,
    CPU_ENERGY_PER_TOKEN,
)
