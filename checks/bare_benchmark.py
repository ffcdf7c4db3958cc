"""`make bench-bare`: each contender against a bare loop of its path, and OpenVINO against its own
benchmark_app, in one alternating run."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import median

from checks import alternating, timers
from checks.targets import judge
from orchestrator.measure.entry import Entry
from orchestrator.measure.runner import Runner

APP = "benchmark_app"


def _compiled(entry: Entry, prefix: str) -> Entry:
    """The bare loop in C++, against the user's installation, with its worker's own CMake."""
    build, tools = entry.workshop.temporary("bare"), Path(entry.site.environment.location).parent
    env = os.environ | {"PATH": f"{tools}:{os.environ['PATH']}"}
    configure = [
        "-S",
        str(timers.BARE),
        "-B",
        str(build),
        "-GNinja",
        f"-DCMAKE_PREFIX_PATH={prefix}",
    ]
    for arguments in (configure, ["--build", str(build)]):
        subprocess.run([tools / "cmake", *arguments], env=env, check=True, stdout=sys.stderr)
    case = entry.cell.case
    sizes = map(str, (case.batch, case.image_size, entry.threads))
    return timers.running(entry, [str(build / "bare"), *sizes])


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
