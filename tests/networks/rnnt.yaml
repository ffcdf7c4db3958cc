rnnt:
  config:
    features: 24
    encoder_width: 32
    layers_before_pairing: 2
    layers_after_pairing: 1
    characters: 28
    predictor_width: 16
    predictor_layers: 1
    joint_width: 16
    dropout: 0.32
  sequence_length: 15
  batches: {cpu: 4}
  cost: {parameters: 32000, gflop: 0.001, activations_mb: 0.1, forward_mb: 0.1}
