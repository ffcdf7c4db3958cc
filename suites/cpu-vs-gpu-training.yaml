# Training six models in TensorFlow: the CPU in fp32 against a GPU in mixed fp16, batch by batch.
frameworks: tensorflow
task: training
model: [resnet50, inception-v3, transformer-base, transformer-big, bert-base, bert-large]
image-size: resnet50=224
device: [cpu, cuda]
precision: [cpu=fp32, cuda=fp16]
batch: [8, 16, 32, 64, 128, 256]
runs: 3
