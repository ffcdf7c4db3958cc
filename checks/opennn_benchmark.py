"""`make bench-opennn`: two builds of OpenNN that you bring, in one alternating run.

Usage: python -m checks.opennn_benchmark BUILD OTHER_BUILD [ROUNDS] [FLAGS]. Give one build without
MKL and one with it to learn what MKL is worth on this processor.
"""

import sys
from dataclasses import replace
from functools import partial
from statistics import median

from checks import alternating
from orchestrator.analysis.statistics import paired_ratio
from orchestrator.measure.environments import WorkerEnvironments
from orchestrator.measure.runner import Runner


def main(builds: list[str]) -> None:
    count, launches, flags = alternating.arguments(
        __doc__,
        frameworks="opennn:split,opennn:dense,opennn:folded",
        rounds="10",
        run_seconds="1.5",
    )
    makers: dict[str, alternating.MakeRunner] = {}
    with alternating.prepared(**flags, opennn=builds[0]) as ready:
        bench, host = ready.bench, ready.bench.host()
        options = bench.request.options.model_copy(update={"opennn": builds[1]})
        sites = WorkerEnvironments(
            bench.request.catalog, options, bench.cookbook, bench.runtime, bench.local
        )
        for name, entry in ready.entries.items():
            site = sites.build(sites.order(entry.cell.contender, entry.cell.case.device, host))
            makers[f"first {name}"] = partial(Runner, entry, shares=True)
            makers[f"second {name}"] = partial(Runner, replace(entry, site=site), shares=True)
        speeds = alternating.speeds(bench, makers, count, launches)
    for name in ready.entries:
        first, second = speeds[f"first {name}"], speeds[f"second {name}"]
        ratio = paired_ratio(second, first)
        interval = " to ".join(f"{bound:.2f}" for bound in ratio.interval() or ())
        print(
            f"{name}: {median(first):,.0f} and {median(second):,.0f} samples/s; "
            f"the second over the first: {ratio.value:.2f} ({interval})"
        )


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main([sys.argv.pop(1), sys.argv.pop(1)])
