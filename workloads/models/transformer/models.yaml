transformer-base: &transformer
  about: Transformer base (6 and 6 layers of 512, 37,000 tokens)
  definition: layered
  config: {layers: 6, width: 512, tokens: 37000, dropout: 0.1}
  unit: tokens
  sequence_length: 128
  longest: 4096
  batches: {cpu: 8, cuda: 64}
  thinning: 37
  epochs: {0: {samples: 4500000, of: WMT 2014 English-German}}
  cost: {parameters: 63082496, gflop: 16.7, activations_mb: 140}
transformer-big:
  <<: *transformer
  about: Transformer big (6 and 6 layers of 1,024, 37,000 tokens)
  config: {layers: 6, width: 1024, tokens: 37000, dropout: 0.3}
  batches: {cpu: 4, cuda: 32}
  cost: {parameters: 214245376, gflop: 56.0, activations_mb: 230}
