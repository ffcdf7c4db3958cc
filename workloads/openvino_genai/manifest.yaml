# openvino-genai is built against one release of OpenVINO, which is older than the one that runs
# the other tasks. It therefore has an environment of its own.
title: OpenVINO GenAI
aliases: [openvino-genai]
version: "2026.4.1.0"
distributions: [openvino-genai]
command: ["{python}", -m, workloads.openvino_genai]
stands_in_for: {openvino: [generation]}
converter:
  command: ["{python}", -m, workloads.openvino_genai.convert]
  precisions: &all [fp32, fp32-strict, bf16, fp16, int8, int4]
  writes_unquantised: [int8, int4]
  runs_in: pytorch
  requirements:
    - optimum-intel==2.4.0
    - optimum==2.3.1
    - transformers==5.15.1
    - nncf==3.4.0
    - openvino==2026.4.1
reads: [hub]
generation:
  # The library has no pipeline for encoder-decoder models of text, such as T5.
  encoder_decoder: false
  beams: true
  # The causal models that the converter's optimum-intel exports with its version of transformers.
  architectures: [
    afmoe, arcee, bart, bigbird_pegasus, biogpt, blenderbot, blenderbot-small, bloom, codegen,
    cohere, cohere2, falcon, gemma2, gemma3_text, gemma3n_text, gemma4_text, gemma4_unified_text,
    glm4, gpt2, gpt_bigcode, gpt_neo, gpt_neox, gpt_neox_japanese, gpt_oss, gptj, granite,
    granitemoe, granitemoehybrid, hunyuan_v1_dense, llama, mbart, ministral3, mistral, mixtral,
    mpt, nemotron_h, olmo, olmo2, opt, pegasus, persimmon, phi, phi3, phimoe, qwen2, qwen2_moe,
    qwen3, qwen3_5_moe_text, qwen3_5_text, qwen3_moe, smollm3, stablelm, starcoder2, xglm,
  ]
precisions:
  cpu: *all
image:
  imports: [openvino, openvino_genai]
flavours:
  cpu:
    requirements: ["openvino-genai=={version}"]
    without: [openvino-telemetry]
    download_gb: 0.1
    disk_gb: 0.3
paths:
  stock:
    <<: &any {tasks: [generation], devices: [cpu], precisions: *all}
    about: LLMPipeline with its default paged attention, but for threads, precision and the prefix cache
  reserved:
    <<: *any
    about: paged attention, with the cache's memory reserved once instead of grown in each pass
    settings: {reserve_cache: true}
  stateful:
    <<: *any
    about: the stateful back end, whose cache is inside the model's scaled dot-product attention
    settings: {stateful: true}
  reserved-fp32:
    <<: *any
    about: reserved, with fp32 activations that are rounded to 8 bits for each matrix multiplication
    precisions: [int8, int4]
    settings: {reserve_cache: true, fp32_activations: true}
  stateful-fp32:
    <<: *any
    about: stateful, with fp32 activations that are rounded to 8 bits for each matrix multiplication
    precisions: [int8, int4]
    settings: {stateful: true, fp32_activations: true}
candidates:
  cpu: [reserved, stateful, reserved-fp32, stateful-fp32, stock]
