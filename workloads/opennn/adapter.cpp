// The OpenNN contender. Every call that the worker makes into OpenNN is in this file.

#include <omp.h>

#include <sstream>

#include "harness/resnet50.h"
#include "harness/worker.h"
#include "opennn/configuration.h"
#include "opennn/convolutional_layer.h"
#include "opennn/dense_layer.h"
#include "opennn/device_backend.h"
#include "opennn/forward_propagation.h"
#include "opennn/profiler.h"
#include "opennn/scaling_layer.h"
#include "opennn/standard_networks.h"

namespace {

using opennn::Device;
using opennn::Type;

// OpenNN refuses a stride wider than its input, as the last stage's would be on a smaller image.
constexpr int smallest_image = 17;

void configure(const fairlap::Job& job) {
    const bool cuda = job.device == "cuda";
    if (cuda && !opennn::device::is_cuda_build())
        throw fairlap::Unsupported("this OpenNN installation was built without CUDA");
    if (job.image_size < smallest_image)
        throw fairlap::Unsupported("OpenNN's ResNet needs an image size of at least " +
                                   std::to_string(smallest_image));
    // Left alone, OpenNN picks the device and the type itself.
    opennn::Configuration::instance().set(cuda ? Device::CUDA : Device::CPU,
                                          job.precision == "bf16" ? Type::BF16 : Type::FP32);
    // This call turns dynamic teams on, and they can shrink to one thread.
    opennn::Backend::instance().set_threads_number(job.threads);
    omp_set_dynamic(0);
    if (cuda && job.settings.value("autotune", false)) {
        opennn::device::set_conv_autotune(true);
        opennn::device::set_conv_workspace_cap(0);
    }
}

VectorR to_vector(const std::vector<float>& values) {
    return Eigen::Map<const VectorR>(values.data(), static_cast<Eigen::Index>(values.size()));
}

// On an input of 1x1 or 2x2, a 3x3 convolution with one output needs only the taps that meet it.
void trim(opennn::NeuralNetwork& network, fairlap::Tensors& weights) {
    const std::vector<std::string> names = fairlap::spatial_kernels();
    auto name = names.begin();
    for (const auto& layer : network.get_layers()) {
        auto* convolution = dynamic_cast<opennn::Convolutional*>(layer.get());
        if (!convolution || convolution->get_kernel_height() != 3) continue;
        fairlap::Tensor& kernel = weights.at(*name++);
        if (convolution->get_output_height() > 1) continue;
        const opennn::Shape input = convolution->get_input_shape();
        kernel = fairlap::trimmed(kernel, input[0]);
        convolution->set(input, {input[0], input[1], input[2], kernel.shape[0]}, "ReLU", {1, 1},
                         "Valid", true, std::string(convolution->get_label()));
    }
}

std::unique_ptr<opennn::NeuralNetwork> resnet50(const fairlap::Job& job) {
    fairlap::Tensors weights = job.weights();
    std::unique_ptr<opennn::NeuralNetwork> network = std::make_unique<opennn::ResNet>(
        opennn::Shape{job.image_size, job.image_size, 3}, std::vector<Eigen::Index>{3, 4, 6, 3},
        opennn::Shape{64, 128, 256, 512}, opennn::Shape{weights.at("fc.bias").shape.at(0)}, true);

    // As it comes, the network divides by 255 and ends in a softmax, which is other work.
    dynamic_cast<opennn::Scaling&>(*network->get_layer(0)).set_scalers("None");
    dynamic_cast<opennn::Dense&>(*network->get_layer("classifier"))
        .set_activation_function("Identity");

    const bool fold = job.settings.value("fold", false);
    if (fold) {
        trim(*network, weights);
        for (const auto& layer : network->get_layers()) {
            auto* convolution = dynamic_cast<opennn::Convolutional*>(layer.get());
            if (convolution && !convolution->get_residual())
                convolution->set_batch_normalization(false);
        }
        network->compile();
    }
    const auto packed = fairlap::pack_resnet50(weights, opennn::EPSILON, fold);
    network->set_parameters(to_vector(packed.parameters));
    network->set_states(to_vector(packed.states));
    return network;
}

int team_size() {
    int threads = 0;
#pragma omp parallel
#pragma omp single
    threads = omp_get_num_threads();
    return threads;
}

class OpenNNAdapter final : public fairlap::Adapter {
public:
    explicit OpenNNAdapter(const fairlap::Job& job)
        : path_(job.path),
          network_(resnet50(job)),
          cuda_(network_->is_gpu()),
          pass_(job.batch, network_.get(),
                job.settings.value("shared_buffers", false)
                    ? opennn::ForwardPropagationMode::Inference
                    : opennn::ForwardPropagationMode::Training) {
        const Type type = network_->get_training_type();
        const opennn::Shape shape{job.batch, job.image_size, job.image_size, 3};
        input_.resize_bytes(shape.size() * opennn::type_bytes(type), network_->get_device());
        views_.emplace_back(input_.data, shape, type, network_->get_device());
        load(job.inputs("a"));
        if (!cuda_) return;
        // Only the first call uploads the parameters, and the second ends in the capture. OpenNN
        // tries again on a later call if its workspaces had to grow.
        pass_.set_cuda_graph(job.settings.value("cuda_graph", false));
        for (int call = 0; call < 4; ++call) {
            network_->calculate_outputs_resident(views_, pass_, call == 0);
            synchronize();
        }
    }

