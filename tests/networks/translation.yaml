mlperf-transformer:
  task_defaults:
    training: {batches: {cpu: 4, cuda: 4}}
  cost: {parameters: 94944, gflop: 0.006, activations_mb: 0.3}
  config:
    model_type: pegasus
    architectures: [PegasusForConditionalGeneration]
    is_encoder_decoder: true
    encoder_layers: 1
    decoder_layers: 1
    d_model: 64
    encoder_attention_heads: 2
    decoder_attention_heads: 2
    encoder_ffn_dim: 96
    decoder_ffn_dim: 96
    max_position_embeddings: 512
    vocab_size: 320
    activation_function: relu
    mlperf_norm_epsilon: 1.0e-06
    scale_embedding: true
    tie_word_embeddings: true
    decoder_start_token_id: 0
    pad_token_id: 0
    eos_token_id: 1
    forced_eos_token_id: null
