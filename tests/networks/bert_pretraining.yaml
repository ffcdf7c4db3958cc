bert-large-pretraining: &small
  sequence_length: 32
  batches: {cpu: 4, cuda: 4}
  cost: {parameters: 212690, gflop: 0.006, activations_mb: 0.5}
  config:
    num_hidden_layers: 2
    hidden_size: 64
    num_attention_heads: 2
    intermediate_size: 96
    vocab_size: 1500
    layer_norm_eps: 1.0e-12
    hidden_dropout_prob: 0.1
    attention_probs_dropout_prob: 0.1
bert-base-pretraining: *small
