// Passes of a network over inputs that keep their addresses, which a captured graph holds.

#include <deque>
#include <sstream>

#include "device.h"
#include "network.h"
#include "opennn/forward_propagation.h"
#include "opennn/profiler.h"

namespace fairlap {
namespace {

// Some rows of the batch, with the buffers for a pass over them.
class Rows {
public:
    Rows(const Job& job, Network& network, const Tensors& inputs, std::int64_t first,
         std::int64_t count)
        : pass(count, network.layers.get(),
               job.settings.value("shared_buffers", false)
                   ? opennn::ForwardPropagationMode::Inference
                   : opennn::ForwardPropagationMode::Training),
          first_(first) {
        const opennn::Device device = network.layers->get_device();
        for (const std::string& name : network.inputs) {
            const auto& sizes = inputs.at(name).shape;
            const bool images = sizes.size() == 4;
            // Tokens are floats to OpenNN, and bf16 could not tell them apart.
            const auto type = images ? network.layers->get_training_type() : opennn::Type::FP32;
            const auto shape = images ? opennn::Shape{count, sizes[2], sizes[3], sizes[1]}
                                      : opennn::Shape{count, sizes[1]};
            buffers_.emplace_back().resize_bytes(shape.size() * opennn::type_bytes(type), device);
            views.emplace_back(buffers_.back().data, shape, type, device);
        }
        on_host_.resize(views.size());
    }

    // Keeps its own rows of the network's `index`th input, in the host's memory.
    void stage(std::size_t index, const Tensor& whole) {
        const opennn::TensorView& view = views[index];
        const auto start = whole.values.begin() + first_ * (view.size() / view.shape[0]);
        on_host_[index] = staged({start, start + view.size()}, view);
    }

    void upload_inputs() {
        for (std::size_t index = 0; index < views.size(); ++index)
            upload(on_host_[index], views[index]);
    }

    opennn::ForwardPropagation pass;
    std::vector<opennn::TensorView> views;

private:
    std::int64_t first_;
    std::deque<opennn::Buffer> buffers_;
    std::vector<std::vector<char>> on_host_;
};

class Inference final : public DeviceAdapter {
public:
    explicit Inference(const Job& job)
        : DeviceAdapter(job),
          path_(job.path),
          host_inputs_(job.host_inputs),
          wants_graph_(cuda_ && job.settings.value("cuda_graph", false)),
          network_(build(job)) {
        const Tensors given = job.inputs("a");
        const std::int64_t parts =
            job.settings.value("split", false) ? std::min<std::int64_t>(job.threads, job.batch) : 1;
        for (std::int64_t part = 0; part < parts; ++part) {
            const std::int64_t first = job.batch * part / parts;
            parts_.emplace_back(job, network_, given, first,
                                job.batch * (part + 1) / parts - first);
        }
        // Otherwise Eigen would split each thread's multiplications as if all threads shared them.
        if (parts > 1) Eigen::setNbThreads(1);
        load(given);
        for (Rows& part : parts_) part.upload_inputs();
        if (!cuda_) return;
        // Only the first call uploads the parameters, and the second ends in the capture. OpenNN
        // tries again on a later call if its workspaces had to grow.
        Rows& batch = parts_.front();
        batch.pass.set_cuda_graph(wants_graph_ && !reads_tokens());
        for (int call = 0; call < 4; ++call) {
            network_.layers->calculate_outputs_resident(batch.views, batch.pass, call == 0);
            synchronize();
        }
    }

    void load(const Tensors& inputs) override {
        for (std::size_t index = 0; index < network_.inputs.size(); ++index) {
            const std::string& name = network_.inputs[index];
            const Tensor arranged = Network::arranged(name, inputs.at(name));
            for (Rows& part : parts_) part.stage(index, arranged);
        }
        if (host_inputs_) return;
        for (Rows& part : parts_) part.upload_inputs();
    }

    // OpenNN's additions, activations and biases run on one thread. With a part of the batch for
    // each thread they too run side by side, and OpenNN's own parallel loops keep to that thread.
    void forward() override {
        if (parts_.size() == 1) return run(parts_.front());
        std::exception_ptr failure;
#pragma omp parallel for schedule(static, 1)
        for (std::size_t part = 0; part < parts_.size(); ++part) {
            try {
                run(parts_[part]);
            } catch (...) {
#pragma omp critical
                failure = std::current_exception();
            }
        }
        if (failure) std::rethrow_exception(failure);
    }

    Tensors outputs() override {
        Tensors joined;
        for (const auto& [name, layer] : network_.outputs)
            for (Rows& part : parts_) {
                const Tensor rows = download(part.pass.forward_slots.at(layer).back());
                const auto [place, is_first] = joined.emplace(name, rows);
                if (is_first) continue;
                Tensor& whole = place->second;
                whole.shape[0] += rows.shape[0];
                whole.values.insert(whole.values.end(), rows.values.begin(), rows.values.end());
            }
        return joined;
    }

    ReadBack read_back() override {
        auto& pass = parts_.front().pass;
        ReadBack seen = observed(*network_.layers, pass.get_outputs(), path_);
        // get_cuda_graph() only echoes the request; a failed capture carries on eagerly.
        if (wants_graph_ && (!pass.inference_graph_exec || pass.cuda_graph_failed)) {
            seen.path += "-uncaptured";
            seen.warnings.push_back(
                reads_tokens() ? "OpenNN masks padding by copying the tokens to the host in every "
                                 "pass, so a text model runs without a CUDA graph"
                               : "OpenNN could not capture a CUDA graph; the log says why");
        }
        return seen;
    }

    // Profiles by layer type. A replayed CUDA graph shows no layers, so these passes run without
    // it.
    Profile profile(int passes) override {
        if (cuda_) parts_.front().pass.set_cuda_graph(false);
        opennn::enabled() = true;
        // The profiler's totals are not safe to share, so the parts of a split batch take turns.
        for (int pass = 0; pass < passes; ++pass)
            for (Rows& part : parts_) run(part);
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
    bool reads_tokens() const { return network_.layers->has(opennn::LayerType::Embedding); }

    void run(Rows& part) {
        if (host_inputs_) part.upload_inputs();
        if (cuda_)
            network_.layers->calculate_outputs_resident(part.views, part.pass, false);
        else
            network_.layers->forward_propagate(part.views, part.pass, false);
    }

    std::string path_;
    bool host_inputs_, wants_graph_;
    Network network_;
    // One for the whole batch, unless the path splits it among the threads.
    std::deque<Rows> parts_;
};

}  // namespace

std::unique_ptr<Adapter> make_inference(const Job& job) { return std::make_unique<Inference>(job); }

}  // namespace fairlap
