#include "device.h"

#include <omp.h>

#include "libraries.h"
#include "opennn/configuration.h"

namespace fairlap {

using opennn::Device;
using opennn::Type;

void configure(const Job& job) {
    const bool cuda = job.device == "cuda";
    if (cuda && !opennn::device::is_cuda_build())
        throw Unsupported("this OpenNN installation was built without CUDA");
    if (cuda) require_gpu();
    // Left alone, OpenNN picks the device and the type itself.
    opennn::Configuration::instance().set(cuda ? Device::CUDA : Device::CPU,
                                          job.precision == "bf16" ? Type::BF16 : Type::FP32);
    // This call turns dynamic teams on, and they can shrink to one thread.
    opennn::Backend::instance().set_threads_number(job.threads);
    omp_set_dynamic(0);
    configure_blas(job.threads);
    if (cuda && job.settings.value("autotune", false)) {
        opennn::device::set_conv_autotune(true);
        opennn::device::set_conv_workspace_cap(0);
    }
}

DeviceAdapter::DeviceAdapter(const Job& job) : cuda_(job.device == "cuda") {
    if (!cuda_) return;
    // Unless it is given flags, OpenNN makes events that keep no time.
    constexpr unsigned with_timing = 0;
    start_.create(with_timing);
    end_.create(with_timing);
}

void DeviceAdapter::synchronize() {
    if (cuda_) opennn::device::synchronize();
}

void DeviceAdapter::mark_start() {
    if (cuda_) opennn::device::record_event(start_, opennn::Backend::get_compute_stream());
}

void DeviceAdapter::mark_end() {
    if (cuda_) opennn::device::record_event(end_, opennn::Backend::get_compute_stream());
}

std::optional<double> DeviceAdapter::marked_seconds() {
#ifdef OPENNN_HAS_CUDA
    if (float milliseconds = 0; cuda_) {
        CHECK_CUDA(cudaEventElapsedTime(&milliseconds, start_, end_));
        return milliseconds / 1000.0;
    }
#endif
    return std::nullopt;
}

std::vector<char> staged(const std::vector<float>& values, const opennn::TensorView& view) {
    const auto bytes = [](const auto& typed) {
        const auto* first = reinterpret_cast<const char*>(typed.data());
        return std::vector<char>(first, first + typed.size() * sizeof typed[0]);
    };
    if (view.is_bf16()) return bytes(std::vector<Eigen::bfloat16>(values.begin(), values.end()));
    return bytes(values);
}

void upload(const std::vector<char>& bytes, const opennn::TensorView& view) {
    if (!view.is_cuda()) {
        std::memcpy(view.data, bytes.data(), bytes.size());
        return;
    }
    opennn::device::copy_async(view.data, bytes.data(), bytes.size(),
                               opennn::device::CopyKind::HostToDevice,
                               opennn::Backend::get_compute_stream());
    opennn::device::synchronize();
}

Tensor download(const opennn::TensorView& view) {
    Tensor tensor{{}, std::vector<float>(view.size())};
    for (std::size_t axis = 0; axis < view.shape.rank; ++axis)
        tensor.shape.push_back(view.shape[axis]);
    if (view.is_cuda())
        opennn::copy_device_to_host_float(view.data, view.type, view.size(), tensor.values.data(),
                                          opennn::Backend::get_compute_stream());
    else
        std::copy_n(view.as_float(), view.size(), tensor.values.begin());
    return tensor;
}

ReadBack observed(const opennn::NeuralNetwork& network, const opennn::TensorView& output,
                  const std::string& path) {
    int threads = 0;
#pragma omp parallel
#pragma omp single
    threads = omp_get_num_threads();
    const bool cuda = output.is_cuda();
    return {
        .version = OPENNN_PACKAGE_VERSION,
        .device = cuda ? "cuda" : "cpu",
        .precision = network.get_training_type() == Type::BF16 ? "bf16" : "fp32",
        .path = path,
        .threads = threads,
        .tf32 = cuda,  // OpenNN always allows it.
        .warnings = build_warnings(cuda, path),
        .libraries = loaded_libraries(cuda),
        .gpu_uuid = cuda ? gpu_uuid() : "",
    };
}

}  // namespace fairlap
