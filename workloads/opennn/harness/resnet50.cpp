#include "resnet50.h"

#include <cmath>

namespace fairlap {
namespace {

constexpr double model_epsilon = 1e-5;
constexpr std::size_t alignment = 16;

void append(std::vector<float>& buffer, const std::vector<float>& values) {
    buffer.insert(buffer.end(), values.begin(), values.end());
    buffer.resize((buffer.size() + alignment - 1) / alignment * alignment);
}

struct Block {
    std::string prefix;
    bool projects;
};

std::vector<Block> blocks() {
    std::vector<Block> found;
    int stage = 0;
    for (const int count : {3, 4, 6, 3}) {
        const std::string layer = "layer" + std::to_string(++stage) + ".";
        for (int at = 0; at < count; ++at)
            found.push_back({layer + std::to_string(at) + ".", at == 0});
    }
    return found;
}

struct Packer {
    const Tensors& weights;
    double epsilon;
    PackedWeights packed{};

    void convolution(const std::string& name, const std::string& norm, bool fold) {
        std::vector<float> kernel = channels_last(weights.at(name + ".weight")).values;
        const auto& gain = weights.at(norm + ".weight").values;
        const auto& mean = weights.at(norm + ".running_mean").values;
        auto shift = weights.at(norm + ".bias").values;
        auto variance = weights.at(norm + ".running_var").values;
        if (fold) {
            const std::size_t width = kernel.size() / gain.size();
            for (std::size_t out = 0; out < gain.size(); ++out) {
                const double scale = gain[out] / std::sqrt(variance[out] + model_epsilon);
                shift[out] = static_cast<float>(shift[out] - mean[out] * scale);
                for (std::size_t at = out * width; at < (out + 1) * width; ++at)
                    kernel[at] = static_cast<float>(kernel[at] * scale);
            }
            append(packed.parameters, shift);
            append(packed.parameters, kernel);
            return;
        }
        for (float& value : variance) value = static_cast<float>(value + model_epsilon - epsilon);
        append(packed.parameters, kernel);
        append(packed.parameters, gain);
        append(packed.parameters, shift);
        append(packed.states, mean);
        append(packed.states, variance);
    }

    void classifier() {
        const Tensor& matrix = weights.at("fc.weight");
        const Tensor transposed =
            channels_last({{1, matrix.shape.at(0), matrix.shape.at(1), 1}, matrix.values});
        append(packed.parameters, weights.at("fc.bias").values);
        append(packed.parameters, transposed.values);
    }
};

}  // namespace

std::vector<std::string> spatial_kernels() {
    std::vector<std::string> names;
    for (const Block& block : blocks()) names.push_back(block.prefix + "conv2.weight");
    return names;
}

Tensor trimmed(const Tensor& kernel, std::int64_t side) {
    Tensor kept{{kernel.shape.at(0), kernel.shape.at(1), side, side}, {}};
    for (std::size_t at = 0; at < kernel.values.size(); at += 9)
        for (std::int64_t row = 1; row <= side; ++row)
            for (std::int64_t column = 1; column <= side; ++column)
                kept.values.push_back(kernel.values.at(at + 3 * row + column));
    return kept;
}

PackedWeights pack_resnet50(const Tensors& weights, double epsilon, bool fold) {
    Packer packer{weights, epsilon};
    packer.convolution("conv1", "bn1", fold);
    for (const auto& [at, projects] : blocks()) {
        packer.convolution(at + "conv1", at + "bn1", fold);
        packer.convolution(at + "conv2", at + "bn2", fold);
        if (projects) packer.convolution(at + "downsample.0", at + "downsample.1", fold);
        packer.convolution(at + "conv3", at + "bn3", false);
    }
    packer.classifier();
    return std::move(packer.packed);
}

}  // namespace fairlap
