# Every inference, generation and training row of Intel's table; --fit cuts it to your machine.
device: cpu
runs: 3
frameworks: pytorch
parts:
  # Inference. Batch 1 has 4 cores an instance, and a larger batch one instance a socket.
  - {model: resnet50, frameworks: [pytorch, tensorflow], image-size: 224, precision: &all [int8, bf16, bf32, fp32], layout: 4-cores@1}
  - {model: resnet50, frameworks: openvino, image-size: 224, precision: &openvino [int8, bf16, fp32], layout: 4-cores@1}
  - {model: resnext101, image-size: 224, precision: *all, layout: 4-cores@1}
  - {model: [bert-large, distilbert], sequence-length: 128, precision: *all, layout: 4-cores@1}
  - {model: dlrm, precision: *all, layout: socket@128}
  - {model: ssd-resnet34, frameworks: openvino, image-size: 1200, precision: *openvino, layout: 4-cores@1}
  - {model: 3d-unet, frameworks: openvino, image-size: 224, precision: *openvino, layout: 4-cores@1}

  # Training, on one socket.
  - {task: training, model: resnet50, image-size: 224, precision: &training [bf16, bf32, fp32], layout: 1-socket@128}
  - {task: training, model: dlrm, precision: *training, layout: 1-socket@32768}
  - {task: training, model: ssd-resnet34, frameworks: tensorflow, image-size: 300, precision: *training, layout: 1-socket@896}
  - {task: training, model: mask-rcnn, precision: *training, layout: 1-socket@112}
  - {task: training, model: rnnt, precision: bf16, layout: 1-socket@64}
  - {task: training, model: rnnt, precision: [bf32, fp32], layout: 1-socket@32}
  - {task: training, model: bert-large-pretraining, sequence-length: 512, precision: *training, layout: 1-socket@128}
  - task: training
    model: bert-large-pretraining
    frameworks: tensorflow
    sequence-length: 512
    optimizer: adamw
    learning-rate: 0.00004
    precision: *training
    layout: 1-socket@128
  # The published batch is 42,000 tokens, which makes 1,500 sentences of 28.
  - {task: training, model: mlperf-transformer, frameworks: tensorflow, sequence-length: 28, precision: *training, layout: 1-socket@1500}

  # Generation, as in the suites intel-transformer and intel-generation.
  - task: generation
    model: mlperf-transformer
    frameworks: tensorflow
    prompt-tokens: 28
    new-tokens: 28
    beams: 4
    precision: *all
    layout: [4-cores@1, socket@448]
  - task: generation
    model: [gpt-j-6b, llama2-7b]
    prompt-tokens: 1024
    new-tokens: 128
    beams: 4
    precision: [int8, bf16]
    layout: [socket@1, socket@6]
