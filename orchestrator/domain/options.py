"""Everything that a user can ask of a run. A field's name is its flag's and its suite key's."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from orchestrator.domain import slurm_values as s
from orchestrator.domain import values as v
from orchestrator.domain import work_values as w
from orchestrator.domain.errors import UsageError, unknown
from orchestrator.domain.work import Frozen

MAX = "max"


class Options(Frozen):
    frameworks: Annotated[list[str], v.several(v.word, repeats=True)] = ["all"]
    contender_dir: Annotated[list[str], v.several(v.text)] = []
    model: Annotated[list[str], v.several(v.text)] = ["resnet50"]
    # None, here and for the batch, stands for each model's own.
    image_size: Annotated[list[int | str] | None, v.several(w.image_size)] = None
    axes: Annotated[dict[str, int], w.axes] = {}
    sequence_length: Annotated[list[int] | None, v.several(v.whole(1, 100_000))] = None
    # With commas between several.
    task: Annotated[str, w.tasks] = "inference"
    inputs: Annotated[list[str], v.several(v.choice("resident", "host"))] = ["resident"]
    matrix_size: Annotated[list[int] | None, v.several(v.whole(1, 65_536))] = None
    transfer_size: Annotated[list[int] | None, v.several(w.byte_size)] = None
    workers: Annotated[list[int] | None, v.several(v.whole(0, 1024))] = None
    scenario: Annotated[str, v.choice("throughput", "latency")] = "throughput"
    batch: Annotated[list[int | str] | None, v.several(w.batch)] = None
    # None for each device's own: fp32 and bf16 on a GPU, fp32 on a CPU.
    precision: Annotated[list[str] | None, w.precisions] = None
    device: Annotated[list[str], v.several(w.device)] = ["auto"]
    dataset: Annotated[str, v.text] = "synthetic"
    weights: Annotated[str | None, v.text] = None
    seed: Annotated[int, v.whole(0, 2**63 - 1)] = 0

    runs: Annotated[int, v.whole(1, 10_000)] = 5
    # These two are on where the user has not fixed the rounds; see `with_default_effort`. Results
    # that were stored without them had neither.
    settle: Annotated[bool, v.switch] = False
    stretch_runs: Annotated[bool, v.switch] = False
    until: Annotated[float | None, v.positive_share] = None
    max_time: Annotated[float | None, v.positive_seconds(most_hours=720)] = None
    run_seconds: Annotated[float, v.positive_seconds()] = 3.0
    threads: Annotated[int | None, w.cores] = None
    instances: Annotated[list[int | str], v.several(w.instances)] = []
    cores_per_instance: Annotated[list[int], v.several(w.cores)] = []
    layout: Annotated[list[str], v.several(w.layout)] = []
    schedule: Annotated[str, v.choice("auto", "sequential", "alternate")] = "auto"
    tune_budget: Annotated[float, v.seconds] = 600.0
    tuning: Annotated[str, v.choice("auto", "fresh", "full")] = "auto"
    timeout: Annotated[float, v.positive_seconds()] = 1800.0
    idle_timeout: Annotated[float, v.positive_seconds()] = 120.0
    margin: Annotated[float, v.share] = 0.02
    fail_slower: Annotated[float | None, v.share] = None
    latency_budget: Annotated[float | None, v.short_time] = None
    price: Annotated[dict[str, float], w.prices] = {}
    epoch_samples: Annotated[int | None, v.whole(1, 10**15)] = None
    monitor: Annotated[bool, v.switch] = True
    ceiling: Annotated[str, v.choice("on", "off", "fresh")] = "on"
    profile: Annotated[bool, v.switch] = False
    quick: Annotated[bool, v.switch] = False

    runtime: Annotated[str, v.choice("auto", "docker", "local")] = "auto"
    local: Annotated[list[str], v.several(v.word)] = []
    python: Annotated[dict[str, str], v.assignments] = {}
    base_image: Annotated[dict[str, str], v.assignments] = {}
    opennn: Annotated[str | None, v.text] = None

    slurm: Annotated[bool, v.switch] = False
    slurm_partition: Annotated[str | None, s.partitions] = None
    slurm_gpus: Annotated[str | None, s.gpus] = None
    slurm_time: Annotated[float | None, s.job_time] = None
    slurm_exclusive: Annotated[bool, v.switch] = True
    slurm_option: Annotated[dict[str, str], s.sbatch_options] = {}

    # These are about the place, not the work, and may hold secrets: no result stores them.
    results_dir: Annotated[str, v.text] = Field("results", exclude=True)
    charts: Annotated[str, v.choice("on", "off", "all")] = Field("on", exclude=True)
    anonymize: Annotated[bool, v.switch] = Field(False, exclude=True)
    strict: Annotated[bool, v.switch] = Field(False, exclude=True)
    build_network: Annotated[str | None, v.text] = Field(None, exclude=True)
    ca_bundle: Annotated[str | None, v.text] = Field(None, exclude=True)
    proxy: Annotated[str | None, v.text] = Field(None, exclude=True, repr=False)
    index_url: Annotated[str | None, v.text] = Field(None, exclude=True, repr=False)

    @property
    def installations(self) -> dict[str, str | None]:
        """The prefix of each framework that the user brings, by the framework's name."""
        return {"opennn": self.opennn}

    @property
    def tasks(self) -> list[str]:
        return self.task.split(",")

    @property
    def seeks_largest(self) -> bool:
        return MAX in (self.batch or ())

    @property
    def is_pinned(self) -> bool:
        return bool(self.instances or self.cores_per_instance or self.layout)

    def image_sizes(self, model: str) -> list[int]:
        """Those given for this model, else those given for all."""
        given = [str(each).rpartition("=") for each in self.image_size or ()]
        own = [int(side) for name, _, side in given if name == model.lower()]
        return own or [int(side) for name, _, side in given if not name]

    def lacks(self, framework: str) -> bool:
        """Whether the user would have to bring this framework, and has not."""
        return self.installations.get(framework, "") is None


