name: jax
title: JAX
version: "0.10.2"
distributions: [jax]
models: [resnet50]
precisions:
  cpu: [fp32, fp32-strict]
  cuda: [fp32, fp32-strict, bf16, fp16]
env:
  # JAX takes most of a GPU's memory unless told.
  XLA_PYTHON_CLIENT_PREALLOCATE: "false"
paths:
  stock:
    about: jax.jit, with the weights as arguments
  constants:
    about: jax.jit, with the weights as the program's constants
    settings: {constants: true}
