title: llama.cpp
aliases: [llama.cpp, llama-cpp]
# The number of a build. conda-forge's package of it is locked both for the CPU and for CUDA.
version: "7880"
# conda-forge's package, and the name under which a build of the user's own installs itself.
distributions: [llama-cpp, llama]
command: ["{python}", -m, workloads.llamacpp]
env:
  # NumPy only finds the largest logit here, so its BLAS needs no threads beside llama.cpp's.
  OPENBLAS_NUM_THREADS: "1"
converter:
  command: ["{python}", -m, workloads.llamacpp.convert]
  precisions: &all [fp32, fp32-strict, bf16, fp16, int8, int4]
  # llama-quantize computes on the CPU, but its CUDA build does not start without the driver.
  needs_gpu: true
  writes_unquantised: [int8, int4]
reads: [hub]
generation:
  architectures: [gpt2, llama, mistral, phi3, qwen2, qwen3, t5]
  encoder_decoder: true
  beams: false
precisions:
  cpu: *all
  # Its CUDA kernels multiply fp32 as TF32, and nothing turns that off.
  cuda: [fp32, bf16, fp16, int8, int4]
image:
  imports: [cffi, gguf, numpy]
flavours:
  cpu:
    requirements: [cffi, gguf, numpy]
    conda: ["llama.cpp =={version} cpu_*"]
    download_gb: 0.25
    disk_gb: 1
  cuda:
    requirements: [cffi, gguf, numpy]
    conda: ["llama.cpp =={version} cuda12*"]
    cuda: 12
    download_gb: 0.8
    disk_gb: 1.7
paths:
  stock:
    about: libllama's defaults and its greedy sampler, with an fp32 cache at fp32
    tasks: [generation]
    precisions: *all
  pooled:
    about: one lasting thread pool, an argmax in place of the sampler, and no flash attention
    tasks: [generation]
    precisions: *all
    settings: &pooled {thread_pool: true, argmax: true, flash_attention: false}
  flash:
    about: pooled, with flash attention, which rounds keys and values to fp16
    tasks: [generation]
    precisions: &reduced [bf16, fp16, int8, int4]
    settings: &flash {<<: *pooled, flash_attention: true}
  fp32-cache:
    about: pooled, with an fp32 cache, which a CPU need not convert
    devices: [cpu]
    tasks: [generation]
    precisions: *reduced
    settings: {<<: *pooled, fp32_cache: true}
  no-blas:
    about: pooled, with ggml's own kernels for the prompt in place of the BLAS back end
    devices: [cpu]
    tasks: [generation]
    precisions: *all
    settings: {<<: *pooled, blas: false}
  wide:
    about: flash, with 2,048 tokens of a prompt at a time in place of 512
    devices: [cuda]
    tasks: [generation]
    precisions: *reduced
    variant_of: flash
    settings: {<<: *flash, micro_batch: 2048}
  no-graphs:
    about: stock, without CUDA graphs
    devices: [cuda]
    tasks: [generation]
    precisions: *all
    env: {GGML_CUDA_DISABLE_GRAPHS: "1"}
candidates:
  cpu: [pooled, fp32-cache, flash, no-blas, stock]
  cuda: [flash, wide, pooled, stock]
