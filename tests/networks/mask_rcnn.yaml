mask-rcnn:
  config:
    blocks: [1, 1, 1, 1]
    width: 8
    channels: 16
    hidden: 32
    classes: 9
    proposals: {training: 100, inference: 50}
    sampled_anchors: 64
    sampled_regions: 32
    detections: 8
  # Large enough for regions at two levels of the pyramid.
  image_size: 160
  sides: [160, 288]
  batches: {cpu: 2}
  cost: {parameters: 3900000, gflop: 1.2, activations_mb: 25, forward_mb: 12}
