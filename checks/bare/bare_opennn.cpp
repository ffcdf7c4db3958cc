// The path `stock` on a CPU. Usage: bare BATCH SIDE THREADS

#include <omp.h>

#include <chrono>
#include <iostream>

#include "opennn/configuration.h"
#include "opennn/dense_layer.h"
#include "opennn/device_backend.h"
#include "opennn/forward_propagation.h"
#include "opennn/scaling_layer.h"
#include "opennn/standard_networks.h"

int main(int, char** arguments) {
    using namespace opennn;
    const Index batch = std::stol(arguments[1]), side = std::stol(arguments[2]);
    Configuration::instance().set(Device::CPU, Type::FP32);
    Backend::instance().set_threads_number(std::stoi(arguments[3]));
    omp_set_dynamic(0);
    setenv("MKL_THREADING_LAYER", "GNU", 1);
    ResNet resnet({side, side, 3}, {3, 4, 6, 3}, {64, 128, 256, 512}, {10}, true);
    NeuralNetwork& network = resnet;
    dynamic_cast<Scaling&>(*network.get_layer(0)).set_scalers("None");
    dynamic_cast<opennn::Dense&>(*network.get_layer("classifier")).set_activation_function("Identity");
    ForwardPropagation pass(batch, &network);
    VectorR images = VectorR::Random(batch * side * side * 3);
    const std::vector<TensorView> inputs{
        TensorView(images.data(), {batch, side, side, 3}, Type::FP32, Device::CPU)};

    std::cout << "@fairlap {\"event\": \"ready\"}" << std::endl;
    for (std::string line; std::getline(std::cin, line);) {
        std::string seconds;
        for (int left = std::stoi(line.substr(line.rfind(':') + 1)); left > 0; --left) {
            const auto start = std::chrono::steady_clock::now();
            network.forward_propagate(inputs, pass, false);
            const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
            seconds += std::to_string(spent.count()) + (left > 1 ? "," : "");
        }
        std::cout << "@fairlap {\"event\": \"time\", \"seconds\": [" << seconds << "]}" << std::endl;
    }
}
