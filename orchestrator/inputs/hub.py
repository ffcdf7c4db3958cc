"""Fetching a model's weights from the Hugging Face hub, or from the hub's cache on this host."""

import json
import os
import subprocess
import sys
from pathlib import Path

from orchestrator.domain.errors import FairlapError, UsageError
from orchestrator.runtimes.runtime import Workspace

# What a model's weights are called, on the hub and in a folder. The first is preferred.
WEIGHTS_NAMES = ("model.safetensors", "pytorch_model.bin")
# A model that is split into shards has one of these lists of them instead.
SHARD_INDEX_NAMES = tuple(f"{name}.index.json" for name in WEIGHTS_NAMES)
_CLIENT = Path(__file__).with_name("hub_client.py")


def sharded_error(given: str) -> UsageError:
    return UsageError(
        f"--weights: {given} is split into shards, and Fairlap reads weights from one file only. "
        "Save the model as one file, as save_pretrained does with a large max_shard_size, and "
        "give that file's path."
    )


def _explained(answer: dict[str, str], hub_id: str, workshop: Workspace) -> FairlapError:
    match answer["problem"]:
        case "gated":
            return UsageError(
                f"--weights: {hub_id} is a gated model. Accept its terms on its page of the model "
                "hub, and set HF_TOKEN to a token of the same account."
            )
        case "no such model":
            return UsageError(
                f"--weights: {hub_id} is no file here, and the model hub has no model with that "
                "id. Check its spelling; a private model needs HF_TOKEN."
            )
        case "no such file":
            return UsageError(
                f"--weights: the model hub's {hub_id} has neither {' nor '.join(WEIGHTS_NAMES)}. "
                "Download its weights and give their path."
            )
        case "no answer":
            return FairlapError(
                f"--weights: {hub_id} is no file here, and the model hub did not serve it. "
                "Check the id and the network, or download the file and give its path."
            )
    cause = workshop.network.redact(answer["cause"])
    return FairlapError(f"--weights: fetching {hub_id} failed: {cause}")


def _ask_client(hub_id: str, workshop: Workspace) -> dict[str, str]:
    # -P keeps the client's folder off its import path, where our modules would shadow libraries.
    done = subprocess.run(
        [sys.executable, "-P", _CLIENT, hub_id, *WEIGHTS_NAMES, *SHARD_INDEX_NAMES],
        env={"HF_HUB_DISABLE_TELEMETRY": "1", **os.environ, **workshop.network.variables()},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode:
        last_line = done.stderr.strip().rpartition("\n")[2]
        return {"problem": "other", "cause": last_line or f"exit code {done.returncode}"}
    answer: dict[str, str] = json.loads(done.stdout)
    return answer


def download(hub_id: str, workshop: Workspace) -> Path:
    with workshop.progress.step(f"Fetching {hub_id}", expected_s=20):
        answer = _ask_client(hub_id, workshop)
        if "problem" in answer:
            raise _explained(answer, hub_id, workshop)
        if answer["name"] in SHARD_INDEX_NAMES:
            raise sharded_error(hub_id)
        return Path(answer["path"])
