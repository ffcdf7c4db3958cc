// Safetensors files: the fixture that a worker reads and the outputs it writes. Integers become
// floats, which is how OpenNN takes tokens.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace fairlap {

struct Tensor {
    std::vector<std::int64_t> shape;
    std::vector<float> values;
};

using Tensors = std::map<std::string, Tensor>;

Tensors read_tensors(const std::filesystem::path& path);
void write_tensors(const std::filesystem::path& path, const Tensors& tensors);

// A tensor of rank 4 with its second axis moved to the end: NCHW to NHWC, or OIHW to OHWI.
Tensor channels_last(const Tensor& tensor);

// Every `step`th value along each tensor's last axis.
Tensors thinned(Tensors tensors, std::int64_t step);

}  // namespace fairlap
