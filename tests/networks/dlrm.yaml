dlrm: &tiny
  batches: {cpu: 128}
  task_defaults: {}
  calibration_samples: 256
  config: {dense_inputs: 13, bottom: [64, 32], top: [256, 128, 1], rows: [50000, 3, 700, 20000, 40]}
  cost: {parameters: 2312065, table_parameters: 2263776, gflop: 0.0001, activations_mb: 0.01, forward_mb: 0.01}
dlrm-small: *tiny
