import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import jsonschema
import psutil
import yaml

ROOT = Path(__file__).resolve().parent.parent
# Kept between test runs, so that the frameworks are installed once.
CACHE = Path(os.environ.get("FAIRLAP_TEST_CACHE", ROOT / ".test-cache"))
# `clean` must find no other run in its cache, so the tests with a Docker engine have their own.
ENGINE_CACHE = CACHE / "engine"
# Each pytest process keeps its own scripted countdown, tuning results and leftover workers here.
SCRIPTED_CACHE = CACHE / f"scripted-{os.environ.get('PYTEST_XDIST_WORKER', 'gw0')}"
# Files that the release e15074e wrote, or that describe it.
RELEASED = ROOT / "tests/stored/e15074e"
STAND_IN_GPUS = {"PYTHONPATH": str(ROOT / "tests/stand_ins")}
# The cheapest case. Tests share it, and so its fixture.
SMALL = ("--batch", "2", "--run-seconds", "0.8")
CPU = (*SMALL, "--device", "cpu")
# The shortest run of a real framework, for tests that look at its answer and not at its speed.
SHORTEST = ("--quick", "--run-seconds", "0.1", "--monitor", "off")
# With one thread, a worker leaves the other core to the test that runs beside it.
BRIEF = (*SHORTEST, "--batch", "2", "--threads", "1")


@dataclass
class Outcome:
    code: int
    out: str
    err: str
    results: Path

    @property
    def folder(self):
        return Path(self.err.rpartition("Saved in ")[2].strip())

    @property
    def sentences(self):
        """The output without the line breaks that fit it to the screen."""
        return " ".join(self.out.split())

    @property
    def markdown(self):
        return (self.folder / "summary.md").read_text()

    @property
    def summary(self):
        return json.loads((self.folder / "summary.json").read_text())

    @property
    def manifest(self):
        return json.loads((self.folder / "manifest.json").read_text())

    @property
    def cells(self):
        return self.summary["cells"]

    @property
    def statuses(self):
        return [cell["status"] for cell in self.cells]

    def logs(self, pattern):
        return [
            path.read_text(errors="replace") for path in sorted(self.folder.glob(f"logs/{pattern}"))
        ]

    def ok(self):
        """Asserts that the command succeeded."""
        assert self.code == 0, self.out + self.err
        return self


