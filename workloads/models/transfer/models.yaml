transfer:
  about: A copy between the host's memory and the device's
  definition: transfer
  tasks: [transfer]
  unit: GB
  sizes: [4096, 65536, 1048576, 16777216, 268435456]
  thinning: 61
