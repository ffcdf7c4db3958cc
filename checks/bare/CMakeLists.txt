# The bare loop, against an OpenNN that is already installed.
cmake_minimum_required(VERSION 3.20)
project(bare LANGUAGES CXX)
set(CMAKE_BUILD_TYPE Release)
set(CMAKE_CXX_STANDARD 20)
find_package(OpenNN CONFIG REQUIRED)
add_executable(bare bare_opennn.cpp)
target_compile_options(bare PRIVATE -march=native -fopenmp)
target_link_libraries(bare OpenNN::opennn)
