# Where a GPU overtakes the CPU in PyTorch: matrix products, transfers, batches and the loader.
frameworks: pytorch
task: [matmul, transfer, inference, loader]
model: resnet50
image-size: 224
device: [cpu, cuda]
precision: [fp32, cuda=fp16]
inputs: [resident, host]
batch: [1, 8, 64]
runs: 5
