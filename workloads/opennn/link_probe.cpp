// The smallest program that shows whether a compiler can link the library. It builds in a second.

#include "opennn/configuration.h"

int main() { opennn::Configuration::instance().set(opennn::Device::CPU, opennn::Type::FP32); }
