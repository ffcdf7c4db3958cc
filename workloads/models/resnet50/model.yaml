about: ResNet-50 v1.5 (3-4-6-3 bottlenecks, stride on the 3x3)
reference: pytorch
# A generous guess at activations, used only to judge whether a round's workers fit in memory.
bytes_per_pixel: 1200
