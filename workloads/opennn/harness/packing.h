// A fixture's weights as two flat buffers, in the order and layout that OpenNN keeps.
#pragma once

#include <nlohmann/json.hpp>

#include "tensors.h"

namespace fairlap {

// Where one of the fixture's tensors lies among the parameters, with its second axis last.
struct Slot {
    std::size_t offset, size, channels, pixels;

    // The position among the parameters of the value that the fixture holds at `index`.
    std::size_t place(std::size_t index) const;
};

struct Packed {
    std::vector<float> parameters;
    // Each batch norm's running mean, then its variance.
    std::vector<float> states;
    // The slots of the tensors that are packed without a rewrite.
    std::map<std::string, Slot> slots;
};

// What a path does to the convolutions of layers.json. None of it changes the outputs.
struct Rewrites {
    bool trim = false, fold = false, dense = false;

    explicit Rewrites(const nlohmann::json& settings);

    // Whether its batch norm is folded into its weights. In OpenNN a batch norm is what adds a
    // shortcut, so those are folded only where `dense` gives the addition a layer of its own.
    bool folds(const nlohmann::json& conv) const;
    // Whether its one output needs only the taps that meet its input.
    bool trims(const nlohmann::json& conv) const;
    // Whether it is a dense layer over each pixel's channels.
    bool is_pointwise(const nlohmann::json& conv) const;
    // Whether it is a dense layer from its whole input to its whole output.
    bool unrolls(const nlohmann::json& conv) const;
};

// The side of a convolution's output, which is square.
std::int64_t output_side(const nlohmann::json& conv);

// `epsilon` is the one that the engine's norms add; the weights make up the difference.
Packed pack(const nlohmann::json& layers, const Tensors& weights, double epsilon,
            const Rewrites& rewrites);

}  // namespace fairlap
