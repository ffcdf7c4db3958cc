"""What differs between two results, apart from their figures."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from orchestrator.domain.fixture import Fixture
from orchestrator.domain.options import flag
from orchestrator.domain.records import Environment, Manifest
from orchestrator.domain.suite_parts import PART_OPTIONS

Facts = Mapping[str, object]


def changes(old: Facts, new: Facts, prefix: str = "") -> list[str]:
    """One line for each fact that both have, and that differs."""

    def shown(value: object) -> object:
        return ",".join(map(str, value)) if isinstance(value, list) else value

    return [
        f"{prefix}{what}: was {'none' if old[what] is None else shown(old[what])}, "
        f"now {'none' if value is None else shown(value)}"
        for what, value in new.items()
        if old.get(what, value) != value
    ]


def host_facts(manifest: Manifest) -> Facts:
    """The facts about the machine and the code that must not change within one result."""
    host = manifest.host
    return {
        "Fairlap version": manifest.fairlap_version,
        "workers' code": manifest.workloads_sha256[:12],
        **{f"{name}'s folder": sha256[:12] for name, sha256 in manifest.contenders_sha256.items()},
        "runtime": manifest.runtime,
        **({"host": manifest.host_id} if manifest.host_id else {}),
        "system": host.system,
        "processor": host.cpu,
        "instruction set": host.instruction_set,
        "cores": host.cores,
        "memory": f"{host.memory_bytes / 2**30:.0f} GiB",
        "GPUs": ", ".join(f"{gpu.name} ({gpu.uuid[:12]})" for gpu in host.gpus) or None,
        "driver": host.driver,
    }


def environment_changes(key: str, old: Environment, new: Environment) -> list[str]:
    names = sorted(old.packages.keys() | new.packages.keys())

    def facts(environment: Environment) -> Facts:
        return {
            "runtime": environment.runtime,
            "Python": environment.python,
            "base image": environment.base_image,
            "image": environment.image_id and environment.image_id[:19],
            "library": environment.library_sha256 and environment.library_sha256[:12],
            **{f"package {name}": environment.packages.get(name, "absent") for name in names},
        }

    return changes(facts(old), facts(new), f"{key} ")


def fixture_facts(fixture: Fixture) -> Facts:
    digests = ({"data": fixture.data_sha256} if fixture.data_sha256 else {}) | fixture.sha256
    return {f"fixture's {name}": digest[:12] for name, digest in digests.items()}


def _work(manifest: Manifest) -> Iterator[tuple[str, object]]:
    yield "threads", manifest.plan.threads
    for name, value in manifest.options.model_dump().items():
        yield flag(name), value
    # A part is known by its model and task, since a filter changes its place.
    seen: Counter[str] = Counter()
    for part in manifest.plan.suite_parts:
        subject = f"{','.join(part['model'])} {part['task']}"
        seen[subject] += 1
        for name in PART_OPTIONS:
            yield f"{flag(name)} of part {seen[subject]} for {subject}", part.get(name)
    for cell in manifest.plan.cells:
        setup = manifest.setups[cell.id]
        if setup.schedule:
            yield f"schedule of {cell.case}", setup.schedule
        if setup.race:
            yield f"path of {cell.contender.name} on {cell.case}", setup.race.winner
        if setup.fixture:
            for what, digest in fixture_facts(manifest.fixtures[setup.fixture]).items():
                yield f"{what} of {cell.case}", digest


def _environments(old: Manifest, new: Manifest, cells: Iterable[tuple[str, str]]) -> Iterator[str]:
    before, now = old.environments, new.environments
    keys = [(key, key) for key in sorted(before.keys() & now.keys())]
    for old_cell, new_cell in cells:
        was, is_now = old.setups[old_cell].environment, new.setups[new_cell].environment
        if was and is_now and (was, is_now) not in keys:
            keys.append((was, is_now))
    for was, is_now in keys:
        yield from environment_changes(is_now, before[was], now[is_now])
    for key in sorted((before.keys() | now.keys()) - {key for pair in keys for key in pair}):
        yield f"environment {key}: {'added' if key in now else 'not used now'}"


def differences(old: Manifest, new: Manifest, cells: Iterable[tuple[str, str]] = ()) -> list[str]:
    """One line for each difference between the two results.

    `cells` has the old and new ids of matched cells, whose environments are compared too.
    """
    return [
        *changes(host_facts(old), host_facts(new)),
        *changes(dict(_work(old)), dict(_work(new))),
        *_environments(old, new, cells),
    ]