    // The input keeps its address, which a captured graph holds.
    void load(const fairlap::Tensors& inputs) override {
        const std::vector<float> values = fairlap::channels_last(inputs.at("images")).values;
        if (views_[0].is_bf16())
            upload(std::vector<Eigen::bfloat16>(values.begin(), values.end()).data());
        else
            upload(values.data());
    }

    void forward() override {
        if (cuda_)
            network_->calculate_outputs_resident(views_, pass_, false);
        else
            network_->forward_propagate(views_, pass_, false);
    }

    void synchronize() override {
        if (cuda_) opennn::device::synchronize();
    }

    fairlap::Tensors outputs() override {
        const opennn::TensorView view = pass_.get_outputs();
        fairlap::Tensor logits{{view.shape[0], view.size() / view.shape[0]},
                               std::vector<float>(view.size())};
        if (view.is_cuda())
            opennn::copy_device_to_host_float(view.data, view.type, view.size(),
                                              logits.values.data(),
                                              opennn::Backend::get_compute_stream());
        else
            std::copy_n(view.as_float(), view.size(), logits.values.begin());
        return {{"logits", std::move(logits)}};
    }

    fairlap::ReadBack read_back() override {
        const bool on_gpu = pass_.get_outputs().is_cuda();
        fairlap::ReadBack seen{
            .version = OPENNN_PACKAGE_VERSION,
            .device = on_gpu ? "cuda" : "cpu",
            .precision = network_->get_training_type() == Type::BF16 ? "bf16" : "fp32",
            .path = path_,
            .threads = team_size(),
            .tf32 = on_gpu,  // OpenNN always allows it.
            .warnings = {},
        };
        // get_cuda_graph() only echoes the request; a failed capture carries on eagerly.
        if (pass_.get_cuda_graph() && (!pass_.inference_graph_exec || pass_.cuda_graph_failed)) {
            seen.path += "-uncaptured";
            seen.warnings.push_back("OpenNN could not capture a CUDA graph; the log says why");
        }
        return seen;
    }

    // By layer type. A replayed graph has no layers to see, so these passes do without it.
    fairlap::Profile profile(int passes) override {
        if (cuda_) pass_.set_cuda_graph(false);
        opennn::enabled() = true;
        for (int pass = 0; pass < passes; ++pass) forward();
        opennn::enabled() = false;
        fairlap::Profile seen;
        for (const auto& [name, entry] : opennn::global_stats().entries)
            if (name.starts_with("fwd:"))
                seen.operators[name.substr(4)] = {entry.total_ms / 1000, entry.calls};
        std::ostringstream report;
        opennn::global_stats().print(report, path_);
        seen.report = report.str();
        return seen;
    }

private:
    void upload(const void* source) {
        if (!cuda_) {
            std::memcpy(input_.data, source, input_.bytes);
            return;
        }
        opennn::device::copy_async(input_.data, source, input_.bytes,
                                   opennn::device::CopyKind::HostToDevice,
                                   opennn::Backend::get_compute_stream());
        synchronize();
    }

    std::string path_;
    std::unique_ptr<opennn::NeuralNetwork> network_;
    bool cuda_;
    opennn::ForwardPropagation pass_;
    opennn::Buffer input_;
    std::vector<opennn::TensorView> views_;
};

}  // namespace

int main() {
    const auto make_adapter = [](const fairlap::Job& job) {
        configure(job);
        return std::make_unique<OpenNNAdapter>(job);
    };
    // OpenNN reports cudaErrorMemoryAllocation and CUBLAS_STATUS_ALLOC_FAILED by number.
    return fairlap::serve(make_adapter, {"CUDA Error: 2 ", "CuBLAS Error: 3 "});
}
