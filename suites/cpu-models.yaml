# The models of Intel's tables on a server's processors, laid out by cores and by sockets.
frameworks: [pytorch, tensorflow, openvino]
model: [resnet50, resnext101, bert-large, distilbert, transformer-base]
image-size: 224
device: cpu
precision: [int8, bf16, bf32, fp32]
layout: [4-cores@1, socket@64]
runs: 5
