"""The numerical libraries that PyTorch computes with on a CPU."""

import re

import torch


def on_the_cpu() -> dict[str, str]:
    """The libraries that report a version: MKL, which only x86 builds have, and oneDNN."""
    # Both are linked statically. Unlike __config__.show(), this text does not start CUDA.
    text, versions = torch.__config__.parallel_info(), {}
    if mkl := re.search(r"Math Kernel Library Version (\d+(\.\d+)*)", text):
        versions["blas"] = f"MKL {mkl[1]}"
    if onednn := re.search(r"(?:MKL-DNN|oneDNN) v(\d+(\.\d+)*)", text):
        versions["onednn"] = onednn[1]
    return versions
