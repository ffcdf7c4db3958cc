// The OpenNN contender.

#include "device.h"

int main() {
    const auto make_adapter = [](const fairlap::Job& job) {
        fairlap::configure(job);
        return job.task == "training" ? fairlap::make_training(job) : fairlap::make_inference(job);
    };
    // OpenNN reports cudaErrorMemoryAllocation and CUBLAS_STATUS_ALLOC_FAILED by number.
    return fairlap::serve(make_adapter, {"CUDA Error: 2 ", "CuBLAS Error: 3 "});
}
