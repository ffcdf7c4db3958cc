title: OpenVINO
aliases: [ov]
version: "2026.5.1"
distributions: [openvino]
command: ["{python}", -m, workloads.openvino]
converter:
  command: ["{python}", -m, workloads.openvino.convert]
  precisions: &all [fp32, fp32-strict, bf16, fp16, int8]
  settings: [trim]
ceiling: ["{python}", -m, workloads.openvino.ceiling]
profiler: OpenVINO's performance counters
reads: [onnx]
host_inputs: true
precisions:
  cpu: *all
image:
  imports: [nncf, onnx, openvino]
flavours:
  cpu:
    requirements: ["openvino=={version}", nncf, onnx]
    without: [openvino-telemetry]
    download_gb: 0.2
    disk_gb: 0.7
paths:
  stock:
    tasks: [inference, matmul]
    about: compiled with the defaults, but for threads and precision; one request at a time
    devices: [cpu]
  trimmed:
    about: stock, with kernels trimmed
    devices: [cpu]
    settings: {trim: true}
  streams:
    about: trimmed, with the throughput hint and a queue of requests, as benchmark_app has
    devices: [cpu]
    settings: &queue {trim: true, queue: true, properties: {PERFORMANCE_HINT: THROUGHPUT}}
  thread-streams:
    about: streams, with one stream for each thread
    devices: [cpu]
    settings: {<<: *queue, stream_per_thread: true}
candidates:
  cpu: [trimmed, streams, thread-streams, stock]
