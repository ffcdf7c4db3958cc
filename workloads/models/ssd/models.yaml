ssd-resnet34:
  about: MLPerf's SSD on ResNet-34, up to the offsets and logits before non-maximum suppression
  definition: network
  # `tie_width` is explained in loss.py.
  config: {blocks: [3, 4, 6], width: 64, classes: 81, tie_width: 0.004}
  tasks: [inference, training]
  unit: images
  image_size: 1200
  # In a smaller image, the last convolution would have less than 3x3 values to read.
  smallest: 257
  # A smaller image gets the strides of the 300x300 model.
  variant_below: 600
  batches: {cpu: 1, cuda: 8}
  task_defaults:
    training: {image_size: 300, batches: {cpu: 4, cuda: 32}}
  # MLPerf's rate for a batch of 32, and Intel's weight decay.
  optimizer: {name: momentum, learning_rate: 0.0025, weight_decay: 0.0001}
  # Four images of 1200x1200 have more pixels than a hundred of 224x224.
  calibration_samples: 4
  epochs: {0: {samples: 118287, of: COCO 2017}}
  cost: {parameters: 19972534, gflop: 433, activations_mb: 1440, forward_mb: 200}
