// Any model that is written as layers, from those that OpenNN's own ResNet, Bert and Transformer
// use.

#include "network.h"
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

class Builder {
public:
    Builder(const Job& job, Network& network)
        : job_(job), network_(*network.layers), fold_(job.settings.value("fold", false)) {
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
        for (const std::string each : layer.at("reads"))
            if (each != mask)
                reads.insert(reads.end(), values_.at(each).begin(), values_.at(each).end());
        values_[name] = made(kind, name, layer, reads);
    }

private:
    Sources add(std::unique_ptr<opennn::Layer> layer, const Sources& reads) {
        network_.add_layer(std::move(layer), reads);
        return {network_.get_layers_number() - 1};
    }

    Shape shape(Index layer) const { return network_.get_layer(layer)->get_output_shape(); }

    Sources made(const std::string& kind, const std::string& name, const json& layer,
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
            for (const Index each : reads) channels.push_back(shape(each)[2]);
            return add(std::make_unique<opennn::Concatenation>(input, channels, name), reads);
        }
        if (kind == "Dense") {
            static const std::map<json, std::string> activations{
                {nullptr, "Identity"}, {"relu", "ReLU"}, {"gelu", "GELU"}, {"tanh", "Tanh"}};
            const std::string activation = job_.task == "training" && name == "fc"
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
        const Shape input = shape(reads[0]);
        const bool trim = is_trimmed(layer, fold_);
        const Index stride = trim ? 1 : layer.at("stride").get<Index>();
        if (stride > input[0])
            throw Unsupported("OpenNN refuses a stride wider than its input; raise --image-size");
        const Index height = trim ? input[0] : layer.at("kernel").at(0).get<Index>();
        const Index width = trim ? input[1] : layer.at("kernel").at(1).get<Index>();
        const bool padded = !trim && layer.at("padding") != json{0, 0};
        auto convolution = std::make_unique<opennn::Convolutional>(
            input, Shape{height, width, input[2], layer.at("outputs").get<Index>()},
            layer.at("relu") ? "ReLU" : "Identity", Shape{stride, stride},
            padded ? "Same" : "Valid", !is_folded(layer, fold_), name);
        if (reads.size() == 2) convolution->set_residual(true);
        return add(std::move(convolution), reads);
    }

    // It finds each row's length from its tokens, and every attention then keeps to that.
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
        if (reads[0] != reads[1])
            return add(std::make_unique<opennn::MultiHeadAttention>(input, input, heads, name),
                       reads);
        auto attention = std::make_unique<opennn::MultiHeadAttention>(input, heads, name);
        attention->set(input[0], input[0], input[1], heads, layer.at("causal"), name);
        return add(std::move(attention), {reads[0]});
    }

    const Job& job_;
    opennn::NeuralNetwork& network_;
    bool fold_;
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

Network build(const Job& job) {
    const json blueprint = job.blueprint();
    Network network{std::make_unique<opennn::NeuralNetwork>(), {}, {}, {}};
    for (const std::string name : blueprint.at("inputs"))
        if (name != mask) network.inputs.push_back(name);
    Builder builder(job, network);
    for (const json& layer : blueprint.at("layers")) builder.build(layer);
    for (const auto& [name, layer] : blueprint.at("outputs").items())
        network.outputs[name] = builder.giving(layer);
    network.layers->compile();

    Packed packed = pack(blueprint.at("layers"), job.weights(), opennn::EPSILON,
                         job.settings.value("fold", false));
    network.layers->set_parameters(to_vector(packed.parameters));
    if (!packed.states.empty()) network.layers->set_states(to_vector(packed.states));
    network.slots = std::move(packed.slots);
    return network;
}

}  // namespace fairlap
