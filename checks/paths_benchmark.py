"""`make bench-paths`: every candidate, the choice of `best` and the ceiling, alternating."""

import sys
from functools import partial
from statistics import median

from checks import alternating
from checks.targets import WITHIN_3_PERCENT, judge
from checks.timers import Timer
from orchestrator.analysis.statistics import paired_ratio
from orchestrator.measure.ceilings import kernel_entry
from orchestrator.measure.runner import Runner
from orchestrator.report.figures import factor

GAINS = {("pytorch", "cpu"): 1.4, ("tensorflow", "cpu"): 5.0}
PYTORCH_ON_A_GPU = {"fp32": 1.25, "bf16": 1.45}
CEILING = "ceiling"


def main() -> int:
    count, launches, flags = alternating.arguments(
        __doc__, frameworks="all,openvino,onnxruntime", run_seconds="0.8"
    )
    with alternating.prepared(**flags) as ready:
        makers: dict[str, alternating.MakeRunner] = {}
        for name, entry in ready.entries.items():
            case, spec = entry.cell.case, entry.framework
            paths = spec.candidates_for(case)
            for path in paths if name == spec.name else [entry.path]:
                runner = partial(Runner, ready.on_path(entry, path), shares=True)
                makers[f"{spec.name}:{path}"] = runner
        peaks = ready.preparation.peaks(ready.entries)
        for framework, site in ready.preparation.libraries(ready.entries):
            if site.key in [peak.library for peak in peaks[:2]]:
                makers[f"{CEILING}:{site.key}"] = partial(
                    Timer, kernel_entry(entry, framework, site)
                )
        speeds = alternating.speeds(ready.bench, makers, count, launches)

    def fastest(among: list[str]) -> str:
        return max(among, key=lambda name: median(speeds[name]))

    def of(owner: str) -> list[str]:
        return [name for name in makers if name.startswith(f"{owner}:")]

    for name in makers:
        stock = speeds.get(f"{name.partition(':')[0]}:stock")
        ratio = paired_ratio(speeds[name], stock) if stock and stock is not speeds[name] else None
        over = f", {factor(ratio.value, ratio.interval())} over stock" if ratio else ""
        print(f"{name}: {median(speeds[name]):,.1f} samples/s{over}")
    winners = {n: f"{n}:{e.path}" for n, e in ready.entries.items() if n == e.framework.name}
    gains, met = GAINS | {("pytorch", "cuda"): PYTORCH_ON_A_GPU.get(case.precision, 0)}, []
    for name, best in winners.items():
        leader, gain = fastest(of(name)), gains.get((name, case.device_kind))
        if gain and f"{name}:stock" in speeds:
            met.append(
                judge(f"best ({best}) over stock", speeds[best], speeds[f"{name}:stock"], gain)
            )
        met.append(
            judge(
                f"best ({best}) over {leader}", speeds[best], speeds[leader], least=WITHIN_3_PERCENT
            )
        )
    if of(CEILING):
        leader = fastest([*winners.values()] or [n for n in makers if n not in of(CEILING)])
        ceiling = fastest(of(CEILING))
        met.append(judge(f"{leader} over {ceiling}", speeds[leader], speeds[ceiling], least=0.75))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
