"""`orchestrate run`."""

import typer

from orchestrator.cli import flags as f
from orchestrator.cli.console import conclude, given, progress, request
from orchestrator.domain.errors import UsageError


def run(
    context: typer.Context,
    frameworks: f.Frameworks = None,
    contender_dir: f.ContenderDir = None,
    suite: f.Suite = None,
    repeat: f.From = None,
    resume: f.Resume = None,
    model: f.Model = None,
    image_size: f.ImageSize = None,
    sequence_length: f.SequenceLength = None,
    axes: f.Axes = None,
    task: f.Task = None,
    inputs: f.Inputs = None,
    matrix_size: f.MatrixSize = None,
    transfer_size: f.TransferSize = None,
    workers: f.Workers = None,
    scenario: f.Scenario = None,
    batch: f.Batch = None,
    precision: f.Precision = None,
    device: f.Device = None,
    dataset: f.Dataset = None,
    weights: f.Weights = None,
    seed: f.Seed = None,
    runs: f.Runs = None,
    until: f.Until = None,
    max_time: f.MaxTime = None,
    run_seconds: f.RunSeconds = None,
    threads: f.Threads = None,
    instances: f.Instances = None,
    cores_per_instance: f.CoresPerInstance = None,
    layout: f.Layout = None,
    schedule: f.Schedule = None,
    tune_budget: f.TuneBudget = None,
    timeout: f.Timeout = None,
    idle_timeout: f.IdleTimeout = None,
    margin: f.Margin = None,
    fail_slower: f.FailSlower = None,
    latency_budget: f.LatencyBudget = None,
    price: f.Price = None,
    epoch_samples: f.EpochSamples = None,
    monitor: f.Monitor = None,
    ceiling: f.Ceiling = None,
    profile: f.Profile = None,
    quick: f.Quick = None,
    runtime: f.Runtime = None,
    local: f.Local = None,
    python: f.Python = None,
    opennn: f.OpenNN = None,
    base_image: f.BaseImage = None,
    build_network: f.BuildNetwork = None,
    ca_bundle: f.CaBundle = None,
    proxy: f.Proxy = None,
    index_url: f.IndexUrl = None,
    slurm: f.Slurm = None,
    slurm_partition: f.SlurmPartition = None,
    slurm_gpus: f.SlurmGpus = None,
    slurm_time: f.SlurmTime = None,
    slurm_exclusive: f.SlurmExclusive = None,
    slurm_option: f.SlurmOption = None,
    results_dir: f.ResultsDir = None,
    charts: f.Charts = None,
    anonymize: f.Anonymize = None,
    dry_run: f.DryRun = False,
    as_json: f.Json = False,
    verbose: f.Verbose = False,
    settle: f.Settle = None,
    stretch_runs: f.StretchRuns = None,
    tuning: f.Tuning = None,
    strict: f.Strict = None,
) -> None:
    """Measure contenders, building what is missing."""
    if resume is not None and (repeat or dry_run):
        raise UsageError("--resume goes with neither --from nor --dry-run. Keep one.")
    if dry_run:
        from orchestrator.app.benchmark import estimate
        from orchestrator.report import terminal

        planned = estimate.dry_run(request(context), progress)
        print(
            planned.plan.model_dump_json(indent=1)
            if as_json
            else terminal.render_plan(planned.plan, planned.setups)
        )
        return
    if resume is None:
        asked, folder = request(context), None
    else:
        from orchestrator.app.configure.request import resuming

        asked, folder = resuming(given(context), suite, resume)
    from orchestrator.app.benchmark import notices

    notices.of_options(asked.options, progress)
    if asked.options.slurm:
        from orchestrator.app.slurm import cluster

        finished = (
            cluster.go_on(asked, folder, progress) if folder else cluster.start(asked, progress)
        )
    else:
        from orchestrator.app.benchmark import resume as going_on
        from orchestrator.app.benchmark import run as work

        finished = going_on.resume(asked, folder, progress) if folder else work.run(asked, progress)
    conclude(finished, as_json, verbose)
