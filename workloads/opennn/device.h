// What inference and training share: setting OpenNN up, moving values, and reading back.
#pragma once

#include "harness/worker.h"
#include "opennn/device_backend.h"
#include "opennn/neural_network.h"

namespace fairlap {

void configure(const Job& job);

// Waits for the job's device, and on a GPU times the passes with events on OpenNN's stream.
class DeviceAdapter : public Adapter {
public:
    explicit DeviceAdapter(const Job& job);
    void synchronize() override;
    void mark_start() override;
    void mark_end() override;
    std::optional<double> marked_seconds() override;

protected:
    const bool cuda_;

private:
    opennn::CudaEvent start_, end_;
};

// Values in the host's memory, in the type of the view that they are for.
std::vector<char> staged(const std::vector<float>& values, const opennn::TensorView& view);
// Returns when the copy is done.
void upload(const std::vector<char>& bytes, const opennn::TensorView& view);
Tensor download(const opennn::TensorView& view);

ReadBack observed(const opennn::NeuralNetwork& network, const opennn::TensorView& output,
                  const std::string& path);

std::unique_ptr<Adapter> make_inference(const Job& job);
std::unique_ptr<Adapter> make_training(const Job& job);

}  // namespace fairlap
