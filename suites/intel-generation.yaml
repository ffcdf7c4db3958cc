# Intel's published GPT-J and Llama 2 rows: 1,024 tokens in, 128 out, 4 beams, an instance a socket.
frameworks: pytorch
task: generation
model: [gpt-j-6b, llama2-7b]
prompt-tokens: 1024
new-tokens: 128
beams: 4
device: cpu
precision: [int8, bf16]
layout: [socket@1, socket@6]
runs: 3
