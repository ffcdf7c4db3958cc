"""`--weights`: a file or a model hub id, fetched if need be and checked against the model."""

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from orchestrator.domain.catalog import Model
from orchestrator.domain.errors import FairlapError, UsageError
from orchestrator.runtimes.runtime import Workshop
from orchestrator.store import hostpaths
from orchestrator.store.files import file_digest

# Stands for each model's own id.
HUB = "hub"
_HUB_ID = re.compile(r"[\w][\w.-]*/[\w][\w.-]*")
_FILE_ENDINGS = (".safetensors", ".pt", ".pth", ".bin", ".ckpt")
_USUAL_NAMES = ("model.safetensors", "pytorch_model.bin")


@dataclass(frozen=True)
class Weights:
    name: str
    file: Path
    sha256: str


def is_hub_id(given: str) -> bool:
    if given.lower() == HUB:
        return True
    looks_like = _HUB_ID.fullmatch(given) and not given.lower().endswith(_FILE_ENDINGS)
    return bool(looks_like) and not hostpaths.reach(given).exists()


def _download(hub_id: str, workshop: Workshop) -> Path:
    os.environ.update(workshop.network.variables())
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    from huggingface_hub import errors, hf_hub_download

    with workshop.progress.step(f"Fetching {hub_id}", expected_s=20):
        for name in _USUAL_NAMES:
            try:
                return Path(str(hf_hub_download(hub_id, name))).resolve()
            except errors.LocalEntryNotFoundError:
                raise FairlapError(
                    f"--weights: {hub_id} is no file here, and the model hub did not serve it. "
                    "Check the id and the network, or download the file and give its path."
                ) from None
            except errors.EntryNotFoundError:
                continue
            except (errors.HfHubHTTPError, errors.HFValidationError):
                break
            except Exception as error:  # The hub's HTTP library differs between its versions.
                cause = workshop.network.redact(str(error))
                raise FairlapError(f"--weights: fetching {hub_id} failed: {cause}") from None
    raise UsageError(
        f"--weights: {hub_id} is no file here, and the model hub has no {_USUAL_NAMES[0]} under "
        "that id. Check its spelling; a private model needs HF_TOKEN."
    )


def _checked(given: str, model: Model, workshop: Workshop) -> Weights:
    file = _download(given, workshop) if is_hub_id(given) else hostpaths.reach(given)
    if file.is_dir():
        inside = (hostpaths.followed(file / name) for name in _USUAL_NAMES)
        file = next((path for path in inside if path.is_file()), file)
    if not file.is_file():
        raise UsageError(
            f"--weights: {given} is no file. Give a safetensors file, a PyTorch state dict, or a "
            "hub id such as timm/resnet50.a1_in1k."
        )
    # Only workloads/ knows a model's shapes, and this check of its needs no framework.
    arguments = str(model.family), json.dumps(model.config), str(file)
    command = [sys.executable, "-m", "workloads.reference.weights_file", *arguments]
    done = subprocess.run(
        command, cwd=workshop.cache.code, capture_output=True, text=True, check=False
    )
    if done.returncode:
        why = done.stderr.strip().rpartition("\n")[2]
        raise UsageError(f"--weights: cannot use {given} for {model.name}: {why}.")
    return Weights(given, file, file_digest(file))


def find(given: str | None, models: list[Model], workshop: Workshop) -> dict[str, Weights]:
    """By the model's name. One that is left out has seeded weights."""
    found = {}
    for model in models if given else ():
        if name := model.hub if given and given.lower() == HUB else given:
            found[model.name] = _checked(name, model, workshop)
        else:
            workshop.progress.say(f"The hub has no weights for {model.name}, so its are seeded.")
    return found
