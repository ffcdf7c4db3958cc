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

}  // namespace fairlap