@dataclass
class Cli:
    """The real command, in a process of its own and an empty folder."""

    cwd: Path
    env: dict
    # Added to every `run`, before the test's own flags.
    flags: tuple = ()
    program: tuple = (sys.executable, "-m", "orchestrator")

    def start(self, *arguments, env=None):
        command, *rest = map(str, arguments)
        return subprocess.Popen(
            [*self.program, command, *(self.flags if command == "run" else ()), *rest],
            cwd=self.cwd,
            env=self.env | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def end(self, process):
        out, err = process.communicate(timeout=1800)
        assert "Traceback" not in out + err, out + err
        return Outcome(process.returncode, out, err, self.cwd / "results")

    def __call__(self, *arguments, env=None):
        return self.end(self.start(*arguments, env=env))

    def wait_for_log(self, process, pattern, words):
        while process.poll() is None:
            for log in self.cwd.glob(f"results/*/logs/{pattern}"):
                if words in (text := log.read_text()):
                    return text
            time.sleep(0.1)
        raise AssertionError(process.communicate())


def cli_for_a_module(folder):
    """The command for a fixture that outlives a test, and so must bring its own locks."""
    own = {"FAIRLAP_LOCK_DIR": str(folder), "FAIRLAP_CHARTS": "off"}
    return Cli(folder, os.environ | own | {"FAIRLAP_CACHE_DIR": str(CACHE)})


_interpreters = {}


def interpreter(cli, framework):
    """The Python of a framework's local environment, which is built if need be."""
    if framework not in _interpreters:
        built = cli("build", "--frameworks", framework, "--runtime", "local", "--device", "cpu")
        _interpreters[framework] = built.ok().out.split(": ")[1].strip()
    return _interpreters[framework]


def copy_shipped(target, source=ROOT):
    """A copy of what ships beside the code, to change and then name in FAIRLAP_DATA_DIR."""
    for name in ("docker", "workloads", "suites"):
        shutil.copytree(source / name, target / name, ignore=shutil.ignore_patterns("__pycache__"))
    return target


def small_network(name):
    """The keys of a network's manifest that make it small enough for a test."""
    files = (ROOT / "tests/networks").glob("*.yaml")
    return {n: keys for f in files for n, keys in yaml.safe_load(f.read_text()).items()}.get(
        name, {}
    )


def network_measurements(cli, family, name):
    """The network's manifest, and what tests/FAMILY_measurements.py prints when run in PyTorch."""
    full = yaml.safe_load((ROOT / f"workloads/models/{family}/models.yaml").read_text())[name]
    command = [interpreter(cli, "pytorch"), "-m", f"tests.{family}_measurements"]
    command += map(json.dumps, (full, small_network(name)))
    return full, json.loads(subprocess.check_output(command, cwd=ROOT, env=cli.env))


def shallow(data):
    """Makes a copy's models as small as they can be with every kind of block still in them.

    All copies come out the same, so they share their fixtures and conversions in the cache.
    """
    for file in data.glob("workloads/models/*/models.yaml"):
        models = yaml.safe_load(file.read_text())
        for name, model in models.items():
            config = model.get("config", {})
            if model.get("definition") == "network":
                model |= small_network(name)
            elif "layers" in config:
                config |= {"layers": 1, "width": 128}
            if model.get("definition") == "layered" and "tokens" in config:
                config["tokens"] = 3700
            if name == "resnet50":
                config["blocks"], model["batches"]["cpu"] = [2, 1], 2
            elif name == "resnext101":
                config |= {"blocks": [2, 1], "width": 128}
            elif name == "inception-v3":
                config["blocks"] = ["5b", "6a", "6b", "7a", "7b"]
        # An installed package's file may be a hard link into uv's cache.
        file.unlink()
        file.write_text(yaml.safe_dump(models))
    return data


def replace_in(path, old, new):
    text = path.read_text()
    assert old in text, f"{path} no longer holds {old!r}"
    path.write_text(text.replace(old, new))


def is_alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def tree(root, files):
    """Writes the texts of `files` under `root`, by their relative paths."""
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def named(*paths):
    return "--frameworks", ",".join(f"scripted:{path}" for path in paths)


def hang_at_finish(number, runtime="local"):
    """The `number`th `held` worker to end its turns from now on hangs, once."""
    cache = ENGINE_CACHE if runtime == "docker" else SCRIPTED_CACHE
    tree(cache / f"fairlap/compiled/scripted-1.0-cpu-{runtime}", {"countdown": str(number)})


def pass_off_as_released(folder):
    """Gives a result the hash of the workers that e15074e shipped."""
    released, ours = (
        json.loads((result / "manifest.json").read_text())["workloads_sha256"]
        for result in (RELEASED / "interrupted", folder)
    )
    replace_in(folder / "manifest.json", ours, released)


def files_under(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def ends(pid):
    """Whether a process that has been signalled is gone, or soon is."""
    for _ in range(100):
        if not is_alive(pid):
            return True
        time.sleep(0.1)
    return False


def validate(content, name):
    jsonschema.validate(content, json.loads((ROOT / f"schemas/{name}.schema.json").read_text()))


PAIR = (*named("held", "held"), *CPU, "--runs", "3", "--schedule", "alternate")


def start_held(cli, *flags, runtime="local"):
    """Returns in round 2, with one of its runs stored and the other worker hanging."""
    hang_at_finish(4, runtime)
    process = cli.start("run", *PAIR, *flags)
    return process, int(cli.wait_for_log(process, "*-r002.log", "hanging").split()[1])


def assert_whole(done, earlier):
    """Asserts that PAIR has all its rounds, and that the `earlier` run files are unchanged."""
    assert [cell["runs"] for cell in done.ok().cells] == [3, 3]
    assert (done.summary["complete"], done.summary["ratios"][0]["rounds"]) == (True, 3)
    assert earlier.items() <= files_under(done.folder / "runs").items()
