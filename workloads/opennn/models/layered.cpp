// Builds any model that is written as a blueprint, from the layers that OpenNN's own ResNet, Bert
// and Transformer use.

#include "network.h"
#include "opennn/activation_layer.h"
#include "opennn/addition_layer.h"
#include "opennn/concatenation_layer.h"
#include "opennn/convolutional_layer.h"
#include "opennn/dense_layer.h"
#include "opennn/embedding_layer.h"
#include "opennn/flatten_layer.h"
#include "opennn/multihead_attention_layer.h"
#include "opennn/normalization_layer_3d.h"
#include "opennn/pooling_layer.h"
#include "opennn/pooling_layer_3d.h"
#include "opennn/scaling_layer.h"

namespace fairlap {
namespace {

using Eigen::Index;
using nlohmann::json;
using opennn::Shape;
// The layers that give a value: one, or two that the next norm adds.
using Sources = std::vector<Index>;

const std::string mask = "attention_mask";

// Gives its input another shape and computes nothing. OpenNN lets the readers of a layer that has
// no buffers read that layer's input, which is how its own Flatten works.
class Reshape final : public opennn::Layer {
public:
    Reshape(const Shape& from, const Shape& to)
        : Layer(opennn::LayerType::Flatten, false), to_(to) {
        input_shape = from;
    }
    Shape get_output_shape() const override { return to_; }
    std::vector<opennn::TensorSpec> get_forward_specs(Index) const override { return {}; }

private:
    Shape to_;
};

class Builder {
public:
    Builder(const Job& job, Network& network, bool ends_in_softmax)
        : ends_in_softmax_(ends_in_softmax), network_(*network.layers), rewrites_(job.settings) {
        Index place = 0;
        for (const std::string& name : network.inputs) values_[name] = {--place};
        if (!values_.contains("images")) return;
        auto scaling = std::make_unique<opennn::Scaling>(Shape{job.image_size, job.image_size, 3});
        scaling->set_scalers("None");
        values_["images"] = add(std::move(scaling), values_["images"]);
    }

    Index giving(const std::string& name) const { return values_.at(name).at(0); }

    void build(const json& layer) {
        const std::string kind = layer.at("kind"), name = layer.at("name");
        Sources reads;
        for (const std::string source : layer.at("reads"))
            if (source != mask)
                reads.insert(reads.end(), values_.at(source).begin(), values_.at(source).end());
        values_[name] = add_by_kind(kind, name, layer, reads);
    }

private:
    Sources add(std::unique_ptr<opennn::Layer> layer, const Sources& reads) {
        network_.add_layer(std::move(layer), reads);
        return {network_.get_layers_number() - 1};
    }

    Shape shape(Index layer) const { return network_.get_layer(layer)->get_output_shape(); }

    Sources add_by_kind(const std::string& kind, const std::string& name, const json& layer,
                 const Sources& reads) {
        if (kind == "Embed") return embed(name, layer, reads);
        const Shape input = shape(reads.at(0));
        if (kind == "Conv") return convolve(name, layer, reads);
        if (kind == "Attention") return attend(name, layer, reads);
        if (kind == "Pool") {
            const Index size = layer.at("kernel"), stride = layer.at("stride"),
                        padding = layer.at("padding");
            const char* method = layer.at("average") ? "AveragePooling" : "MaxPooling";
            return add(
                std::make_unique<opennn::Pooling>(input, Shape{size, size}, Shape{stride, stride},
                                                  Shape{padding, padding}, method, name),
                reads);
        }
        if (kind == "Mean") {
            const Sources mean =
                add(std::make_unique<opennn::Pooling>(input, Shape{input[0], input[1]}, Shape{1, 1},
                                                      Shape{0, 0}, "AveragePooling", name),
                    reads);
            return add(std::make_unique<opennn::Flatten>(shape(mean[0])), mean);
        }
        if (kind == "Concat") {
            std::vector<Index> channels;
            for (const Index source : reads) channels.push_back(shape(source)[2]);
            return add(std::make_unique<opennn::Concatenation>(input, channels, name), reads);
        }
        if (kind == "Dense") {
            static const std::map<json, std::string> activations{
                {nullptr, "Identity"}, {"relu", "ReLU"}, {"gelu", "GELU"}, {"tanh", "Tanh"}};
            const std::string activation = ends_in_softmax_ && name == "fc"
                                               ? "Softmax"
                                               : activations.at(layer.at("activation"));
            return add(std::make_unique<opennn::Dense>(
                           input, Shape{layer.at("outputs").get<Index>()}, activation, false, name),
                       reads);
        }
        if (kind == "Norm") {
            auto norm = std::make_unique<opennn::Normalization3d>(input, name);
            norm->set_fuse_add(reads.size() == 2);
            return add(std::move(norm), reads);
        }
        if (kind == "First")
            return add(
                std::make_unique<opennn::Pooling3d>(input, opennn::PoolingMethod::FirstToken, name),
                reads);
        if (kind == "Dropout")
            throw Unsupported(
                "OpenNN has no dropout behind a norm, an attention or a pooling, where this model "
                "has it");
        throw Unsupported("OpenNN has no layer like " + kind);
    }

    Sources convolve(const std::string& name, const json& layer, const Sources& reads) {
        if (layer.at("groups") != 1) throw Unsupported("OpenNN has no grouped convolution");
        if (reads.size() == 1 || !rewrites_.folds(layer))
            return filter(name, layer, reads, layer.at("relu") ? "ReLU" : "Identity");
        const Index branch = filter(name, layer, {reads[0]}, "Identity")[0];
        const Sources sum = add(std::make_unique<opennn::Addition>(shape(branch), name + ".add"),
                                {branch, reads[1]});
        if (!layer.at("relu")) return sum;
        return add(std::make_unique<opennn::Activation>(shape(branch), "ReLU", name + ".relu"),
                   sum);
    }

