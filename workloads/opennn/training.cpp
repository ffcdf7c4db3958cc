// A step of training: OpenNN's loss and optimiser, on a batch that stays on the device.
// The constants and the check's form are those of workloads/harness/training.py.

#include <cmath>

#include "device.h"
#include "network.h"
#include "opennn/dataset.h"
#include "opennn/stochastic_gradient_descent.h"

namespace fairlap {
namespace {

constexpr float learning_rate = 1e-3f, momentum = 0.9f;
constexpr std::size_t samples = 32;

// A batch takes its shapes from a data set.
struct Shapes final : opennn::Dataset {
    explicit Shapes(const opennn::NeuralNetwork& network) {
        input_shape = network.get_input_shape();
        target_shape = network.get_output_shape();
    }
    void from_JSON(const opennn::JsonDocument&) override {}
};

// OpenNN's only public way to train is by whole epochs of a data set. These are its steps.
struct Steps : opennn::Optimizer {
    static constexpr auto enter = &Steps::setup_device_training;
    static constexpr auto begin = &Steps::setup_optimizer_data;
};

class Training final : public DeviceAdapter {
public:
    explicit Training(const Job& job)
        : DeviceAdapter(job),
          job_(job),
          network_(build(job, /*ends_in_softmax=*/true)),
          layers_(*network_.layers),
          shapes_(layers_),
          loss_(&layers_, &shapes_),
          optimiser_(&loss_),
          initial_(download(parameters()).values) {
        loss_.set_error(opennn::Loss::Error::CrossEntropy);
        optimiser_.set_initial_learning_rate(learning_rate);
        optimiser_.set_momentum(momentum);
        optimiser_.set_gradient_clip_norm(0);
        (optimiser_.*Steps::enter)();
        batch_.emplace(job.batch, &shapes_, layers_.get_config());
        pass_.emplace(job.batch, &layers_);
        back_.emplace(job.batch, &loss_);
        sum_.resize_bytes(sizeof(float), layers_.get_device());
        sum_.setZero();
        restart();
    }

    void load(const Tensors& inputs) override {
        const auto& labels = inputs.at("labels").values;
        const std::size_t classes = layers_.get_output_shape()[0];
        std::vector<float> one_hot(labels.size() * classes);
        for (std::size_t row = 0; row < labels.size(); ++row)
            one_hot.at(row * classes + std::size_t(labels[row])) = 1;
        images_ = staged(channels_last(inputs.at("images")).values, batch_->get_inputs()[0]);
        targets_ = staged(one_hot, batch_->get_targets());
        if (!job_.host_inputs) upload_batch();
    }

    void forward() override {
        if (job_.host_inputs) upload_batch();
        layers_.forward_propagate(batch_->get_inputs(), *pass_, true);
        // On a GPU the losses are summed there, as in OpenNN's own loop, so that no step waits.
        if (!layers_.is_gpu())
            loss_.back_propagate(*batch_, *pass_, *back_);
        else if (!loss_.back_propagate_device_metrics(*batch_, *pass_, *back_, sum_.as<float>(),
                                                      nullptr))
            throw std::runtime_error("OpenNN could not sum this loss on the GPU");
        optimiser_.update_parameters(*back_, velocities_);
    }

    Tensors outputs() override {
        Tensor timed{{2}, {take_loss(), 0}}, losses{{2}, {}};
        for (const auto& [name, update] : updates()) timed.values[1] += update.values[0];
        restart();
        for (const char* which : {"a", "b"}) {
            load(job_.inputs(which));
            forward();
            synchronize();
            losses.values.push_back(take_loss());
        }
        Tensors results = updates();
        results["timed"] = timed;
        results["losses"] = losses;
        restart();
        return results;
    }

    bool outputs_cover_both_inputs() const override { return true; }

    ReadBack read_back() override {
        ReadBack seen = observed(layers_, pass_->get_outputs(), job_.path);
        if (layers_.is_gpu() && job_.settings.value("cuda_graph", false)) {
            seen.path += "-uncaptured";
            seen.warnings.push_back(
                "OpenNN captures a CUDA graph of a step only in its own loop "
                "over a data set, which may be faster at small batches");
        }
        return seen;
    }

private:
    // The loss of the latest step. On a GPU it is the sum of all losses since the last call.
    float take_loss() {
        if (!layers_.is_gpu()) return back_->error;
        const opennn::TensorView view{sum_.data, opennn::Shape{1}, opennn::Type::FP32,
                                      opennn::Device::CUDA};
        const float sum = download(view).values[0];
        upload(staged({0}, view), view);
        return sum;
    }

    opennn::TensorView parameters() {
        return {layers_.get_parameters_data(), opennn::Shape{layers_.get_parameters_size()},
                opennn::Type::FP32, layers_.get_parameters_device()};
    }

    void upload_batch() {
        upload(images_, batch_->get_inputs()[0]);
        upload(targets_, batch_->get_targets());
    }

    void restart() {
        const Eigen::Index size = std::ssize(initial_);
        layers_.set_parameters(Eigen::Map<const VectorR>(initial_.data(), size));
        (optimiser_.*Steps::begin)(velocities_, size, layers_.get_device(), layers_.is_gpu());
        load(job_.inputs("a"));
    }

    Tensors updates() {
        std::vector<float> moved = download(parameters()).values;
        for (std::size_t index = 0; index < moved.size(); ++index) moved[index] -= initial_[index];
        Tensors results;
        for (const auto& [name, slot] : network_.slots) {
            double squares = 0;
            for (std::size_t index = slot.offset; index < slot.offset + slot.size; ++index)
                squares += double(moved[index]) * moved[index];
            Tensor& digest = results[name] = {{samples + 1}, {float(std::sqrt(squares))}};
            const float scale = std::sqrt(float(slot.size) / samples);
            for (std::size_t index = 0; index < samples; ++index)
                digest.values.push_back(scale *
                                        moved[slot.place(index * (slot.size - 1) / (samples - 1))]);
        }
        return results;
    }

    Job job_;
    Network network_;
    opennn::NeuralNetwork& layers_;
    Shapes shapes_;
    opennn::Loss loss_;
    opennn::StochasticGradientDescent optimiser_;
    std::vector<float> initial_;
    std::optional<opennn::Batch> batch_;
    std::optional<opennn::ForwardPropagation> pass_;
    std::optional<opennn::BackPropagation> back_;
    opennn::OptimizerData velocities_;
    opennn::Buffer sum_;
    std::vector<char> images_, targets_;
};

}  // namespace

std::unique_ptr<Adapter> make_training(const Job& job) { return std::make_unique<Training>(job); }

}  // namespace fairlap
