"""`--model OWNER/NAME`, or a folder: a model of transformers, sentence-transformers or timm."""
