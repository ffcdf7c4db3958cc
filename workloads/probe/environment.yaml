requirements: [nvidia-ml-py]
download_gb: 0.06
disk_gb: 0.2
image:
  imports: [pynvml]
