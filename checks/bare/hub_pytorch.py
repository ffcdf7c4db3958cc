"""A hub model as its library's own documentation loads and calls it."""

import json
import os
from pathlib import Path

import torch
from loop import JOB, loop
from safetensors.torch import load_file

torch.set_num_threads(JOB["threads"])
FOLDER = Path(os.environ["WORKER_MODEL"])
config = json.loads((FOLDER / "config.json").read_text(encoding="utf-8"))
inputs = load_file(f"{os.environ['WORKER_FIXTURE']}/inputs-a.safetensors")

with torch.inference_mode():
    if (FOLDER / "modules.json").exists():
        from sentence_transformers import SentenceTransformer

        model = SentenceTransformer(str(FOLDER), device="cpu").eval()
        loop(lambda: model(dict(inputs)))
    elif "architecture" in config:
        import timm

        model = timm.create_model(f"local-dir:{FOLDER}", pretrained=True).eval()
        loop(lambda: model(inputs["pixel_values"]))
    else:
        import transformers

        model = getattr(transformers, config["architectures"][0]).from_pretrained(FOLDER).eval()
        model.config.use_cache = False
        loop(lambda: model(**inputs))
