about: ResNet-50 v1.5 (3-4-6-3 bottlenecks, stride on the 3x3)
reference: pytorch
image_size: 32
batch: 128
bytes_per_pixel: 1200
