#include "tensors.h"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <fstream>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <system_error>

namespace fairlap {

static_assert(std::endian::native == std::endian::little, "safetensors is little-endian");

Tensors read_tensors(const std::filesystem::path& path) {
    const auto require = [&](bool condition, const std::string& fault) {
        if (!condition) throw std::runtime_error(path.filename().string() + " " + fault);
    };
    std::ifstream file(path, std::ios::binary);
    require(file.is_open(), "cannot be opened");
    const std::uint64_t size = std::filesystem::file_size(path);
    std::uint64_t length = 0;
    file.read(reinterpret_cast<char*>(&length), sizeof length);
    require(file.good() && length <= size - sizeof length, "is cut short");
    std::string text(length, ' ');
    file.read(text.data(), static_cast<std::streamsize>(length));

    const auto header = nlohmann::json::parse(text);
    const std::uint64_t data = sizeof length + length;
    Tensors tensors;
    for (const auto& [name, entry] : header.items()) {
        if (name == "__metadata__") continue;
        const bool integers = entry.at("dtype") == "I64";
        require(integers || entry.at("dtype") == "F32",
                "holds " + name + " in another type than fp32 or int64");
        const auto whole = [&](const nlohmann::json& number) {
            require(number.is_number_unsigned(), "gives " + name + " the wrong size");
            return number.get<std::uint64_t>();
        };
        const std::uint64_t begin = whole(entry.at("data_offsets").at(0));
        const std::uint64_t end = whole(entry.at("data_offsets").at(1));
        require(begin <= end && end <= size - data, "is cut short");
        Tensor& tensor = tensors[name];
        std::uint64_t count = 1;
        for (const auto& given : entry.at("shape")) {
            // Checked at each step, so that the product cannot wrap around to a size that fits.
            const std::uint64_t side = whole(given);
            require(side > 0 && side <= size / count, "gives " + name + " the wrong size");
            count *= side;
            tensor.shape.push_back(static_cast<std::int64_t>(side));
        }
        require(count * (integers ? 8 : 4) == end - begin, "gives " + name + " the wrong size");
        std::vector<std::int64_t> whole_numbers(integers ? count : 0);
        tensor.values.resize(count);
        void* target = integers ? static_cast<void*>(whole_numbers.data()) : tensor.values.data();
        file.seekg(static_cast<std::streamoff>(data + begin));
        file.read(static_cast<char*>(target), static_cast<std::streamsize>(end - begin));
        std::ranges::copy(whole_numbers, tensor.values.begin());
        require(file.good(), "cannot be read");
    }
    return tensors;
}

void write_tensors(const std::filesystem::path& path, const Tensors& tensors) {
    auto header = nlohmann::json::object();
    std::uint64_t offset = 0;
    for (const auto& [name, tensor] : tensors) {
        const std::uint64_t end = offset + tensor.values.size() * sizeof(float);
        header[name] = {{"dtype", "F32"}, {"shape", tensor.shape}, {"data_offsets", {offset, end}}};
        offset = end;
    }
    const std::string text = header.dump();
    const std::uint64_t length = text.size();

    std::ofstream file(path, std::ios::binary);
    file.write(reinterpret_cast<const char*>(&length), sizeof length);
    file << text;
    for (const auto& [name, tensor] : tensors)
        file.write(reinterpret_cast<const char*>(tensor.values.data()),
                   static_cast<std::streamsize>(tensor.values.size() * sizeof(float)));
    if (!file.flush())
        throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
}

Tensors thinned(Tensors tensors, std::int64_t step) {
    if (step == 1) return tensors;
    for (auto& [name, tensor] : tensors) {
        const std::int64_t width = tensor.shape.back();
        std::vector<float> kept;
        for (std::size_t row = 0; row < tensor.values.size(); row += width)
            for (std::int64_t index = 0; index < width; index += step)
                kept.push_back(tensor.values[row + index]);
        tensor.shape.back() = (width + step - 1) / step;
        tensor.values = std::move(kept);
    }
    return tensors;
}

Tensor channels_last(const Tensor& tensor) {
    const auto& shape = tensor.shape;
    if (shape.size() != 4) throw std::runtime_error("an image tensor has four dimensions");
    const std::int64_t channels = shape.at(1), pixels = shape.at(2) * shape.at(3);
    Tensor moved{{shape[0], shape[2], shape[3], channels},
                 std::vector<float>(tensor.values.size())};
    for (std::int64_t outer = 0; outer < shape[0]; ++outer)
        for (std::int64_t channel = 0; channel < channels; ++channel)
            for (std::int64_t pixel = 0; pixel < pixels; ++pixel)
                moved.values[(outer * pixels + pixel) * channels + channel] =
                    tensor.values[(outer * channels + channel) * pixels + pixel];
    return moved;
}

}  // namespace fairlap
