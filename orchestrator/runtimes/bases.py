"""Base images, pinned by digest in docker/bases.json."""

import json
import re
from pathlib import Path

from orchestrator.store import shipped
from orchestrator.store.cache import Cache

_PLAIN = "ubuntu:"


def writable_file(cache: Cache) -> Path:
    """Where refreshed digests go. An installed package is never changed, so its go to the cache."""
    return (cache.root / "locks" if shipped.in_wheel() else shipped.docker()) / "bases.json"


def digests(cache: Cache) -> dict[str, str]:
    pinned: dict[str, str] = json.loads((shipped.docker() / "bases.json").read_bytes())
    if writable_file(cache).exists():
        refreshed = json.loads(writable_file(cache).read_bytes())
        return {tag: refreshed.get(tag, digest) for tag, digest in pinned.items()}
    return pinned


def image(cache: Cache, tag: str | None, cuda: int | None) -> str:
    """The base image with its digest: the named one, NVIDIA's for that CUDA, or plain Ubuntu.

    Plain Ubuntu also serves a CUDA version that has no pinned image, since wheels bring CUDA too.
    """
    pinned = digests(cache)
    matching = [t for t in pinned if t.startswith(f"nvidia/cuda:{cuda}.") and "-base-" in t]
    tag = tag or next(iter(matching or [t for t in pinned if t.startswith(_PLAIN)]))
    return f"{tag}@{pinned[tag]}"


def glibc(base_image: str) -> tuple[int, int] | None:
    """The glibc version of a base image. It is known only if the name says Ubuntu 24.04."""
    return (2, 39) if re.search(r"ubuntu:?24\.04", base_image) else None
