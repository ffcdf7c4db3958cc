title: TensorFlow
aliases: [tf]
version: "2.22.0"
distributions: [tensorflow, tensorflow-cpu]
command: ["{python}", -m, workloads.tensorflow]
env:
  KERAS_BACKEND: tensorflow
  KERAS_HOME: "{cache}/keras"
  # TensorFlow takes all GPU memory unless told.
  TF_FORCE_GPU_ALLOW_GROWTH: "true"
models: [resnet50]
precisions:
  cpu: [fp32, bf16]
  cuda: [fp32, bf16]
flavours:
  cpu:
    requirements:
      - "tensorflow-cpu=={version} ; platform_machine == 'x86_64' and sys_platform == 'linux'"
      - "tensorflow=={version} ; platform_machine != 'x86_64' or sys_platform != 'linux'"
    download_gb: 0.4
    disk_gb: 1.7
  cuda:
    requirements: ["tensorflow[and-cuda]=={version}"]
    download_gb: 3.9
    disk_gb: 7.5
paths:
  eager:
    about: Keras layers, one operator at a time; mixed_bfloat16 for bf16
  stock:
    about: Keras layers under XLA; mixed_bfloat16 with an fp32 head for bf16
    settings: {graph: true, xla: true}
  graph:
    about: Keras layers in a tf.function, without XLA
    settings: {graph: true}
  folded:
    about: plain operations, folded batch norm, constant weights in the case's precision, no XLA
    settings: {fold: true, graph: true}
  folded-onednn:
    about: folded, with oneDNN on even where TensorFlow would leave it off
    devices: [cpu]
    settings: {fold: true, graph: true}
    env: {TF_ENABLE_ONEDNN_OPTS: "1"}
  folded-eigen:
    about: folded, with oneDNN off
    devices: [cpu]
    settings: {fold: true, graph: true}
    env: {TF_ENABLE_ONEDNN_OPTS: "0"}
  folded-xla:
    about: folded, under XLA
    settings: {fold: true, graph: true, xla: true}
  folded-xla-graph:
    about: folded-xla, with convolutions too in XLA's command buffers (CUDA graphs)
    devices: [cuda]
    settings: {fold: true, graph: true, xla: true}
    env:
      XLA_FLAGS: >-
        --xla_gpu_enable_command_buffer=FUSION,CUBLAS,CUBLASLT,CUDNN,CUSTOM_CALL,CONVOLUTION
        --xla_gpu_graph_min_graph_size=1
candidates:
  cpu: [folded-onednn, folded-eigen, graph, folded-xla, stock]
  cuda: [folded-xla, folded-xla-graph, folded, stock, graph]
