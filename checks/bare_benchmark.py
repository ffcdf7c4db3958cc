"""`make bench-bare`: each contender against a bare loop of its path, and OpenVINO against its own
benchmark_app, in one alternating run."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import median

from checks import alternating, timers
from checks.targets import judge
from orchestrator.measure.prepared_cell import PreparedCell
from orchestrator.measure.runner import Runner
from orchestrator.runtimes import installation
from orchestrator.store import shipped

APP = "benchmark_app"


def _compiled(entry: PreparedCell, given: str) -> PreparedCell:
    """The bare loop in C++, compiled against the user's library just as its worker is."""
    framework, python = entry.framework, Path(entry.site.environment.location)
    assert framework.installation
    prefix = entry.workshop.temporary("bare")
    installation.as_one_prefix(installation.find(framework, framework.installation, given), prefix)
    script = shipped.workloads() / framework.name / framework.installation.compile
    arguments = (prefix, "--project", timers.BARE, "--target", "bare")
    subprocess.run([python, script, *map(str, arguments)], check=True, stdout=sys.stderr)
    case = entry.cell.case
    sizes = map(str, (case.batch, case.image_size, entry.threads))
    return timers.running(entry, [str(python.with_name("bare")), *sizes])


def main() -> int:
    count, launches, flags = alternating.arguments(
        __doc__, frameworks="opennn:stock,pytorch,tf,ov,ort", run_seconds="0.8", runtime="local"
    )
    with alternating.prepared(**flags) as ready:
        makers: dict[str, alternating.MakeRunner] = {}
        pairs, prefix = [], ready.bench.request.options.opennn or ""
        for entry in ready.entries.values():
            name = f"{entry.framework.name}:{entry.path}"
            loop = _compiled(entry, prefix) if entry.framework.installation else timers.bare(entry)
            makers[name] = partial(Runner, entry, shares=True)
            makers[f"bare {name}"] = partial(timers.Timer, loop)
            pairs.append((name, f"bare {name}", 0.99))
            if entry.framework.name == "openvino":
                app = timers.bare(ready.on_path(entry, "stock"), "benchmark_app.py")
                makers[APP] = partial(timers.Timer, app)
                pairs.append((name, APP, 0.98))
        speeds = alternating.speeds(ready.bench, makers, count, launches)
    for name in makers:
        print(f"{name}: {median(speeds[name]):,.1f} samples/s")
    met = [judge(f"{a} over {b}", speeds[a], speeds[b], least) for a, b, least in pairs]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
