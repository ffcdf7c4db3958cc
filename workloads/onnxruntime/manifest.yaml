title: ONNX Runtime
aliases: [ort, onnx-runtime]
version: "1.32.0"
distributions: [onnxruntime, onnxruntime-gpu]
command: ["{python}", -m, workloads.onnxruntime]
env:
  # The official builds send telemetry unless this is set.
  ORT_DISABLE_TELEMETRY: "1"
converter:
  command: ["{python}", -m, workloads.onnxruntime.convert]
  # bf16 is only for a file that is in it already.
  precisions: [fp32, fp32-strict, bf16, fp16, int8]
  settings: [trim]
ceiling: ["{python}", -m, workloads.onnxruntime.ceiling]
profiler: ONNX Runtime's profiler
reads: [onnx]
host_inputs: true
precisions:
  cpu: [fp32, fp32-strict, int8]
  cuda: [fp32, fp32-strict, fp16]
gpu_support:
  # Read from the wheel's CUDA provider, which has no PTX and nothing for a B200 (sm_100).
  code: {x86_64: [sm_75, sm_80, sm_86, sm_89, sm_90, sm_120]}
image:
  imports: [onnx, onnxruntime]
flavours:
  cpu:
    requirements: ["onnxruntime=={version}", onnx, sympy]
    download_gb: 0.1
    disk_gb: 0.4
  cuda:
    requirements: ["onnxruntime-gpu[cuda,cudnn]=={version}", onnx, sympy]
    download_gb: 1.6
    disk_gb: 3
paths:
  eager:
    about: no graph optimisations
    settings: {optimise: false}
  stock:
    tasks: [inference, matmul]
    about: the default session, with inputs and outputs bound on the device
  trimmed:
    about: stock, with kernels trimmed
    settings: {trim: true}
  graph:
    about: trimmed, replayed as one CUDA graph
    devices: [cuda]
    settings: {trim: true, cuda: &graph {enable_cuda_graph: "1"}}
  nhwc-graph:
    about: graph, channels-last
    devices: [cuda]
    settings: {trim: true, cuda: &nhwc {<<: *graph, prefer_nhwc: "1"}}
  fused-graph:
    about: nhwc-graph, with cuDNN adding each convolution's bias
    devices: [cuda]
    settings: {trim: true, cuda: {<<: *nhwc, fuse_conv_bias: "1"}}
candidates:
  cpu: [trimmed, stock]
  cuda: [nhwc-graph, graph, fused-graph, stock]
