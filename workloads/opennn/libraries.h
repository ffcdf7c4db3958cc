// The libraries that OpenNN was built on: MKL or Eigen alone, and CUDA with cuDNN.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace fairlap {

void configure_blas(int threads);

// Throws, with CUDA's own reason, unless there is a GPU to run on.
void require_gpu();

// The compiler and the libraries that do the work on this kind of device, with their versions.
std::map<std::string, std::string> loaded_libraries(bool cuda);

// Warnings about whatever in this build may make OpenNN look slower than it is.
std::vector<std::string> build_warnings(bool cuda, const std::string& path);

// The GPU's UUID as NVML spells it. Empty on a MIG slice, where CUDA may name the whole card.
std::string gpu_uuid();

}  // namespace fairlap
