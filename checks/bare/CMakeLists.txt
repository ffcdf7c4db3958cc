# The bare loop, against an OpenNN that is already built. The worker's compile.py configures it.
cmake_minimum_required(VERSION 3.21)
project(bare LANGUAGES CXX)
include(../../workloads/opennn/use_opennn.cmake)
add_executable(link-probe ../../workloads/opennn/link_probe.cpp)
add_executable(bare bare_opennn.cpp)
target_link_libraries(link-probe opennn)
target_link_libraries(bare opennn)
