"""Fetching a model's weights from the Hugging Face hub, or from the hub's cache on this host."""

import os
from pathlib import Path

from orchestrator.domain.errors import FairlapError, UsageError
from orchestrator.runtimes.runtime import Workspace

# What a model's weights are called, on the hub and in a folder. The first is preferred.
WEIGHTS_NAMES = ("model.safetensors", "pytorch_model.bin")
# A model that is split into shards has one of these lists of them instead.
SHARD_INDEX_NAMES = tuple(f"{name}.index.json" for name in WEIGHTS_NAMES)


def sharded_error(given: str) -> UsageError:
    return UsageError(
        f"--weights: {given} is split into shards, and Fairlap reads weights from one file only. "
        "Save the model as one file, as save_pretrained does with a large max_shard_size, and "
        "give that file's path."
    )


def _fetch_first(hub_id: str, names: tuple[str, ...]) -> Path | None:
    """Fetches the first of these files that the model has. Other hub errors propagate."""
    from huggingface_hub import errors, hf_hub_download

    for name in names:
        try:
            return Path(str(hf_hub_download(hub_id, name))).resolve()
        except errors.LocalEntryNotFoundError:
            # A subclass of the next one, though it means that the hub gave no answer.
            raise
        except errors.EntryNotFoundError:
            continue
    return None


def _first_cached(hub_id: str, names: tuple[str, ...]) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    # Anything but a path means that the file is not cached, or is known not to exist.
    answers = (try_to_load_from_cache(hub_id, name) for name in names)
    return next((Path(answer).resolve() for answer in answers if isinstance(answer, str)), None)


def _explained(error: Exception, hub_id: str, workshop: Workspace) -> FairlapError:
    from huggingface_hub import errors

    # A gated model's error is a subclass of a missing one's, so it comes first.
    if isinstance(error, errors.GatedRepoError):
        return UsageError(
            f"--weights: {hub_id} is a gated model. Accept its terms on its page of the model hub, "
            "and set HF_TOKEN to a token of the same account."
        )
    if isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError):
        return UsageError(
            f"--weights: {hub_id} is no file here, and the model hub has no model with that id. "
            "Check its spelling; a private model needs HF_TOKEN."
        )
    if isinstance(error, errors.LocalEntryNotFoundError):
        return FairlapError(
            f"--weights: {hub_id} is no file here, and the model hub did not serve it. "
            "Check the id and the network, or download the file and give its path."
        )
    cause = workshop.network.redact(str(error))
    return FairlapError(f"--weights: fetching {hub_id} failed: {cause}")


def download(hub_id: str, workshop: Workspace) -> Path:
    # The library reads these as it is imported, which is why no import of it is at the top.
    os.environ.update(workshop.network.variables())
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    from huggingface_hub import errors

    with workshop.progress.step(f"Fetching {hub_id}", expected_s=20):
        try:
            if file := _fetch_first(hub_id, WEIGHTS_NAMES):
                return file
            is_sharded = _fetch_first(hub_id, SHARD_INDEX_NAMES) is not None
        except errors.HFValidationError as error:
            raise _explained(error, hub_id, workshop) from None
        except Exception as error:  # The hub's HTTP library differs between its versions.
            # The library has looked in its cache, but only under the name that it was asked for.
            if file := _first_cached(hub_id, WEIGHTS_NAMES):
                return file
            is_sharded = _first_cached(hub_id, SHARD_INDEX_NAMES) is not None
            if not is_sharded:
                raise _explained(error, hub_id, workshop) from None
        if is_sharded:
            raise sharded_error(hub_id)
        raise UsageError(
            f"--weights: the model hub's {hub_id} has neither {' nor '.join(WEIGHTS_NAMES)}. "
            "Download its weights and give their path."
        )
