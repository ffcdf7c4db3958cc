"""The flags. Values stay text here: domain/options.py parses them, as it does a suite's."""

from collections.abc import Callable
from typing import Annotated, Any

import typer

Complete = Callable[[str], list[str]]


def _among(choices: Callable[[], list[str]]) -> Complete:
    def complete(incomplete: str) -> list[str]:
        before, comma, last = incomplete.rpartition(",")
        return [before + comma + choice for choice in choices() if choice.startswith(last)]

    return complete


def _contenders() -> list[str]:
    from orchestrator.store import shipped

    frameworks = shipped.catalog().frameworks
    paths = [
        f"{name}:{path}" for name, each in frameworks.items() for path in ("best", *each.paths)
    ]
    return ["all", *frameworks, *paths]


def _models() -> list[str]:
    from orchestrator.store import shipped

    return [name for name, each in shipped.catalog().models.items() if "inference" in each.tasks]


def _suites() -> list[str]:
    from orchestrator.store import shipped

    return list(shipped.suites())


def _flag(
    metavar: str, about: str, *names: str, choices: Callable[[], list[str]] | None = None
) -> Any:
    if choices is None and "|" in metavar:
        choices = [word for word in metavar.split("|") if word.islower()].copy
    complete = _among(choices) if choices else None
    return typer.Option(*names, metavar=metavar, help=about, autocompletion=complete)


Text = str | None
# May be given more than once.
Texts = list[str] | None

