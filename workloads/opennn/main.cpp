// The OpenNN contender. With --self-test it only shows that the library runs on this processor.

#include "device.h"
#include "opennn/dense_layer.h"

namespace {

using AdapterFactory = std::unique_ptr<fairlap::Adapter> (*)(const fairlap::Job&);

std::unique_ptr<fairlap::Adapter> make_adapter(const fairlap::Job& job) {
    const std::map<std::string, AdapterFactory> by_task{
        {"inference", &fairlap::make_inference},
        {"training", &fairlap::make_training},
    };
    if (!by_task.contains(job.task))
        throw fairlap::Unsupported("OpenNN has no adapter for the task " + job.task);
    fairlap::configure(job);
    return by_task.at(job.task)(job);
}

int self_test() {
    fairlap::Job job;
    job.device = "cpu";
    job.threads = 1;
    fairlap::configure(job);
    constexpr Eigen::Index width = 64;
    opennn::NeuralNetwork network;
    network.add_layer(
        std::make_unique<opennn::Dense>(opennn::Shape{width}, opennn::Shape{width}, "Identity"));
    network.compile();
    network.set_parameters(VectorR::Ones(network.get_parameters_size()));
    const MatrixR inputs = MatrixR::Ones(width, width);
    return network.calculate_outputs(inputs)(0, 0) == width + 1 ? 0 : 1;
}

}  // namespace

int main(int count, char** arguments) {
    if (count == 2 && std::string(arguments[1]) == "--self-test") return self_test();
    // OpenNN reports cudaErrorMemoryAllocation, CUBLAS_STATUS_ALLOC_FAILED and cuDNN's failed
    // device allocation by number; cuDNN's frontend names it.
    const std::vector<std::string> out_of_memory{"CUDA Error: 2 ", "CuBLAS Error: 3 ",
                                                 "cuDNN Error: 4004 ", "ALLOCATION_FAILED"};
    // Whatever goes wrong in a convolution on a GPU, OpenNN throws that the GPU is too old.
    return fairlap::serve(
        make_adapter, out_of_memory,
        {.thrown = "requires SM 8.0", .logged = "cudnn-frontend path unavailable"});
}
