# The main job, which is also what `orchestrate run` does unasked.
frameworks: all
model: resnet50
image-size: 32
batch: 128
