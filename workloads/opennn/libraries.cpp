#include "libraries.h"

#include <cstdio>
#include <cstdlib>

#include "opennn/opennn_types.h"

namespace fairlap {
namespace {

std::string dotted(std::size_t major, std::size_t minor, std::size_t patch) {
    return std::to_string(major) + "." + std::to_string(minor) + "." + std::to_string(patch);
}

std::string blas() {
#ifdef EIGEN_USE_MKL_ALL
    // The sentence has the release as "Version 2025.3-Product".
    char sentence[256] = {};
    mkl_get_version_string(sentence, sizeof sentence - 1);
    const std::string text = sentence;
    const std::size_t start = text.find_first_of("0123456789");
    return "MKL " + text.substr(start, text.find_first_not_of("0123456789.", start) - start);
#else
    return "Eigen " + dotted(EIGEN_MAJOR_VERSION, EIGEN_MINOR_VERSION, EIGEN_PATCH_VERSION);
#endif
}

}  // namespace

void configure_blas([[maybe_unused]] int threads) {
#ifdef EIGEN_USE_MKL_ALL
    // By default MKL starts Intel's OpenMP threads, which would compete with OpenNN's GNU ones,
    // and would not see that OpenNN calls it from inside a parallel region.
    setenv("MKL_THREADING_LAYER", "GNU", 1);
    mkl_set_num_threads(threads);
#endif
}

void require_gpu() {
#ifdef OPENNN_HAS_CUDA
    int count = 0;
    if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess)
        throw std::runtime_error(std::string("OpenNN finds no CUDA device: ") +
                                 cudaGetErrorString(status) +
                                 ". Run `orchestrate doctor`, or use --device cpu");
#endif
}

std::map<std::string, std::string> loaded_libraries(bool cuda) {
#ifdef __clang__
    const std::string compiler =
        "Clang " + dotted(__clang_major__, __clang_minor__, __clang_patchlevel__);
#else
    const std::string compiler = "GCC " + dotted(__GNUC__, __GNUC_MINOR__, __GNUC_PATCHLEVEL__);
#endif
    std::map<std::string, std::string> libraries{{"compiler", compiler}};
    if (!cuda) libraries["blas"] = blas();
#ifdef OPENNN_HAS_CUDA
    if (cuda) {
        const std::size_t cudnn = cudnnGetVersion(), cublas = cublasLtGetVersion();
        libraries["cudnn"] = dotted(cudnn / 10000, cudnn / 100 % 100, cudnn % 100);
        libraries["blas"] = "cuBLAS " + dotted(cublas / 10000, cublas / 100 % 100, cublas % 100);
    }
#endif
    return libraries;
}

std::vector<std::string> build_warnings(bool cuda, const std::string& path) {
    std::vector<std::string> warnings;
    if (OPENNN_IS_DEBUG)
        warnings.emplace_back("a Debug build understates OpenNN; build it as Release");
    if (cuda) return warnings;
    // docs/figures.md has the measurement: MKL speeds up convolutions, and slows dense layers.
    [[maybe_unused]] const bool is_dense = path == "dense" || path == "split";
#ifdef EIGEN_USE_MKL_ALL
    if (is_dense)
        warnings.emplace_back("MKL may understate OpenNN on this path; try a build without it");
#elif defined(__x86_64__)
    // Intel tunes MKL for its own processors.
    if (!is_dense && __builtin_cpu_is("intel"))
        warnings.emplace_back("a build without MKL may understate OpenNN on this path; try one with it");
#endif
    return warnings;
}

std::string gpu_uuid() {
    std::string uuid;
#ifdef OPENNN_HAS_CUDA
    int device = 0;
    cudaDeviceProp properties{};
    CHECK_CUDA(cudaGetDevice(&device));
    CHECK_CUDA(cudaGetDeviceProperties(&properties, device));
    if (std::string(properties.name).find("MIG") != std::string::npos) return "";
    uuid = "GPU";
    for (int index = 0; index < 16; ++index) {
        if (index == 0 || (index >= 4 && index <= 10 && index % 2 == 0)) uuid += '-';
        char digits[3];
        std::snprintf(digits, sizeof digits, "%02x",
                      static_cast<unsigned char>(properties.uuid.bytes[index]));
        uuid += digits;
    }
#endif
    return uuid;
}

}  // namespace fairlap