Frameworks = Annotated[
    Texts,
    _flag(
        "all|CONTENDER,...",
        "Contenders, as FRAMEWORK[@VERSION][:PATH]. Default: all (opennn, pytorch, tensorflow).",
        "--frameworks",
        "--engines",
        choices=_contenders,
    ),
]
Suite = Annotated[Text, _flag("NAME|FILE", "A suite; flags override it.", choices=_suites)]
From = Annotated[Text, _flag("RESULT", "Repeat a result's plan, seeds and locks.", "--from")]
Resume = Annotated[Text, _flag("RESULT", "Run what an interrupted result lacks.")]
Model = Annotated[
    Texts, _flag("NAME|FILE.onnx|FILE.py:FACTORY", "Default: resnet50.", choices=_models)
]
Axes = Annotated[Texts, _flag("NAME=SIZE,...", "Your model's dynamic axes.", "--axes", "--axis")]
ContenderDir = Annotated[Texts, _flag("FOLDER", "A contender of your own.")]
ImageSize = Annotated[Texts, _flag("N,...", "The side of the square input. Default: the model's.")]
SequenceLength = Annotated[Texts, _flag("N,...", "Tokens of a text, with padding. Default: 128.")]
Task = Annotated[Texts, _flag("inference|training|matmul|transfer|loader", "Default: inference.")]
Inputs = Annotated[Texts, _flag("resident|host", "host: each pass copies its input to the device.")]
MatrixSize = Annotated[Texts, _flag("N,...", "For matmul. Default: 128 to 4096.")]
TransferSize = Annotated[Texts, _flag("BYTES,...", "For transfer. Default: 4KiB to 256MiB.")]
Workers = Annotated[Texts, _flag("N,...", "For loader. Default: 1, 2, 4 and so on to the cores.")]
EpochSamples = Annotated[Text, _flag("N", "For training's projected epoch. Default: the model's.")]
LatencyBudget = Annotated[Text, _flag("TIME", "Name the fastest cell whose p99 meets it, as 20ms.")]
Price = Annotated[Texts, _flag("DEVICE=PRICE,...", "Of an hour, as in cpu=0.40,cuda=3.00.")]
Scenario = Annotated[
    Text, _flag("throughput|latency", "Queue passes (default), or synchronise each.")
]
Batch = Annotated[
    Texts, _flag("N|max", "Of each instance; max is the largest that fits. Default: the model's.")
]
Precision = Annotated[
    Texts,
    _flag(
        "fp32|fp32-strict|bf16|fp16|bf32|int8|both",
        "cuda=fp16 is for that device alone. Default: fp32, and on a GPU also bf16, or else fp16.",
    ),
]
Device = Annotated[Texts, _flag("auto|cpu|cuda|cuda:N", "Default: auto, a GPU if there is one.")]
Dataset = Annotated[
    Text, _flag("synthetic|cifar10|cifar100|FOLDER", "The input. Default: synthetic.")
]
Weights = Annotated[
    Text,
    _flag(
        "FILE|HUB_ID|hub",
        "Safetensors, a state dict, a hub id, or each model's own. Default: seeded.",
    ),
]
Seed = Annotated[Text, _flag("N", "For weights, inputs and order. Default: 0.")]
Runs = Annotated[Text, _flag("N", "Exactly this many rounds. Default: 5, then as --settle says.")]
Settle = Annotated[
    Text,
    _flag(
        "on|off",
        "Add rounds until there is a winner, or a tie within 5%. Default: on, unless --runs or "
        "--until is given.",
    ),
]
StretchRuns = Annotated[
    Text,
    _flag(
        "on|off",
        "Time workers that are slow to start for longer, up to 12s. Default: on, unless --runs, "
        "--until or --run-seconds is given.",
    ),
]
Until = Annotated[Text, _flag("SHARE", "Add rounds until each interval is within this, as 2%.")]
MaxTime = Annotated[
    Text,
    _flag(
        "TIME", "For all rounds together. Default: rounds are added for 3m a case; --until: 30m."
    ),
]
RunSeconds = Annotated[Text, _flag("TIME", "How long each run is timed. Default: 3s or more.")]
Threads = Annotated[Text, _flag("N", "Default: the physical cores that may be used.")]
Instances = Annotated[Texts, _flag("N|socket", "Pinned workers that run side by side.")]
CoresPerInstance = Annotated[Texts, _flag("N,...", "Alone: as many instances as fit.")]
Layout = Annotated[Texts, _flag("LAYOUT,...", "Layouts with batches, as in 4-cores@1,socket@64.")]
Ceiling = Annotated[Text, _flag("on|off|fresh", "The machine's peak FLOP/s. Default: on, cached.")]
Profile = Annotated[
    bool | None, typer.Option("--profile", help="One more run of each cell, under a profiler.")
]
Schedule = Annotated[
    Text, _flag("auto|sequential|alternate", "Default: alternate on a CPU if memory allows.")
]
TuneBudget = Annotated[Text, _flag("TIME", "For tuning one contender. Default: 10m.")]
Tuning = Annotated[
    Text,
    _flag(
        "auto|fresh|full",
        "auto (default) reuses an earlier choice of path; fresh tunes again; full also tries the "
        "candidates that seem unable to win.",
    ),
]
Timeout = Annotated[Text, _flag("TIME", "For any one step of a worker. Default: 30m.")]
IdleTimeout = Annotated[
    Text, _flag("TIME", "For a worker that neither replies nor computes. Default: 2m.")
]
FailSlower = Annotated[
    Text, _flag("SHARE", "Exit 1 if a cell is shown to have lost more than this, as 5%.")
]
Strict = Annotated[
    bool | None,
    typer.Option(
        "--strict", help="Exit 3 if the gate is undecided, or a named contender is not measured."
    ),
]
Drift = Annotated[
    Text, _flag("SHARE", "The machine's deviation between results. Default: that between runs.")
]
Monitor = Annotated[Text, _flag("on|off", "Read energy, clocks and the like. Default: on.")]
Margin = Annotated[Text, _flag("SHARE", "Within this, speeds are equivalent. Default: 2%.")]
Quick = Annotated[
    bool | None, typer.Option("--quick", help="One short run; no basis for a verdict.")
]
Runtime = Annotated[Text, _flag("auto|docker|local", "Default: docker if an engine answers.")]
Local = Annotated[Texts, _flag("NAME,...", "Use the local runtime for these frameworks alone.")]
Python = Annotated[Texts, _flag("NAME=INTERPRETER", "Use your own environment for a framework.")]
BaseImage = Annotated[Texts, _flag("[NAME=]IMAGE", "Build on this image. (FAIRLAP_BASE_IMAGE)")]
OpenNN = Annotated[
    Text, _flag("FOLDER", "Your build folder or installation of OpenNN. (FAIRLAP_OPENNN)")
]
BuildNetwork = Annotated[Text, _flag("NAME", "Such as host. (FAIRLAP_BUILD_NETWORK)")]
CaBundle = Annotated[Text, _flag("FILE", "Certificates for downloads. (FAIRLAP_CA_BUNDLE)")]
Proxy = Annotated[Text, _flag("URL", "For downloads. Default: http_proxy and https_proxy.")]
IndexUrl = Annotated[Text, _flag("URL", "Another package index. (FAIRLAP_INDEX_URL)")]
Slurm = Annotated[
    bool | None, typer.Option("--slurm/--no-slurm", help="Run each case as a job of Slurm's.")
]
SlurmPartition = Annotated[Text, _flag("NAME", "Default: the cluster's.")]
SlurmGpus = Annotated[Text, _flag("[TYPE:]N", "For each job on a GPU; makes --device auto cuda.")]
SlurmTime = Annotated[Text, _flag("TIME", "For each job, as 2h. Default: the partition's.")]
SlurmExclusive = Annotated[Text, _flag("on|off", "A whole node for each job. Default: on.")]
SlurmOption = Annotated[Texts, _flag("NAME=VALUE", "Any other of sbatch's, as account=lab.")]
Charts = Annotated[Text, _flag("on|off|all", "Default: on, up to a limit. (FAIRLAP_CHARTS)")]
Anonymize = Annotated[
    bool | None,
    typer.Option("--anonymize", help="For sharing: no host names, user names or paths."),
]
History = Annotated[bool, typer.Option("--history", help="Plot cells across all stored results.")]
Out = Annotated[Text, _flag("FOLDER", "For the page. Default: one under --results-dir.")]
ResultsDir = Annotated[Text, _flag("FOLDER", "Default: results.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say what would be done.")]
Verbose = Annotated[
    bool, typer.Option("--verbose", "-v", help="Print every figure, pair and note.")
]
Json = Annotated[bool, typer.Option("--json", help="Print only JSON on stdout.")]
