title: OpenNN
command: ["{bin}/opennn-worker"]
profiler: OpenNN's profiler
host_inputs: true
precisions:
  cpu: [fp32, fp32-strict]
  cuda: [fp32, bf16]
# The user brings the library. `compile` runs in the new environment and is given the prefix.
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
flavours:
  cpu:
    requirements: &tools [cmake, ninja, nlohmann-json]
    download_gb: 0.3
    disk_gb: 1.2
  cuda:
    requirements: *tools
    cuda: 12
    base: nvidia/cuda:12.9.1-cudnn-devel-ubuntu24.04
    download_gb: 6.5
    disk_gb: 13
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
    settings: {<<: *stock, shared_buffers: true}
  folded:
    about: shared, with kernels trimmed, and batch norm folded wherever it does not add the shortcut
    settings: {<<: *stock, shared_buffers: true, fold: true}
candidates:
  cpu: [folded, shared, stock]
  cuda: [shared, folded, stock]
