inception-v3:
  about: Inception-v3, without its auxiliary classifier
  definition: layered
  config:
    blocks: [5b, 5c, 5d, 6a, 6b, 6c, 6d, 6e, 7a, 7b, 7c]
    classes: 1000
    # Its weights expect pixels from -1 to 1.
    pixels: {mean: 0.5, deviation: 0.5}
  hub: timm/inception_v3.tv_in1k
  unit: images
  image_size: 299
  smallest: 75
  batches: {cpu: 16, cuda: 128}
  epochs: {0: {samples: 1281167, of: ImageNet-1k}}
  cost: {parameters: 23834568, gflop: 11.4, activations_mb: 110}
