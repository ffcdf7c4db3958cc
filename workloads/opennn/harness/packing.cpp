#include "packing.h"

#include <cmath>

namespace fairlap {
namespace {

using nlohmann::json;

constexpr std::size_t alignment = 16;
// BERT's embedding tables are multiplied by this. The norm that follows them ignores their scale,
// and at this scale its epsilon is negligible.
constexpr float table_scale = 1024;

void append(std::vector<float>& buffer, const std::vector<float>& values) {
    buffer.insert(buffer.end(), values.begin(), values.end());
    buffer.resize((buffer.size() + alignment - 1) / alignment * alignment);
}

Tensor trimmed(const Tensor& kernel, std::int64_t side, std::int64_t padding) {
    const std::int64_t taps = kernel.shape.at(2);
    Tensor kept{{kernel.shape.at(0), kernel.shape.at(1), side, side}, {}};
    for (std::size_t index = 0; index < kernel.values.size(); index += taps * taps)
        for (std::int64_t row = padding; row < padding + side; ++row)
            for (std::int64_t column = padding; column < padding + side; ++column)
                kept.values.push_back(kernel.values.at(index + taps * row + column));
    return kept;
}

// The matrix [input pixel and channel, output pixel and channel] that does what the kernel does.
std::vector<float> unrolled(const Tensor& kernel, const json& conv) {
    const std::int64_t outputs = kernel.shape.at(0), channels = kernel.shape.at(1),
                       height = kernel.shape.at(2), width = kernel.shape.at(3);
    const std::int64_t side = conv.at("side"), stride = conv.at("stride"),
                       reach = output_side(conv), above = conv.at("padding").at(0),
                       left = conv.at("padding").at(1);
    const std::int64_t columns = reach * reach * outputs;
    std::vector<float> matrix(side * side * channels * columns);
    for (std::int64_t from = 0; from < side * side; ++from)
        for (std::int64_t to = 0; to < reach * reach; ++to) {
            const std::int64_t row = from / side - to / reach * stride + above;
            const std::int64_t column = from % side - to % reach * stride + left;
            if (row < 0 || row >= height || column < 0 || column >= width) continue;
            for (std::int64_t channel = 0; channel < channels; ++channel)
                for (std::int64_t out = 0; out < outputs; ++out)
                    matrix[(from * channels + channel) * columns + to * outputs + out] =
                        kernel.values.at(((out * channels + channel) * height + row) * width +
                                         column);
        }
    return matrix;
}

std::vector<float> repeated(const std::vector<float>& values, std::int64_t times) {
    std::vector<float> all;
    while (times--) all.insert(all.end(), values.begin(), values.end());
    return all;
}

std::vector<float> sinusoids(int length, int width) {
    std::vector<float> table;
    const int half = width / 2;
    for (int place = 0; place < length; ++place)
        for (int column = 0; column < width; ++column) {
            const double angle = place / std::pow(10000.0, double(column % half) / half);
            table.push_back(static_cast<float>(column < half ? std::sin(angle) : std::cos(angle)));
        }
    return table;
}

struct Packer {
    const Tensors& weights;
    double epsilon;
    Rewrites rewrites;
    Packed packed{};

    void pack_unchanged(const std::string& name) {
        Tensor tensor = weights.at(name);
        auto& shape = tensor.shape;
        if (shape.size() == 1) shape = {shape[0], 1, 1, 1};
        if (shape.size() == 2) shape = {1, shape[0], shape[1], 1};
        packed.slots[name] = {packed.parameters.size(), tensor.values.size(),
                              std::size_t(shape.at(1)), std::size_t(shape.at(2) * shape.at(3))};
        append(packed.parameters, channels_last(tensor).values);
    }

    void dense(const std::string& name) {
        pack_unchanged(name + ".bias");
        pack_unchanged(name + ".weight");
    }

