# Defines the target `opennn`: the user's library, with all that it needs.
#
# OpenNN's own CMake package is not used. A build folder has no usable one, and an installed one
# asks for nvcc and for the paths of the machine that built it.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

add_library(opennn INTERFACE)

function(use_headers header)
  find_path(folder ${header} PATHS /usr/local/cuda/include PATH_SUFFIXES eigen3 NO_CACHE REQUIRED)
  target_include_directories(opennn SYSTEM INTERFACE ${folder})
endfunction()

# Its arguments are the names that the library may have.
function(use_library)
  find_library(file NAMES ${ARGN} PATHS /usr/local/cuda/lib64 NO_CACHE REQUIRED)
  target_link_libraries(opennn INTERFACE ${file})
endfunction()

use_headers(opennn/standard_networks.h)
use_headers(Eigen/Version)
target_compile_definitions(opennn INTERFACE EIGEN_MAX_ALIGN_BYTES=64 EIGEN_USE_THREADS EIGEN_NO_DEBUG)
# The library is compiled for its build machine's processor, and Eigen's types must match it.
target_compile_options(opennn INTERFACE -march=native -fopenmp)

# A shared library looks for what it needs where its build machine had it. So the program names each
# of those itself, and its search path comes before LD_LIBRARY_PATH. The NVIDIA driver is not here.
target_link_options(opennn INTERFACE -fopenmp
  LINKER:--no-as-needed,--disable-new-dtags,--allow-shlib-undefined)
target_link_libraries(opennn INTERFACE ${OPENNN_LIBRARIES} pthread)

if(OPENNN_LINK_TIME_CODE)
  target_link_options(opennn INTERFACE -flto=auto)
endif()

if(NOT OPENNN_IS_SHARED)
  # The copies that OpenNN fetches where it finds none come last, for a host that has no other.
  use_library(z opennn_zlib)
  use_library(jpeg opennn_jpeg)
endif()

if(OPENNN_MKL_LIBRARY)
  target_compile_definitions(opennn INTERFACE EIGEN_USE_MKL_ALL)
  use_headers(mkl.h)
  target_link_libraries(opennn INTERFACE ${OPENNN_MKL_LIBRARY})
endif()

if(OPENNN_CUDA_MAJOR)
  target_compile_definitions(opennn INTERFACE OPENNN_HAS_CUDA)
  foreach(header cuda_runtime.h crt/host_config.h nv/target cublas_v2.h cudnn.h)
    use_headers(${header})
  endforeach()
  foreach(name cudart cublas cublasLt nvrtc)
    use_library(lib${name}.so.${OPENNN_CUDA_MAJOR})
  endforeach()
  use_library(libcudnn.so.9)
endif()
