import sys
from functools import partial

import openvino as ov

from workloads.harness import ceiling
from workloads.harness.adapter import Job, UnsupportedError
from workloads.interchange.kernels import model_of
from workloads.openvino import compilation


def _prepare(job: Job, kernel: ceiling.Kernel) -> ceiling.Run:
    source, data = model_of(kernel, job.precision)
    model = compilation.compiled(ov.Core().read_model(source), job)
    ran_in = compilation.precision(model, compilation.flop_by_precision(model))
    if ran_in != job.precision.removesuffix("-strict"):
        raise UnsupportedError(f"the {kernel.name} ran in {ran_in}")
    request = model.create_infer_request()
    request.get_input_tensor().data[...] = data
    return partial(request.infer, share_outputs=True)


if __name__ == "__main__":
    sys.exit(ceiling.serve(_prepare))
