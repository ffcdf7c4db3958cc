// Passes of a network over inputs that keep their addresses, which a captured graph holds.

#include <deque>
#include <sstream>

#include "device.h"
#include "network.h"
#include "opennn/device_backend.h"
#include "opennn/forward_propagation.h"
#include "opennn/profiler.h"

namespace fairlap {
namespace {

class Inference final : public Adapter {
public:
    explicit Inference(const Job& job)
        : path_(job.path),
          host_inputs_(job.host_inputs),
          network_(build(job)),
          cuda_(network_.layers->is_gpu()),
          pass_(job.batch, network_.layers.get(),
                job.settings.value("shared_buffers", false)
                    ? opennn::ForwardPropagationMode::Inference
                    : opennn::ForwardPropagationMode::Training) {
        const Tensors given = job.inputs("a");
        const opennn::Device device = network_.layers->get_device();
        for (const std::string& name : network_.inputs) {
            const auto& sizes = given.at(name).shape;
            const bool images = sizes.size() == 4;
            // Tokens are floats to OpenNN, and bf16 could not tell them apart.
            const auto type = images ? network_.layers->get_training_type() : opennn::Type::FP32;
            const auto shape = images ? opennn::Shape{sizes[0], sizes[2], sizes[3], sizes[1]}
                                      : opennn::Shape{sizes[0], sizes[1]};
            buffers_.emplace_back().resize_bytes(shape.size() * opennn::type_bytes(type), device);
            views_.emplace_back(buffers_.back().data, shape, type, device);
        }
        load(given);
        upload_all();
        if (!cuda_) return;
        // Only the first call uploads the parameters, and the second ends in the capture. OpenNN
        // tries again on a later call if its workspaces had to grow.
        pass_.set_cuda_graph(job.settings.value("cuda_graph", false));
        for (int call = 0; call < 4; ++call) {
            network_.layers->calculate_outputs_resident(views_, pass_, call == 0);
            synchronize();
        }
    }

    void load(const Tensors& inputs) override {
        on_host_.clear();
        for (const std::string& name : network_.inputs) {
            const Tensor arranged = Network::arranged(name, inputs.at(name));
            on_host_.push_back(staged(arranged.values, views_[on_host_.size()]));
        }
        if (!host_inputs_) upload_all();
    }

    void forward() override {
        if (host_inputs_) upload_all();
        if (cuda_)
            network_.layers->calculate_outputs_resident(views_, pass_, false);
        else
            network_.layers->forward_propagate(views_, pass_, false);
    }

    void synchronize() override {
        if (cuda_) opennn::device::synchronize();
    }

    Tensors outputs() override {
        Tensors found;
        for (const auto& [name, layer] : network_.outputs)
            found[name] = download(pass_.forward_slots.at(layer).back());
        return found;
    }

    ReadBack read_back() override {
        ReadBack seen = observed(*network_.layers, pass_.get_outputs(), path_);
        // get_cuda_graph() only echoes the request; a failed capture carries on eagerly.
        if (pass_.get_cuda_graph() && (!pass_.inference_graph_exec || pass_.cuda_graph_failed)) {
            seen.path += "-uncaptured";
            seen.warnings.push_back("OpenNN could not capture a CUDA graph; the log says why");
        }
        return seen;
    }

    // By layer type. A replayed graph has no layers to see, so these passes do without it.
    Profile profile(int passes) override {
        if (cuda_) pass_.set_cuda_graph(false);
        opennn::enabled() = true;
        for (int pass = 0; pass < passes; ++pass) forward();
        opennn::enabled() = false;
        Profile seen;
        for (const auto& [name, entry] : opennn::global_stats().entries)
            if (name.starts_with("fwd:"))
                seen.operators[name.substr(4)] = {entry.total_ms / 1000, entry.calls};
        std::ostringstream report;
        opennn::global_stats().print(report, path_);
        seen.report = report.str();
        return seen;
    }

private:
    void upload_all() {
        for (std::size_t at = 0; at < views_.size(); ++at) upload(on_host_[at], views_[at]);
    }

    std::string path_;
    bool host_inputs_;
    Network network_;
    bool cuda_;
    opennn::ForwardPropagation pass_;
    std::deque<opennn::Buffer> buffers_;
    std::vector<opennn::TensorView> views_;
    std::vector<std::vector<char>> on_host_;
};

}  // namespace

std::unique_ptr<Adapter> make_inference(const Job& job) { return std::make_unique<Inference>(job); }

}  // namespace fairlap
