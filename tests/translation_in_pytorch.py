"""Runs in PyTorch's environment. Writes a small MLPerf Transformer, and what it should compute."""

import json
import math
import sys
from pathlib import Path

import numpy as np
import torch
import transformers

from workloads.harness import tensors
from workloads.models import translation

WIDTH, HEADS, HIDDEN, LAYERS, TOKENS, STEPS = 32, 4, 48, 2, 90, 7
SMALL = {"d_model": WIDTH, "vocab_size": TOKENS} | {
    f"{stack}_{name}": size
    for stack in ("encoder", "decoder")
    for name, size in {"attention_heads": HEADS, "ffn_dim": HIDDEN, "layers": LAYERS}.items()
}


def pegasus(config):
    model = transformers.PegasusForConditionalGeneration(transformers.PegasusConfig(**config))
    translation.adjust(model)
    return model.eval()


def seeded(config):
    model, random = pegasus(config | SMALL).double(), np.random.default_rng(0)
    for name, parameter in model.named_parameters():
        drawn = random.normal(0, WIDTH**-0.5, parameter.shape) + name.endswith("norm.weight")
        parameter.copy_(torch.from_numpy(translation.stored(name, drawn)))
    # With gains of one sign, the shared embedding would make the model repeat its last token.
    model.model.decoder.layer_norm.weight[1::2] *= -1
    return model


def library_transformer(model):
    """torch.nn.Transformer with the same weights. Its attention biases start as zeros."""
    library = torch.nn.Transformer(
        *(WIDTH, HEADS, LAYERS, LAYERS, HIDDEN, 0.0),
        layer_norm_eps=1e-6,
        batch_first=True,
        norm_first=True,
    ).double()
    for stack in ("encoder", "decoder"):
        theirs, ours = getattr(library, stack), getattr(model.model, stack)
        theirs.norm.load_state_dict(ours.layer_norm.state_dict())
        for their, our in zip(theirs.layers, ours.layers, strict=True):
            attentions = [(their.self_attn, our.self_attn)]
            norms = [our.self_attn_layer_norm, our.final_layer_norm]
            if stack == "decoder":
                attentions.append((their.multihead_attn, our.encoder_attn))
                norms.insert(1, our.encoder_attn_layer_norm)
            for to, of in attentions:
                to.in_proj_weight.copy_(
                    torch.cat([of.q_proj.weight, of.k_proj.weight, of.v_proj.weight])
                )
                to.out_proj.weight.copy_(of.out_proj.weight)
            for number, norm in enumerate(norms, 1):
                getattr(their, f"norm{number}").load_state_dict(norm.state_dict())
            their.linear1.load_state_dict(our.fc1.state_dict())
            their.linear2.load_state_dict(our.fc2.state_dict())
    return library.eval()


def library_logits(model, prompts, forced):
    """As MLPerf computes them: the decoder's input is shifted by a vector of zeros."""
    table, half = model.model.shared.weight, WIDTH // 2
    rates = torch.exp(torch.arange(half, dtype=torch.float64) * -math.log(1e4) / (half - 1))

    def placed(vectors):
        angles = torch.arange(vectors.shape[1])[:, None] * rates
        return vectors * WIDTH**0.5 + torch.cat([angles.sin(), angles.cos()], 1)

    shifted = torch.nn.functional.pad(table[forced], (0, 0, 1, -1))
    mask = torch.nn.Transformer.generate_square_subsequent_mask(STEPS, dtype=torch.float64)
    states = library_transformer(model)(placed(table[prompts]), placed(shifted), tgt_mask=mask)
    return states @ table.T


def main(folder, config):
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    with torch.device("meta"):
        named = pegasus(config).named_parameters()
    count = sum(values.numel() for name, values in named if translation.is_parameter(name))
    model = seeded(config)
    prompts, forced = torch.randint(2, TOKENS, (3, 5)), torch.randint(2, TOKENS, (3, STEPS))
    start = torch.full((3, 1), model.config.decoder_start_token_id)
    expected = {
        "parameters": torch.tensor(count),
        "forced": forced,
        "logits": model(prompts, decoder_input_ids=torch.cat([start, forced[:, :-1]], 1)).logits,
        "library_logits": library_logits(model, prompts, forced),
    }
    model.generation_config.eos_token_id = None
    for beams in (1, 4):
        search = {"num_beams": beams} | ({"length_penalty": 0.0} if beams > 1 else {})
        generated = model.generate(
            prompts,
            max_new_tokens=STEPS,
            return_dict_in_generate=True,
            output_scores=True,
            **search,
        )
        expected[f"tokens-{beams}"] = generated.sequences[:, 1:]
    expected["scores"] = generated.sequences_scores
    model.float().save_pretrained(folder)
    (folder / "fixture").mkdir()
    tensors.write(folder / "fixture/inputs-a.safetensors", {"input_ids": prompts.numpy()})
    np.savez(folder / "expected.npz", **{name: t.numpy() for name, t in expected.items()})


main(Path(sys.argv[1]), json.loads(sys.argv[2]))
