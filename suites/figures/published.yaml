# Other people's figures. Reports show them only as "published".
source: >-
  OpenNN, "GPU ResNet-50 inference: OpenNN vs PyTorch vs TensorFlow" (July 2026)
gpu: RTX 4080
leader: opennn
path: stock
dataset: cifar10
runs: 5
cases:
  - &case {model: resnet50, image_size: 32, task: inference, scenario: latency, device: cuda, batch: 128, precision: fp32}
  - {<<: *case, precision: bf16}
figures:
  - {framework: opennn, precision: fp32, samples_per_s: 107229, stdev: 374, spread: 0.0035}
  - {framework: pytorch, precision: fp32, lead: 1.232, spread: 0.0057}
  - {framework: tensorflow, precision: fp32, lead: 2.031, spread: 0.0145}
  - {framework: opennn, precision: bf16, samples_per_s: 176990, stdev: 598, spread: 0.0034}
  - {framework: pytorch, precision: bf16, lead: 1.418, spread: 0.0139}
  - {framework: tensorflow, precision: bf16, lead: 2.191, spread: 0.0411}
by_design:
  - "all contenders share weights and inputs, and outputs are checked (published: neither)"
  - 'TensorFlow pads explicitly, with epsilon 1e-5 (published: "same" and 1e-3, another function)'
  - "TensorFlow's output stays on the device (published: copied to the host inside the timing)"
  - "OpenNN does not scale its input or apply softmax (published: it alone does both)"
  - "deviations are of the sample (published: of the population)"
