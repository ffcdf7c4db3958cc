title: ONNX Runtime GenAI
aliases: [onnxruntime-genai, ort-genai]
version: "0.18.0"
distributions: [onnxruntime-genai, onnxruntime-genai-cuda]
command: ["{python}", -m, workloads.onnxruntime_genai]
stands_in_for: {onnxruntime: [generation]}
env:
  # The official builds send telemetry unless this is set.
  ORT_DISABLE_TELEMETRY: "1"
converter:
  command: ["{python}", -m, workloads.onnxruntime_genai.convert]
  precisions: &all [fp32, fp32-strict, bf16, fp16, int8, int4]
  settings: [builder]
  runs_in: pytorch
  requirements: [onnxruntime-genai==0.18.0, onnxruntime==1.32.0, transformers==5.27.1]
reads: [hub]
generation:
  # The keys of BUILDERS in builders/__init__.py.
  architectures:
    [biogpt, ernie4_5, gemma, gemma2, gemma3_text, gpt2, gptj, granite, llama, mistral, nemotron,
     olmo, pegasus, phi, phi3, qwen2, qwen3, smollm3, t5]
  encoder_decoder: true
  most_beams: 32
precisions:
  # The attention operator that GenAI's models use has no fp32 kernel for CUDA.
  cpu: [fp32, fp32-strict, int8, int4]
  cuda: [bf16, fp16, int8, int4]
gpu_support:
  # Those of ONNX Runtime's CUDA provider.
  code: {x86_64: [sm_75, sm_80, sm_86, sm_89, sm_90, sm_120]}
image:
  imports: [onnx, onnxruntime, onnxruntime_genai]
flavours:
  cpu:
    requirements: ["onnxruntime-genai=={version}", onnxruntime==1.32.0, onnx]
    download_gb: 0.1
    disk_gb: 0.4
  cuda:
    requirements: ["onnxruntime-genai-cuda=={version}", "onnxruntime-gpu[cuda,cudnn]==1.32.0", onnx]
    download_gb: 1.6
    disk_gb: 3
# `builder` holds options of GenAI's model builder, `session` those of ONNX Runtime's session, and
# `cuda` those of its CUDA provider.
paths:
  stock: &path
    about: the model builder's defaults, and a new generator for each pass
    tasks: [generation]
    precisions: *all
  reused:
    <<: *path
    about: logits of a prompt's last token only, and one generator whose cache is emptied and reused
    settings: &reused {reuse: true, builder: {prune_lm_head: true}}
  fused:
    <<: *path
    about: reused, with a gated layer's two input matrices joined
    variant_of: reused
    settings: {<<: *reused, builder: {prune_lm_head: true, fuse_mlp_gate_up: true}}
  growing:
    <<: *path
    about: reused, with a cache that is copied into a larger one at each step
    settings: {<<: *reused, share_buffer: false}
  sleeping:
    <<: *path
    about: reused, with threads that sleep between operators instead of spinning
    devices: [cpu]
    variant_of: reused
    settings: {<<: *reused, session: {session.intra_op.allow_spinning: "0"}}
  fp32-activations:
    <<: *path
    about: reused, without rounding the activations to 8 bits where they meet quantised weights
    devices: [cpu]
    precisions: [int8, int4]
    settings: {<<: *reused, builder: {prune_lm_head: true, accuracy_level: 1}}
  graph:
    <<: *path
    about: reused, with each decoding step replayed as one CUDA graph, for one sequence only
    devices: [cuda]
    settings: {<<: *reused, cuda: {enable_cuda_graph: "1"}}
  cutlass:
    <<: *path
    about: reused, with CUTLASS's kernels for quantised weights
    devices: [cuda]
    precisions: [int8, int4]
    settings: &cutlass {<<: *reused, session: {ep.cuda.fpa_intb_gemm: "1"}}
  cutlass-graph:
    <<: *path
    about: graph, with CUTLASS's kernels for quantised weights
    devices: [cuda]
    precisions: [int8, int4]
    settings: {<<: *cutlass, cuda: {enable_cuda_graph: "1"}}
# Paths with other `builder` options each need a copy of the model on disk, so tuning leaves them out.
candidates:
  cpu: [reused, sleeping]
  cuda: [graph, cutlass-graph, reused, cutlass]
