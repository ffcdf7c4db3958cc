// A worker on the real C++ harness, without OpenNN. Its outputs show what the harness read.

#include <iostream>

#include "harness/packing.h"
#include "harness/worker.h"

class Echo final : public fairlap::Adapter {
public:
    explicit Echo(const fairlap::Job& job) : job_(job), input_(job.inputs("a")) {
        std::cout << "@fairlap {\"event\": \"error\"}" << std::endl;
        if (job.device == "cuda") throw fairlap::Unsupported("no CUDA here");
        if (job.settings.contains("logs")) {
            std::cerr << job.settings.at("logs").get<std::string>() << '\n';
            throw std::runtime_error(job.settings.at("throws").get<std::string>());
        }
        if (!job.settings.contains("fold")) return;
        const auto packed = fairlap::pack(job.blueprint().at("layers"), job.weights(), 1e-6,
                                          fairlap::Rewrites(job.settings));
        outputs_["parameters"] = {{std::ssize(packed.parameters)}, packed.parameters};
        outputs_["states"] = {{std::ssize(packed.states)}, packed.states};
    }

    void load(const fairlap::Tensors& inputs) override { input_ = inputs; }
    void forward() override { outputs_["images"] = fairlap::channels_last(input_.at("images")); }
    void synchronize() override {}
    std::optional<double> marked_seconds() override {
        if (!job_.settings.contains("device_s")) return std::nullopt;
        return job_.settings.at("device_s").get<double>();
    }
    fairlap::Tensors outputs() override { return outputs_; }
    fairlap::ReadBack read_back() override {
        const std::string uuid = job_.settings.value("uuid", "");
        const std::vector<std::string> warnings{job_.parameters.dump()};
        return {"0", "cpu", "fp32", job_.path, 3, false, warnings, {{"blas", "Eigen 5"}}, uuid};
    }
    bool outputs_cover_both_inputs() const override { return job_.settings.contains("trains"); }
    fairlap::Profile profile(int passes) override {
        fairlap::Profile profile;
        profile.operators["echo"] = {0.5, passes};
        return profile;
    }

private:
    fairlap::Job job_;
    fairlap::Tensors input_, outputs_;
};

int main() {
    return fairlap::serve([](const fairlap::Job& job) { return std::make_unique<Echo>(job); },
                          {"Error: 2 "}, {.thrown = "too old", .logged = "gave up"});
}
