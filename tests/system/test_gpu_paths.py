"""What can be shown of PyTorch's GPU code without a GPU."""

import json
import platform
import re
import subprocess

import pytest

from checks.gpu_frameworks import cuda_problem
from tests.helpers import ROOT, interpreter
from tests.unit.samples import CATALOG

pytestmark = pytest.mark.frameworks


def test_each_kernel_computes_the_convolution_and_libraries_are_read_back(cli):
    command = [interpreter(cli, "pytorch"), "-m", "tests.gpu_stand_in"]
    facts = json.loads(subprocess.check_output(command, cwd=ROOT).splitlines()[-1])
    for kernel, fused, units in (
        ("forward", 0, ["stem", "down", "narrow", "grouped", "wide", "last"]),
        ("cudnn_fused", 4, ["narrow", "grouped", "wide", "last"]),
        ("matrix_multiplication", 0, ["down", "narrow", "wide", "last"]),
    ):
        assert (facts[kernel]["fused"], facts[kernel]["units"]) == (fused, units)
        assert facts[kernel]["error"] < 1e-5
    if (platform.system(), platform.machine()) == ("Linux", "x86_64"):
        major, minor, patch = map(int, facts["cuda"]["cudnn"].split("."))
        assert major * 10_000 + minor * 100 + patch == facts["cudnn"]
        assert re.fullmatch(r"cuBLAS \d+\.\d+\.\d+", facts["cuda"]["blas"])
        assert re.fullmatch(r"MKL 20[\d.]+", facts["cpu"]["blas"])
        assert re.fullmatch(r"\d+\.\d+\.\d+", facts["cpu"]["onednn"])


@pytest.mark.parametrize(
    "name", ["onnxruntime", pytest.param("tensorflow", marks=pytest.mark.long)]
)
def test_gpu_check_leaves_out_a_build_without_cuda(cli, name):
    problem = cuda_problem(CATALOG.frameworks[name], interpreter(cli, name))
    assert problem == "it is a build without CUDA, or finds no GPU"
