# Fairlap's worker, against an OpenNN that is already built. compile.py configures it.
cmake_minimum_required(VERSION 3.21)
project(fairlap_opennn_worker LANGUAGES CXX)

include(use_opennn.cmake)
find_path(JSON_INCLUDE_DIR nlohmann/json.hpp REQUIRED)

add_executable(link-probe link_probe.cpp)
target_link_libraries(link-probe opennn)

file(GLOB HARNESS harness/*.cpp)
file(GLOB MODELS models/*.cpp)
set(CALLERS main.cpp device.cpp libraries.cpp inference.cpp training.cpp ${MODELS})
add_executable(opennn-worker ${CALLERS} ${HARNESS})
target_link_libraries(opennn-worker opennn)
target_include_directories(opennn-worker PRIVATE .)
target_include_directories(opennn-worker SYSTEM PRIVATE ${JSON_INCLUDE_DIR})
target_compile_definitions(opennn-worker PRIVATE OPENNN_PACKAGE_VERSION="${OPENNN_VERSION}"
  OPENNN_IS_DEBUG=$<BOOL:${OPENNN_IS_DEBUG}>)

# Most of the compile time goes into reading Eigen's and the JSON headers, so each is read once.
set_target_properties(opennn-worker PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_source_files_properties(${CALLERS} PROPERTIES UNITY_GROUP callers)
set_source_files_properties(${HARNESS} PROPERTIES UNITY_GROUP harness)
