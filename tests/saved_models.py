"""Run in the environment of hub models: saves tiny random models in the working folder."""

import json
import shutil
import warnings
from pathlib import Path

import timm
import tokenizers
import torch
import transformers as t
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from torch import nn

WORDS = ["[PAD]", "[UNK]", "a", "fair", "lap", *(f"word{number}" for number in range(45))]
LAYERS = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
OWN_CODE = """
import torch
from transformers import PretrainedConfig, PreTrainedModel

class BagConfig(PretrainedConfig):
    model_type = "bag-of-words"

class Bag(PreTrainedModel):
    config_class = BagConfig

    def __init__(self, config):
        super().__init__(config)
        self.table = torch.nn.Embedding(config.vocab_size, 4)
        self.post_init()

    def forward(self, input_ids):
        return {"sum": self.table(input_ids).sum(1)}
"""


def save_sentence_model():
    words = tokenizers.models.WordLevel({word: n for n, word in enumerate(WORDS)}, "[UNK]")
    tokenizer = tokenizers.Tokenizer(words)
    t.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="[PAD]").save_pretrained("bert")
    config = t.BertConfig(vocab_size=len(WORDS), intermediate_size=32, **LAYERS)
    t.BertModel(config).save_pretrained("bert")
    parts = [modules.Transformer("bert"), modules.Pooling(16), modules.Dense(16, 6)]
    model = SentenceTransformer(modules=[*parts, modules.Normalize()], device="cpu")
    model.save("sentences", create_model_card=False)


def save_transformers():
    tokens = {"vocab_size": 50, "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}
    two_parts = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1}
    two_parts |= {"encoder_attention_heads": 2, "decoder_attention_heads": 2}
    two_parts |= {"encoder_ffn_dim": 32, "decoder_ffn_dim": 32, "decoder_start_token_id": 1}
    gpt = t.GPT2LMHeadModel(t.GPT2Config(n_positions=12, **LAYERS, **tokens))
    gpt.bfloat16().save_pretrained("sharded-gpt", max_shard_size="4KB")
    bart = t.BartConfig(max_position_embeddings=12, **two_parts, **tokens)
    t.BartForConditionalGeneration(bart).save_pretrained("bart")
    t.BartForSequenceClassification(bart).save_pretrained("bart-classifier")
    speech = {"num_mel_bins": 8, "max_source_positions": 10, "max_target_positions": 12}
    whisper = t.WhisperConfig(**speech, **two_parts, **tokens, begin_suppress_tokens=None)
    t.WhisperForConditionalGeneration(whisper).save_pretrained("whisper")
    vit = t.ViTConfig(image_size=16, patch_size=8, intermediate_size=32, **LAYERS)
    t.ViTForImageClassification(vit).save_pretrained("vit")
    shutil.copytree("vit", "mixed-up")
    shutil.copy("whisper/model.safetensors", "mixed-up")


def save_own_code():
    Path("own-code").mkdir()
    Path("own-code/bag.py").write_text(OWN_CODE)
    classes = {"AutoConfig": "bag.BagConfig", "AutoModel": "bag.Bag"}
    config = {"model_type": "bag-of-words", "architectures": ["Bag"], "auto_map": classes}
    Path("own-code/config.json").write_text(json.dumps(config | {"vocab_size": 50}))
    torch.save({"table.weight": torch.randn(50, 4)}, "own-code/pytorch_model.bin")


class Scaled(nn.Module):
    """It has nested and constant arguments, a plain tensor, and a tensor that it makes itself."""

    def __init__(self):
        super().__init__()
        self.dense, self.shift = nn.Linear(8, 4), torch.randn(4)

    def forward(self, x, pair, scale, *, mask):
        scores = self.dense(x) * scale + pair[0] + self.shift + torch.arange(4)
        return {"scores": scores.to(torch.float32) * mask}


class Branching(nn.Module):
    def __init__(self):
        super().__init__()
        self.dense = nn.Linear(8, 4)

    def forward(self, x):
        return self.dense(x) if x.sum() > 0 else -self.dense(x)


def save_programs():
    free = {0: torch.export.Dim("batch", max=64), 1: torch.export.Dim("length")}
    program = torch.export.export(
        Scaled().eval(),
        (torch.randn(2, 5, 8), [torch.randn(4)], 3.0),
        {"mask": torch.rand(2, 5, 1)},
        dynamic_shapes={"x": free, "pair": [None], "scale": None, "mask": free},
    )
    torch.export.save(program, "scaled.pt2")
    convolution = nn.Sequential(nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4)).eval()
    torch.export.save(torch.export.export(convolution, (torch.randn(3, 1, 8, 8),)), "fixed.pt2")
    Path("fixed.pt2").rename("fixed.pt")
    torch.jit.script(convolution).save("convolution.ts")
    torch.jit.script(Branching()).save("branching.pth")
    tagger = nn.Sequential(nn.Embedding(50, 8), nn.Linear(8, 3))
    torch.jit.trace(tagger, torch.zeros(4, 6, dtype=torch.int64)).save("traced.pt")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    save_sentence_model()
    save_transformers()
    timm.models.save_for_hf(timm.create_model("test_resnet"), "timm", safe_serialization=True)
    save_own_code()
    save_programs()
