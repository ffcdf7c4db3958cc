// The libraries that OpenNN was built on: MKL or Eigen alone, and CUDA with cuDNN.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace fairlap {

void configure_blas(int threads);

// Throws, with CUDA's own reason, unless there is a GPU to run on.
void require_gpu();

// Those that do the work on this kind of device, and the compiler, each with its version.
std::map<std::string, std::string> loaded_libraries(bool cuda);

// How this build makes OpenNN look slower than it is.
std::vector<std::string> build_warnings(bool cuda, const std::string& path);

// As NVML spells it. Empty on a MIG slice, for which the CUDA runtime may name the whole card.
std::string gpu_uuid();

}  // namespace fairlap
