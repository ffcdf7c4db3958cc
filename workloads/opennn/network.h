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

// Builds the job's network and loads its weights. Training asks for a softmax at the end, since
// OpenNN's loss expects one.
Network build(const Job& job, bool ends_in_softmax = false);

}  // namespace fairlap