    void convolution(const json& layer) {
        const std::string name = layer.at("name"), norm = layer.at("norm");
        Tensor kernel = weights.at(name + ".weight");
        if (rewrites.trims(layer))
            kernel = trimmed(kernel, layer.at("side"), layer.at("padding").at(0));
        const auto& mean = weights.at(norm + ".running_mean").values;
        auto variance = weights.at(norm + ".running_var").values;
        const double layer_epsilon = layer.at("epsilon");
        if (!rewrites.folds(layer)) {
            if (rewrites.trims(layer))
                append(packed.parameters, channels_last(kernel).values);
            else
                pack_unchanged(name + ".weight");
            pack_unchanged(norm + ".weight");
            pack_unchanged(norm + ".bias");
            for (float& value : variance) value = static_cast<float>(value + layer_epsilon - epsilon);
            append(packed.states, mean);
            append(packed.states, variance);
            return;
        }
        const auto& gain = weights.at(norm + ".weight").values;
        auto shift = weights.at(norm + ".bias").values;
        const std::size_t width = kernel.values.size() / gain.size();
        for (std::size_t out = 0; out < gain.size(); ++out) {
            const double scale = gain[out] / std::sqrt(variance[out] + layer_epsilon);
            shift[out] = static_cast<float>(shift[out] - mean[out] * scale);
            for (std::size_t index = out * width; index < (out + 1) * width; ++index)
                kernel.values[index] = static_cast<float>(kernel.values[index] * scale);
        }
        if (rewrites.unrolls(layer)) {
            append(packed.parameters, repeated(shift, output_side(layer) * output_side(layer)));
            append(packed.parameters, unrolled(kernel, layer));
            return;
        }
        // A dense layer's weights are [inputs, outputs].
        if (rewrites.is_pointwise(layer)) kernel.shape = {1, kernel.shape[0], kernel.shape[1], 1};
        append(packed.parameters, shift);
        append(packed.parameters, channels_last(kernel).values);
    }

    // Packs the first `rows` rows of an embedding table, after `skipped` rows of zeros.
    void table(const std::string& name, std::size_t rows, std::size_t skipped) {
        const Tensor& whole = weights.at(name);
        std::vector<float> values(skipped * whole.shape.at(1));
        for (std::size_t index = 0; index < rows * whole.shape[1]; ++index)
            values.push_back(whole.values.at(index) * table_scale);
        append(packed.parameters, values);
    }

    void embedding(const json& layer) {
        if (layer.at("positions").is_null()) {
            append(packed.parameters, weights.at(layer.at("table")).values);
            append(packed.parameters, sinusoids(layer.at("length"), layer.at("width")));
            return;
        }
        table(layer.at("table"), layer.at("tokens"), 0);
        table(layer.at("positions"), layer.at("length"), 0);
        // To OpenNN, row 0 of any table is padding.
        if (!layer.at("types").is_null()) table(layer.at("types"), 2, 1);
    }

    void add(const json& layer) {
        const std::string kind = layer.at("kind"), name = layer.at("name");
        if (kind == "Conv") convolution(layer);
        if (kind == "Embed") embedding(layer);
        if (kind == "Dense" && layer.at("tied").is_null()) dense(name);
        if (kind == "Dense" && !layer.at("tied").is_null()) {
            append(packed.parameters, std::vector<float>(layer.at("outputs").get<std::size_t>()));
            pack_unchanged(layer.at("tied"));
        }
        if (kind == "Norm")
            for (const char* part : {".weight", ".bias"}) pack_unchanged(name + part);
        if (kind == "Attention")
            for (const int projection : {2, 1, 0, 3}) dense(layer.at("projections").at(projection));
    }
};

}  // namespace

std::size_t Slot::place(std::size_t index) const {
    const std::size_t outer = index / (channels * pixels), channel = index / pixels % channels;
    return offset + (outer * pixels + index % pixels) * channels + channel;
}

std::int64_t output_side(const json& conv) {
    const int side = conv.at("side"), stride = conv.at("stride");
    const int taps = conv.at("kernel").at(0), padding = conv.at("padding").at(0);
    return (side + 2 * padding - taps) / stride + 1;
}

Rewrites::Rewrites(const json& settings)
    : trim(settings.value("trim", false)),
      fold(settings.value("fold", false)),
      dense(settings.value("dense", false)) {}

bool Rewrites::folds(const json& conv) const {
    return dense || (fold && conv.at("reads").size() == 1);
}

bool Rewrites::trims(const json& conv) const {
    const int side = conv.at("side"), taps = conv.at("kernel").at(0);
    const int padding = conv.at("padding").at(0);
    return trim && !unrolls(conv) && conv.at("kernel").at(1) == taps && output_side(conv) == 1 &&
           padding + side <= taps && taps > side;
}

bool Rewrites::is_pointwise(const json& conv) const {
    return dense && conv.at("kernel") == json{1, 1} && conv.at("padding") == json{0, 0};
}

// On a CPU, OpenNN multiplies one image at a time, so an output of four pixels is a matrix of four
// rows. Beyond these sizes, the zeros in an unrolled kernel cost more than its long rows save.
bool Rewrites::unrolls(const json& conv) const {
    return dense && !is_pointwise(conv) && conv.at("side") <= 4 && output_side(conv) <= 2;
}

Packed pack(const json& layers, const Tensors& weights, double epsilon, const Rewrites& rewrites) {
    Packer packer{weights, epsilon, rewrites};
    for (const json& layer : layers) packer.add(layer);
    return std::move(packer.packed);
}

}  // namespace fairlap
