# Other people's figures. Reports show them only as "published".
source: Intel on 24 October 2023
path: best
table:
  hardware: two Xeon Platinum 8480+ of 56 cores each, with DDR5-4800
  task: generation
  framework: pytorch
  version: "2.1"
  definitions: >-
    Latency is the mean time per token after the first. Tokens a second are the instances times the
    batch size over that time, so they leave out the prompt and count no beams.
  parameters: {prompt_tokens: 1024, new_tokens: 128, beams: 4}
  rows:
    - {model: gpt-j-6b, precision: int8, batch: 1, instances: 2, cores_per_instance: 56, figures: {latency_ms: 40}}
    - {model: gpt-j-6b, precision: bf16, batch: 1, instances: 2, cores_per_instance: 56, figures: {latency_ms: 59.5}}
    - {model: gpt-j-6b, precision: int8, batch: 6, instances: 2, cores_per_instance: 56, figures: {latency_ms: 92, tokens_per_s: 130.4}}
    - {model: gpt-j-6b, precision: bf16, batch: 6, instances: 2, cores_per_instance: 56, figures: {latency_ms: 96, tokens_per_s: 125}}
    - {model: llama2-7b, precision: int8, batch: 1, instances: 2, cores_per_instance: 56, figures: {latency_ms: 47}}
    - {model: llama2-7b, precision: bf16, batch: 1, instances: 2, cores_per_instance: 56, figures: {latency_ms: 68}}
    - {model: llama2-7b, precision: int8, batch: 6, instances: 2, cores_per_instance: 56, figures: {latency_ms: 107.5, tokens_per_s: 111.6}}
    - {model: llama2-7b, precision: bf16, batch: 6, instances: 2, cores_per_instance: 56, figures: {latency_ms: 110, tokens_per_s: 109.1}}
by_design:
  - "no DeepSpeed: each instance holds the whole model, in the engine's own loop (published: with DeepSpeed)"
  - "int8 means 8-bit weights in the engine's own format (published: not stated whether activations are int8 too)"
  - "every sequence gets exactly the stated number of tokens, with no length penalty (published: not stated)"
