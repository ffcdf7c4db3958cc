# Intel's published rows for MLPerf's Transformer in TensorFlow: 4 beams, by cores and by sockets.
frameworks: tensorflow
task: generation
model: mlperf-transformer
prompt-tokens: 28
new-tokens: 28
beams: 4
device: cpu
precision: [bf16, fp32]
layout: [4-cores@1, socket@448]
runs: 3
