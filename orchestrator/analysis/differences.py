"""What differs between a result and its repeat."""

from collections.abc import Iterator

from orchestrator.domain.records import Manifest


def _facts(manifest: Manifest) -> Iterator[tuple[str, object]]:
    host = manifest.host
    yield "Fairlap version", manifest.fairlap_version
    yield "workers' code", manifest.workloads_sha256[:12]
    yield "runtime", manifest.runtime
    yield "system", host.system
    yield "processor", host.cpu
    yield "cores", host.cores
    yield "threads", manifest.plan.threads
    yield "memory", f"{host.memory_bytes / 2**30:.0f} GiB"
    yield "GPUs", ", ".join(gpu.name for gpu in host.gpus) or "none"
    yield "driver", host.driver
    for name, value in manifest.options.model_dump().items():
        yield f"--{name.replace('_', '-')}", value
    for key, environment in manifest.environments.items():
        yield f"{key} runtime", environment.runtime
        yield f"{key} Python", environment.python
        yield f"{key} base image", environment.base_image
        yield f"{key} image", environment.image_id
        yield f"{key} library", environment.library_sha256
    for cell in manifest.plan.cells:
        setup = manifest.setups[cell.id]
        yield f"schedule of {cell.case}", setup.schedule
        if setup.race:
            yield f"path of {cell.contender.name} on {cell.case}", setup.race.winner
        if setup.fixture:
            for file, digest in manifest.fixtures[setup.fixture].sha256.items():
                yield f"{file} of {cell.case}", digest[:12]


def _packages(old: Manifest, new: Manifest) -> Iterator[str]:
    for key in sorted(old.environments.keys() | new.environments.keys()):
        if key not in old.environments or key not in new.environments:
            yield f"environment {key}: {'added' if key in new.environments else 'not used now'}"
            continue
        before, now = old.environments[key].packages, new.environments[key].packages
        for name in sorted(before.keys() | now.keys()):
            if before.get(name) != now.get(name):
                was, is_now = before.get(name, "absent"), now.get(name, "absent")
                yield f"{key} package {name}: was {was}, now {is_now}"


def differences(old: Manifest, new: Manifest) -> list[str]:
    before, now = ({k: v for k, v in _facts(each) if v is not None} for each in (old, new))
    return [
        f"{what}: was {before[what]}, now {value}"
        for what, value in now.items()
        if before.get(what, value) != value
    ] + list(_packages(old, new))
