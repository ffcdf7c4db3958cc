"""`make bench-hub`: each engine's `best` on hub models, against that engine driven without Fairlap.

OpenVINO is driven by its benchmark_app. PyTorch and ONNX Runtime are driven by their plain,
documented calls, since optimum-benchmark 0.6 runs only with transformers 4. All get the same
inputs, and ONNX Runtime and OpenVINO get the model as Fairlap exported it.
"""

import sys
from functools import partial
from statistics import median

from checks import alternating, timers
from checks.hub_check import MODELS
from checks.targets import judge, tell
from orchestrator.measure.runner import Runner

_LEAST = 0.98
# For each engine: how it is driven without Fairlap, the script, and the path whose files it gets.
_PEERS = {
    "pytorch": ("the model library's plain API", "hub_pytorch.py", "eager"),
    "onnxruntime": ("ONNX Runtime's plain API", "hub_onnxruntime.py", "stock"),
    "openvino": ("benchmark_app", "hub_benchmark_app.py", "stock"),
}


def _benchmark(hub_id: str, count: int, launches: int | None, flags: dict[str, str]) -> list[bool]:
    with alternating.prepared(**flags | {"model": hub_id}) as ready:
        met = [
            tell(f"{hub_id}, {contender.name}: not measured", f">= {_LEAST}", False)
            for contender in ready.bench.request.contenders
            if contender.name not in ready.entries
        ]
        # One pair at a time, since a frozen worker keeps its memory.
        for entry in ready.entries.values():
            name = f"{entry.framework.name}:{entry.path}"
            peer, script, path = _PEERS[entry.framework.name]
            makers: dict[str, alternating.MakeRunner] = {
                name: partial(Runner, entry, shares=True),
                "peer": partial(timers.Timer, timers.bare(ready.on_path(entry, path), script)),
            }
            ours, theirs = map(
                alternating.speeds(ready.bench, makers, count, launches).__getitem__, makers
            )
            print(f"{name}: {median(ours):,.2f} samples/s; {peer}: {median(theirs):,.2f}")
            met.append(judge(f"{hub_id}, {name} over {peer}", ours, theirs, _LEAST))
    return met


def main() -> int:
    count, launches, flags = alternating.arguments(
        __doc__,
        rounds="10",
        model=",".join(MODELS),
        frameworks=",".join(_PEERS),
        run_seconds="2",
        runtime="local",
    )
    hub_ids = flags["model"].split(",")
    met = [ok for hub_id in hub_ids for ok in _benchmark(hub_id, count, launches, flags)]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