    // One matrix multiplication for the whole batch, where a convolution has one for each image.
    Sources as_dense(const std::string& name, const json& layer, Sources reads,
                     const std::string& activation) {
        const Index side = output_side(layer), outputs = layer.at("outputs");
        const bool pointwise = rewrites_.is_pointwise(layer);
        if (pointwise && shape(reads[0])[0] != side) {
            // A window of one pixel picks those that a strided 1x1 kernel meets.
            const Index stride = layer.at("stride");
            reads = add(std::make_unique<opennn::Pooling>(shape(reads[0]), Shape{1, 1},
                                                          Shape{stride, stride}, Shape{0, 0},
                                                          "AveragePooling", name + ".stride"),
                        reads);
        }
        const Shape input = shape(reads[0]);
        const Shape rows = pointwise ? Shape{side * side, input[2]} : Shape{input.size()};
        const Shape columns{pointwise ? outputs : side * side * outputs};
        reads = add(std::make_unique<Reshape>(input, rows), reads);
        reads = add(std::make_unique<opennn::Dense>(rows, columns, activation, false, name), reads);
        return add(std::make_unique<Reshape>(shape(reads[0]), Shape{side, side, outputs}), reads);
    }

    Sources filter(const std::string& name, const json& layer, const Sources& reads,
                   const std::string& activation) {
        if (rewrites_.is_pointwise(layer) || rewrites_.unrolls(layer))
            return as_dense(name, layer, reads, activation);
        const Shape input = shape(reads[0]);
        const bool trim = rewrites_.trims(layer);
        const Index stride = trim ? 1 : layer.at("stride").get<Index>();
        if (stride > input[0])
            throw Unsupported("OpenNN refuses a stride wider than its input; raise --image-size");
        const Index height = trim ? input[0] : layer.at("kernel").at(0).get<Index>();
        const Index width = trim ? input[1] : layer.at("kernel").at(1).get<Index>();
        const bool padded = !trim && layer.at("padding") != json{0, 0};
        auto convolution = std::make_unique<opennn::Convolutional>(
            input, Shape{height, width, input[2], layer.at("outputs").get<Index>()}, activation,
            Shape{stride, stride}, padded ? "Same" : "Valid", !rewrites_.folds(layer), name);
        if (reads.size() == 2) convolution->set_residual(true);
        return add(std::move(convolution), reads);
    }

    // The embedding finds each row's length from its tokens, and every attention layer then uses
    // that length. Without the lengths OpenNN takes rows of zeros for padding, and no row is zero
    // after a norm's bias.
    Sources embed(const std::string& name, const json& layer, const Sources& reads) {
        const Index length = layer.at("length"), width = layer.at("width");
        auto tokens = std::make_unique<opennn::Embedding>(
            Shape{layer.at("tokens").get<Index>(), length}, width, name);
        tokens->set_learned_positional(true);
        tokens->set_scale_embedding(layer.at("positions").is_null());
        tokens->set_export_valid_lengths(true);
        Sources sum = add(std::move(tokens), {reads[0]});
        if (reads.size() == 2)
            sum.push_back(
                add(std::make_unique<opennn::Embedding>(Shape{3, length}, width, name + ".types"),
                    {reads[1]})[0]);
        return sum;
    }

    Sources attend(const std::string& name, const json& layer, const Sources& reads) {
        const Shape input = shape(reads[0]);
        const Index heads = layer.at("heads");
        const bool is_cross = reads[0] != reads[1];
        auto attention =
            is_cross ? std::make_unique<opennn::MultiHeadAttention>(input, input, heads, name)
                     : std::make_unique<opennn::MultiHeadAttention>(input, heads, name);
        if (!is_cross)
            attention->set(input[0], input[0], input[1], heads, layer.at("causal"), name);
        // Above 192 tokens OpenNN would plan for fused attention and allocate no scores. Given the
        // rows' lengths, it would then run the unfused attention, which writes to those scores.
        attention->set_sdpa_auto(false);
        return add(std::move(attention), is_cross ? reads : Sources{reads[0]});
    }

    const bool ends_in_softmax_;
    opennn::NeuralNetwork& network_;
    Rewrites rewrites_;
    std::map<std::string, Sources> values_;
};

VectorR to_vector(const std::vector<float>& values) {
    return Eigen::Map<const VectorR>(values.data(), static_cast<Index>(values.size()));
}

}  // namespace

Tensor Network::arranged(const std::string& name, const Tensor& input) {
    if (input.shape.size() == 4) return channels_last(input);
    Tensor shifted = input;
    if (name == "token_type_ids")
        for (float& type : shifted.values) ++type;
    return shifted;
}

Network build(const Job& job, bool ends_in_softmax) {
    const json blueprint = job.blueprint();
    Network network{std::make_unique<opennn::NeuralNetwork>(), {}, {}, {}};
    for (const std::string name : blueprint.at("inputs"))
        if (name != mask) network.inputs.push_back(name);
    Builder builder(job, network, ends_in_softmax);
    for (const json& layer : blueprint.at("layers")) builder.build(layer);
    for (const auto& [name, layer] : blueprint.at("outputs").items())
        network.outputs[name] = builder.giving(layer);
    network.layers->compile();

    Packed packed =
        pack(blueprint.at("layers"), job.weights(), opennn::EPSILON, Rewrites(job.settings));
    network.layers->set_parameters(to_vector(packed.parameters));
    if (!packed.states.empty()) network.layers->set_states(to_vector(packed.states));
    network.slots = std::move(packed.slots);
    return network;
}

}  // namespace fairlap
