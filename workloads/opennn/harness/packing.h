// A fixture's weights as two flat buffers, in the order and layout that OpenNN keeps.
#pragma once

#include <nlohmann/json.hpp>

#include "tensors.h"

namespace fairlap {

// Where one of the fixture's tensors lies among the parameters, with its second axis last.
struct Slot {
    std::size_t offset, size, channels, pixels;

    // Of the value that the fixture holds at `index`.
    std::size_t place(std::size_t index) const;
};

struct Packed {
    std::vector<float> parameters;
    // Each batch norm's running mean, then its variance.
    std::vector<float> states;
    // Of the tensors that are packed as they are.
    std::map<std::string, Slot> slots;
};

// Whether a convolution of layers.json is folded: in OpenNN a batch norm is what adds a shortcut.
bool is_folded(const nlohmann::json& conv, bool fold);

// Whether its one output needs only the taps that meet its input.
bool is_trimmed(const nlohmann::json& conv, bool fold);

// `epsilon` is the one that the engine's norms add; the weights make up the difference.
Packed pack(const nlohmann::json& layers, const Tensors& weights, double epsilon, bool fold);

}  // namespace fairlap
