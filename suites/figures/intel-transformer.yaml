# Other people's figures. Reports show them only as "published".
source: Intel on 24 October 2023
path: best
table:
  hardware: two Xeon Platinum 8480+ of 56 cores each, with DDR5-4800
  task: generation
  framework: tensorflow
  version: "2.14"
  definitions: >-
    Sentences a second are summed over all instances, and include the encoder. The table does not
    give its settings, so those below come from Intel's later scripts.
  parameters: {prompt_tokens: 28, beams: 4}
  assumed: {new_tokens: 28}
  rows:
    - {model: mlperf-transformer, precision: int8, batch: 1, instances: 28, cores_per_instance: 4, figures: {sentences_per_s: 61.03}}
    - {model: mlperf-transformer, precision: bf16, batch: 1, instances: 28, cores_per_instance: 4, figures: {sentences_per_s: 41.44}}
    - {model: mlperf-transformer, precision: bf32, batch: 1, instances: 28, cores_per_instance: 4, figures: {sentences_per_s: 20.28}}
    - {model: mlperf-transformer, precision: fp32, batch: 1, instances: 28, cores_per_instance: 4, figures: {sentences_per_s: 20.27}}
    - {model: mlperf-transformer, precision: int8, batch: 448, instances: 2, cores_per_instance: 56, figures: {sentences_per_s: 245.66}}
    - {model: mlperf-transformer, precision: bf16, batch: 448, instances: 2, cores_per_instance: 56, figures: {sentences_per_s: 278.81}}
    - {model: mlperf-transformer, precision: bf32, batch: 448, instances: 2, cores_per_instance: 56, figures: {sentences_per_s: 114.08}}
    - {model: mlperf-transformer, precision: fp32, batch: 448, instances: 2, cores_per_instance: 56, figures: {sentences_per_s: 102.48}}
by_design:
  - "decoding runs a fixed number of steps (published: until the sentences end, or 100 steps past the input's length)"
  - "the search keeps 4 candidates a step, with no length penalty (published: 8 candidates, and a penalty with exponent 0.6)"
  - "every source has the same length, with no padding (published: English sentences, apparently of 28 tokens)"
  - "int8 and bf32 are not run, since Fairlap's TensorFlow generates text in neither"
  - "the model is Fairlap's own, in plain operations, called once a step (published: MLPerf's graph, with the loop in it)"
