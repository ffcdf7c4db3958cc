title: OpenNN
command: ["{bin}/opennn-worker"]
profiler: OpenNN's profiler
host_inputs: true
precisions:
  cpu: [fp32, fp32-strict]
  cuda: [fp32, bf16]
# The user brings the library, as a build folder or a prefix. `compile` runs in the new environment.
installation:
  compile: compile.py
  cuda_if: {file: "lib*/**/cmake/OpenNN/OpenNNTargets.cmake", holds: OPENNN_HAS_CUDA}
  requires:
    file: include/opennn/standard_networks.h
    holds: class ResNet
    otherwise: it has no opennn::ResNet; the supported commit is 5ffbaa62a47d (see docs/opennn.md)
  library: "lib*/**/libopennn.[as]*"
  packages:
    - name: OpenNN
      marker: "lib*/**/cmake/OpenNN/OpenNNConfig.cmake"
      files: [include/opennn/**/*, "lib*/**/libopennn*", "lib*/**/cmake/OpenNN/*"]
    - name: Eigen 5
      marker: include/eigen3/Eigen/Version
      files: [include/eigen3/**/*, share/eigen3/cmake/*, share/cmake/eigen3/*]
  build_folder:
    library: "opennn/**/libopennn.[as]*"
    headers:
      - {package: OpenNN, entry: opennn_library_SOURCE_DIR, files: ["*.h"], installed_in: include/opennn}
      - package: Eigen 5
        entry: Eigen3_SOURCE_DIR
        found_entry: Eigen3_DIR
        files: [Eigen/**/*, unsupported/Eigen/**/*]
        installed_in: include/eigen3
    found_packages: [Eigen3_DIR, ZLIB_LIBRARY_RELEASE, JPEG_LIBRARY_RELEASE]
    fetched:
      lib/libopennn_zlib.a: _deps/opennn_zlib-build/libz.a
      lib/libopennn_jpeg.a: _deps/opennn_libjpeg_turbo-install/lib*/libjpeg.a
  version_files: [opennn/OpenNNConfigVersion.cmake, "lib*/**/cmake/OpenNN/OpenNNConfigVersion.cmake"]
  carried: [libjpeg]
gpu_support:
  # Its convolutions refuse older GPUs.
  least_capability: [7, 0]
# The library decides which of these is built: see `Installation.flavour`. py-rattler and zstandard
# serve a library that needs a GCC release which the system does not offer.
flavours:
  cpu:
    requirements: [cmake, ninja, nlohmann-json, py-rattler, zstandard]
    download_gb: 0.4
    disk_gb: 1.5
  cpu-mkl:
    requirements: [cmake, ninja, nlohmann-json, py-rattler, zstandard, mkl, mkl-include]
    # MKL shares OpenNN's GNU OpenMP threads, so it needs none of Intel's thread libraries.
    without: &intel_threads [intel-openmp, intel-cmplr-lib-ur, tbb, tcmlib, umf]
    download_gb: 0.6
    disk_gb: 2.4
  cuda:
    requirements:
      [cmake, ninja, nlohmann-json, py-rattler, zstandard, nvidia-cudnn-cu12,
       &cuda12 "cuda-toolkit[cccl,cublas,cudart,nvcc,nvrtc]==12.*"]
    download_gb: 2
    disk_gb: 4.5
  cuda-mkl:
    requirements:
      [cmake, ninja, nlohmann-json, py-rattler, zstandard, nvidia-cudnn-cu12, *cuda12, mkl,
       mkl-include]
    without: *intel_threads
    download_gb: 2.2
    disk_gb: 5.4
  cuda-volta:
    requirements:
      [cmake, ninja, nlohmann-json, py-rattler, zstandard, &volta nvidia-cudnn-cu12<9.11, *cuda12]
    download_gb: 2
    disk_gb: 4.5
  cuda-volta-mkl:
    requirements:
      [cmake, ninja, nlohmann-json, py-rattler, zstandard, *volta, *cuda12, mkl, mkl-include]
    without: *intel_threads
    download_gb: 2.2
    disk_gb: 5.4
  cuda13:
    requirements:
      [cmake, ninja, nlohmann-json, py-rattler, zstandard, nvidia-cudnn-cu13,
       &cuda13 "cuda-toolkit[cccl,crt,cublas,cudart,nvrtc]==13.*"]
    download_gb: 1.6
    disk_gb: 3.6
  cuda13-mkl:
    requirements:
      [cmake, ninja, nlohmann-json, py-rattler, zstandard, nvidia-cudnn-cu13, *cuda13, mkl,
       mkl-include]
    without: *intel_threads
    download_gb: 1.8
    disk_gb: 4.5
paths:
  eager:
    about: the network as it comes, one layer at a time
    tasks: [inference, training]
  stock:
    about: resident buffers; on a GPU, a CUDA graph and autotuning with no workspace cap
    tasks: [inference, training]
    settings: &stock {cuda_graph: true, autotune: true}
  shared:
    about: stock, with activations in the shared buffers of OpenNN's inference mode
    settings: &shared {<<: *stock, shared_buffers: true}
  capped:
    about: shared, with OpenNN's default cap on cuDNN's workspace in the place of autotuning
    devices: [cuda]
    tasks: [inference, training]
    settings: {<<: *shared, autotune: false}
  trimmed:
    about: shared, with kernels trimmed
    settings: {<<: *shared, trim: true}
  folded:
    about: trimmed, with batch norm folded wherever it does not add the shortcut
    settings: {<<: *shared, trim: true, fold: true}
  dense:
    about: every batch norm folded, and 1x1 kernels and the smallest feature maps as dense layers
    devices: [cpu]
    settings: &dense {<<: *shared, trim: true, fold: true, dense: true}
  split:
    about: dense, with each thread running the network on its own part of the batch
    devices: [cpu]
    settings: {<<: *dense, split: true}
candidates:
  cpu: [split, dense, stock]
  cpu-text: [split, shared, stock]
  cuda: [trimmed, folded, capped, stock]
  cuda-text: [shared, stock]
