matmul:
  about: The product of two square matrices
  definition: matmul
  tasks: [matmul]
  unit: products
  sizes: [128, 256, 512, 1024, 2048, 4096]
  thinning: 7
