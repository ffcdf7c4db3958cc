"""A fixture's reference against the library that its model comes from, in float64.

Usage: python sources.py MODEL FIXTURE [HUB_ID]. Prints the parameters and the relative error.
"""

import json
import math
import sys
from pathlib import Path
from typing import Any

import torch
import torchvision
import transformers
from safetensors.torch import load_file

MODEL, FIXTURE, HUB_ID = sys.argv[1], Path(sys.argv[2]), sys.argv[3:]
WEIGHTS = load_file(FIXTURE / "shared/weights.safetensors")
GIVEN = load_file(FIXTURE / "shared/inputs-a.safetensors")


def convolutional() -> tuple[Any, dict[str, Any]]:
    models = torchvision.models
    if MODEL == "inception-v3":
        module = models.Inception3(aux_logits=False, init_weights=False)
    elif MODEL == "resnext101":
        blocks = [3, 4, 23, 3]
        module = models.ResNet(models.resnet.Bottleneck, blocks, groups=32, width_per_group=16)
    else:
        module = models.resnet50(num_classes=len(WEIGHTS["fc.bias"]))
    module.load_state_dict(WEIGHTS)
    return module, {"logits": module.double().eval()(GIVEN["images"].double())}


def encoder() -> tuple[Any, dict[str, Any]]:
    if HUB_ID:
        module = transformers.AutoModel.from_pretrained(HUB_ID[0])
    else:
        sizes = {"hidden_size": 1024, "intermediate_size": 4096, "num_attention_heads": 16}
        module = transformers.BertModel(transformers.BertConfig(num_hidden_layers=24, **sizes))
        module.load_state_dict(WEIGHTS)
    return module, module.double().eval()(**GIVEN)


def _their_layer(at: str, attentions: dict[str, str]) -> dict[str, Any]:
    found = {}
    for part in ("weight", "bias"):
        for ours, theirs in attentions.items():
            three = [WEIGHTS[f"{at}.{ours}.{name}.{part}"] for name in ("query", "key", "value")]
            found[f"{theirs}.in_proj_{part}"] = torch.cat(three)
            found[f"{theirs}.out_proj.{part}"] = WEIGHTS[f"{at}.{ours}.output.{part}"]
        for number, ours in enumerate((*attentions, "feed_forward"), 1):
            found[f"norm{number}.{part}"] = WEIGHTS[f"{at}.{ours}.norm.{part}"]
        for number, ours in enumerate(("hidden", "output"), 1):
            found[f"linear{number}.{part}"] = WEIGHTS[f"{at}.feed_forward.{ours}.{part}"]
    return found


def translator() -> tuple[Any, dict[str, Any]]:
    table, length = WEIGHTS["embedding.weight"].double(), GIVEN["input_ids"].shape[1]
    width, half = table.shape[1], table.shape[1] // 2
    heads, hidden = (8, 2048) if MODEL == "transformer-base" else (16, 4096)
    module = torch.nn.Transformer(width, heads, 6, 6, hidden, layer_norm_eps=1e-6, batch_first=True)
    # The paper has no norm at the end of a stack.
    module.encoder.norm = module.decoder.norm = None
    torch.backends.mha.set_fastpath_enabled(False)
    for n in range(6):
        own, cross = {"self": "self_attn"}, {"cross": "multihead_attn"}
        module.encoder.layers[n].load_state_dict(_their_layer(f"encoder.{n}", own))
        module.decoder.layers[n].load_state_dict(_their_layer(f"decoder.{n}", own | cross))
    module.table = torch.nn.Parameter(table)
    angles = torch.arange(length)[:, None] / 10000 ** (torch.arange(half).double() / half)
    source, target = (
        table[GIVEN[name]] * math.sqrt(width) + torch.cat([angles.sin(), angles.cos()], 1)
        for name in ("input_ids", "decoder_input_ids")
    )
    padding, later = GIVEN["attention_mask"] == 0, torch.ones(length, length).triu(1).bool()
    masks = {"src_key_padding_mask": padding, "memory_key_padding_mask": padding}
    states = module.double().eval()(source, target, tgt_mask=later, **masks)
    return module, {"logits": states @ table[::37].T}


torch.set_grad_enabled(False)
kind = convolutional if "images" in GIVEN else translator if "transformer" in MODEL else encoder
made, outputs = kind()
assert all(each.isfinite().all() for each in outputs.values())
# The reference has NaN where a sequence is padded.
errors = [
    float((outputs[name] - exact).nan_to_num().norm() / exact.nan_to_num().norm())
    for name, exact in load_file(FIXTURE / "reference-a.safetensors").items()
]
parameters = sum(each.numel() for each in made.parameters())
print(json.dumps({"parameters": parameters, "error": max(errors)}))
