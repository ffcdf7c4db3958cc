3d-unet:
  config: {modalities: 4, widths: [8, 16, 24], classes: 4}
  image_size: 24
  sides: [24, 24, 16]
  side_multiple: 4
  smallest: 8
  cost: {parameters: 65000, gflop: 0.2, forward_mb: 2}
