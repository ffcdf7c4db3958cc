ssd-resnet34:
  config: {blocks: [1, 2, 1], width: 8, classes: 7, tie_width: 0.004}
  # The smallest image that has the strides of 1200x1200.
  image_size: 600
  batches: {cpu: 2, cuda: 2}
  task_defaults:
    training: {image_size: 257, batches: {cpu: 2, cuda: 2}}
  cost: {parameters: 230000, gflop: 0.7, activations_mb: 40, forward_mb: 7}
