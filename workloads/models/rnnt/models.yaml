rnnt:
  about: RNN-T for speech recognition (MLPerf's; inference runs its encoder)
  definition: network
  config:
    features: 240
    encoder_width: 1024
    layers_before_pairing: 2
    layers_after_pairing: 3
    characters: 28
    predictor_width: 512
    predictor_layers: 2
    joint_width: 512
    dropout: 0.32
  tasks: [inference, training]
  unit: utterances
  sequence_length: 557
  longest: 557
  length_unit: steps
  batches: {cpu: 8, cuda: 64}
  task_defaults:
    training: {batches: {cpu: 2, cuda: 16}}
  calibration_samples: 8
  optimizer: {name: adamw, learning_rate: 0.001, weight_decay: 0.001}
  epochs: {0: {samples: 281241, of: LibriSpeech}}
  no_int8:
    pytorch: torchao does not quantise LSTMs, and the encoder has nothing else; run int8 in ONNX Runtime
    openvino: OpenVINO runs its LSTMs in fp32 even when they are quantised; run int8 in ONNX Runtime
  # `gflop` and `activations_mb` are of the whole network, and the other two of the encoder.
  cost: {parameters: 47985693, gflop: 146, activations_mb: 1000, inference_gflop: 31.6, forward_mb: 20}
