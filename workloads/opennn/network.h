// A fixture's model as an OpenNN network.
#pragma once

#include "harness/packing.h"
#include "harness/worker.h"
#include "opennn/neural_network.h"

namespace fairlap {

struct Network {
    std::unique_ptr<opennn::NeuralNetwork> layers;
    // The fixture's inputs that it reads, in its order.
    std::vector<std::string> inputs;
    // The layer that gives each output.
    std::map<std::string, Eigen::Index> outputs;
    std::map<std::string, Slot> slots;

    // One of the fixture's inputs, as the network takes it.
    static Tensor arranged(const std::string& name, const Tensor& input);
};

// With its weights loaded. For training, it ends in a softmax, as OpenNN's loss expects.
Network build(const Job& job);

}  // namespace fairlap
