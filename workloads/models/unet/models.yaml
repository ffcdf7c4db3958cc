3d-unet:
  about: 3D U-Net (MLPerf's nnU-Net for BraTS 2019)
  definition: network
  config: {modalities: 4, widths: [32, 64, 128, 256, 320, 320], classes: 4}
  tasks: [inference]
  unit: volumes
  image_size: 224
  sides: [224, 224, 160]
  side_multiple: 32
  # At 32 the deepest stage would have a single voxel, which an instance norm cannot normalise.
  smallest: 64
  batch: 1
  calibration_samples: 2
  no_int8:
    pytorch: torchao does not quantise 3D convolutions; run int8 in OpenVINO or ONNX Runtime
  # It is odd, so that every position within a transposed convolution's stride is checked.
  thinning: 7
  cost: {parameters: 31195904, gflop: 3700, forward_mb: 4500}