# What --quick stands for, wherever the user has not said otherwise.
QUICK = {"runs": 1, "run_seconds": 1.0, "tune_budget": 0.0, "ceiling": "off"}


def with_default_effort(*layers: Mapping[str, Any]) -> dict[str, bool]:
    """`settle` and `stretch_runs`, from layers of options of which a later overrides an earlier.

    Both are on, until a layer fixes what they would change and does not itself switch them on.
    """
    switched_off_by = {
        "settle": {"runs", "until"},
        "stretch_runs": {"runs", "until", "run_seconds"},
    }
    effort = dict.fromkeys(switched_off_by, True)
    for layer in layers:
        for name, fixing in switched_off_by.items():
            effort[name] = layer.get(name, effort[name] and not fixing & layer.keys())
    return effort


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def field_name(key: str) -> str:
    name = "_".join(key.lower().replace("-", " ").split())
    name = {"engines": "frameworks", "axis": "axes"}.get(name, name)
    if name not in Options.model_fields:
        raise unknown("key", key, (known.replace("_", "-") for known in Options.model_fields))
    return name


def parse_value(name: str, typed: Any) -> Any:
    """A field's value from what the user typed, by the parser in the field's annotation."""
    return Options.model_fields[name].metadata[0](typed)


def parse_flag(name: str, typed: Any, parser: v.Parser | None = None) -> Any:
    """`parser` is for a flag that is no field of Options."""
    try:
        return parser(typed) if parser else parse_value(name, typed)
    except UsageError as error:
        raise UsageError(f"{flag(name)}: {error}") from None


def parse_flags(flags: Mapping[str, Any]) -> dict[str, Any]:
    return {name: parse_flag(name, typed) for name, typed in flags.items()}
