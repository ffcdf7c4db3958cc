// The least program that shows whether an installation links and runs here.

#include "opennn/standard_networks.h"

int main() {
    opennn::Configuration::instance().set(opennn::Device::CPU, opennn::Type::FP32);
    const opennn::ResNet network({8, 8, 3}, {1}, {4}, {2}, true);
    return network.get_parameters_size() > 0 ? 0 : 1;
}
