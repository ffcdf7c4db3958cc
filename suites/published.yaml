# OpenNN's published ResNet-50 comparison, with each framework driven as it was there.
frameworks: all:stock
model: resnet50
image-size: 32
batch: 128
runs: 5
scenario: latency
