# Fairlap's worker, against an OpenNN that is already installed.
cmake_minimum_required(VERSION 3.20)
project(fairlap_opennn_worker LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

find_package(OpenNN CONFIG REQUIRED)
find_path(JSON_INCLUDE_DIR nlohmann/json.hpp REQUIRED)

# The library is compiled for its build machine's processor and does not export that flag.
add_compile_options(-march=native -fopenmp)
link_libraries(OpenNN::opennn)

add_executable(link-probe link_probe.cpp)

file(GLOB PARTS harness/*.cpp models/*.cpp)
add_executable(opennn-worker main.cpp device.cpp inference.cpp training.cpp ${PARTS})
target_include_directories(opennn-worker PRIVATE .)
target_include_directories(opennn-worker SYSTEM PRIVATE ${JSON_INCLUDE_DIR})
target_compile_definitions(opennn-worker PRIVATE OPENNN_PACKAGE_VERSION="${OpenNN_VERSION}")
