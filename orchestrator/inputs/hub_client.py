"""A program that fetches one file of a model from the Hugging Face hub, or from the hub's cache.

The hub's library takes its proxy and certificates from the environment, and reads some settings as
it is imported. In a process of its own it cannot change those of a program that calls Fairlap.

Its arguments are the model's id and the names of files, of which the first that exists is fetched.
It prints a JSON object: the `name` and `path` of that file, or a `problem` and its `cause`.
"""

import json
import sys
from pathlib import Path

from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache


def _fetch_first(hub_id: str, names: list[str]) -> dict[str, str]:
    for name in names:
        try:
            return {"name": name, "path": str(Path(str(hf_hub_download(hub_id, name))).resolve())}
        except errors.LocalEntryNotFoundError:
            # A subclass of the next one, though it means that the hub gave no answer.
            raise
        except errors.EntryNotFoundError:
            continue
    return {"problem": "no such file"}


def _first_cached(hub_id: str, names: list[str]) -> dict[str, str] | None:
    for name in names:
        # Anything but a path means that the file is not cached, or is known not to exist.
        if isinstance(path := try_to_load_from_cache(hub_id, name), str):
            return {"name": name, "path": str(Path(path).resolve())}
    return None


def _problem(error: Exception) -> str:
    # A gated model's error is a subclass of a missing one's, so it comes first.
    if isinstance(error, errors.GatedRepoError):
        return "gated"
    if isinstance(error, errors.RepositoryNotFoundError):
        return "no such model"
    if isinstance(error, errors.LocalEntryNotFoundError):
        return "no answer"
    return "other"


def fetch(hub_id: str, names: list[str]) -> dict[str, str]:
    try:
        return _fetch_first(hub_id, names)
    except errors.HFValidationError:
        return {"problem": "no such model"}
    except Exception as error:  # The hub's HTTP library differs between its versions.
        # The library has looked in its cache, but only under the name that it was asked for.
        return _first_cached(hub_id, names) or {"problem": _problem(error), "cause": str(error)}


if __name__ == "__main__":
    print(json.dumps(fetch(sys.argv[1], sys.argv[2:])))
