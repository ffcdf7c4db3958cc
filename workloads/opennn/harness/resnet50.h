// The fixture's ResNet-50 weights as two flat buffers, in the order and layout that OpenNN keeps.
#pragma once

#include "tensors.h"

namespace fairlap {

struct PackedWeights {
    std::vector<float> parameters;
    // Each batch norm's running mean, then its variance.
    std::vector<float> states;
};

// `epsilon` is the one that the engine's batch norm adds; the variances make up the difference.
// `fold` merges each batch norm into its convolution, but for the blocks' last: in OpenNN that
// batch norm is what adds the shortcut.
PackedWeights pack_resnet50(const Tensors& weights, double epsilon, bool fold);

// The names of the 3x3 kernels, in the network's order.
std::vector<std::string> spatial_kernels();

// The `side` by `side` taps of a 3x3 kernel that begin at its centre.
Tensor trimmed(const Tensor& kernel, std::int64_t side);

}  // namespace fairlap
