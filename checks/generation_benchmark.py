"""`make bench-generation`: the engines against llama-bench, plain `generate` and the bandwidth of
the memory, in one alternating run.

llama-bench cannot keep its cache in fp32, so only a run below fp32 compares like with like there.
"""

import sys
from functools import partial
from statistics import fmean, median

from checks import alternating, timers
from checks.targets import judge
from orchestrator.analysis import tokens
from orchestrator.analysis.generation import summarize_generation
from orchestrator.domain.records import Setup
from orchestrator.domain.run import Run, Turn
from orchestrator.measure.ceilings import program_entry
from orchestrator.measure.prepared_cell import PreparedCell
from orchestrator.measure.runner import Runner

LLAMA_BENCH, PLAIN, BANDWIDTH = "llama-bench", "plain generate", "bandwidth"
_READ_SECONDS = 0.4


class Peer(timers.Timer):
    """A program that runs one pass in each turn, and answers with its mean time per token."""

    def start(self, timeout: float | None = None) -> None:
        self._workers.start(self.entry.timeout)
        self._pass_s = min(self._time(2)) * self.entry.cell.case.value_of("new_tokens")
        self._turn = {"lead_in": 0, "timings": 1, "depth": 1}
        self._rest()


class Reader(timers.Timer):
    """The ceiling's program. Each turn gives its fastest kernel's seconds for each gigabyte."""

    def _read(self, kernel: str) -> float:
        (reply,) = self._workers.ask("read", kernel=kernel, seconds=_READ_SECONDS)
        return float(median(reply["seconds"]))

    def start(self, timeout: float | None = None) -> None:
        _, (said,) = self._workers.start(self.entry.timeout)
        self._kernel = min(said["kernels"], key=self._read)
        self._gigabytes = said["buffer_bytes"] / 1e9
        self._pass_s = _READ_SECONDS
        self._rest()

    def take_turn(self, resident: int) -> None:
        self._wake()
        self.run.turns.append(Turn(depth=1, seconds=[self._read(self._kernel) / self._gigabytes]))
        self._rest()


def _makers(entries: dict[str, PreparedCell]) -> dict[str, alternating.MakeRunner]:
    makers: dict[str, alternating.MakeRunner] = {}
    for entry in entries.values():
        framework = entry.framework
        makers[f"{framework.name}:{entry.path}"] = partial(Runner, entry, shares=True)
        if framework.name == "llamacpp":
            makers[LLAMA_BENCH] = partial(Peer, timers.bare(entry, "llama_bench.py"))
        if framework.name == "pytorch" and entry.cell.case.precision == "fp32":
            assert framework.bandwidth
            plain = program_entry(entry, framework, entry.site, framework.command)
            makers[PLAIN] = partial(Peer, timers.bare(plain, "plain_generate.py"))
            reader = program_entry(entry, framework, entry.site, framework.bandwidth)
            makers[BANDWIDTH] = partial(Reader, reader)
    return makers


def _per_second(run: Run) -> float:
    """Tokens of one sequence, by the mean as llama-bench counts them. For the ceiling, GB."""
    return 1 / (tokens.mean_gap_s(run) or fmean(s for turn in run.turns for s in turn.seconds))


def _gigabytes_per_s(entry: PreparedCell, run: Run) -> float:
    model = entry.fixture.record.generation
    summary = summarize_generation(entry.cell.case, model, Setup(), [run], [run])
    assert summary
    assert summary.decoding
    return summary.decoding.bytes_per_s / 1e9


def main() -> int:
    count, launches, flags = alternating.arguments(
        __doc__,
        model="HuggingFaceTB/SmolLM2-135M-Instruct",
        frameworks="pytorch,openvino,onnxruntime,llamacpp",
        precision="fp32",
        run_seconds="2.4",
        runtime="local",
    )
    if flags.get("batch", "1") != "1":
        sys.exit("llama-bench decodes one sequence, so this benchmark has no --batch.")
    with alternating.prepared(task="generation", **flags) as ready:
        if len(ready.entries) < len(flags["frameworks"].split(",")):
            sys.exit("The targets cannot be judged. Leave that engine out of --frameworks.")
        makers = _makers(ready.entries)
        runs = alternating.measured(ready.bench, makers, count, launches, lambda run, _: run)
    entries = {f"{entry.framework.name}:{entry.path}": entry for entry in ready.entries.values()}
    rates = {name: list(map(_per_second, its)) for name, its in runs.items()}
    for name in (name for name in rates if name != BANDWIDTH):
        read_back = runs[name][0].read_back
        held = read_back.generation if read_back else None
        cache = f", with a cache in {held.cache_precision}" if held else ""
        print(f"{name}: {1000 / median(rates[name]):.2f} ms per token{cache}")
    targets = {"llamacpp": (LLAMA_BENCH, 0.98), "pytorch": (PLAIN, 1.5)}
    met = []
    for name, entry in entries.items():
        peer, least = targets.get(entry.framework.name, (None, 0))
        if peer in rates:
            met.append(judge(f"{name} over {peer}", rates[name], rates[peer], least))
    if BANDWIDTH in rates:
        print(f"The memory is read at {median(rates[BANDWIDTH]):.1f} GB/s.")
        fastest = max(entries, key=lambda name: median(rates[name]))
        reached = [_gigabytes_per_s(entries[fastest], run) for run in runs[fastest]]
        met.append(judge(f"{fastest} over the bandwidth", reached, rates[BANDWIDTH], 0.7))
    if not met:
        sys.exit("No target applies. Add llamacpp to --frameworks, or pytorch at fp32.")
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
