"""For each family of networks, a comparison with an independent implementation.

Each module runs beside PyTorch, torchvision and transformers, with the packages of the .txt file of
the same name. It prints a JSON list, which `make check-network-sources` judges.
"""
