"""Prints what test_dlrm.py asserts about DLRM's module. It runs in PyTorch's environment."""

import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from workloads.harness import memory
from workloads.models.dlrm import examples
from workloads.models.dlrm.pytorch import build
from workloads.models.spec import Spec
from workloads.pytorch import stored_program
from workloads.reference import module_steps, network_seeding


def drawn(spec, count, seed=0):
    batch = examples.draw(spec, count, np.random.default_rng(seed))
    return {name: torch.from_numpy(values) for name, values in batch.items()}


def seeded(spec, rewritten=False):
    network = build(spec).train(spec.training)
    network_seeding.fill(network, 0)
    if rewritten:
        network.rewrite()
    return network


def logits(network, batch):
    return network(batch["dense"], batch["indices"])[0]


def error(values, exact):
    return ((values - exact).norm() / exact.norm()).item()


def sizes(spec):
    with torch.device("meta"):
        network = build(spec).eval()
    stored, record = network.stored(), list(drawn(spec, 1).values())
    return {
        "parameters": sum(weight.numel() for weight in stored.values()),
        "table_parameters": sum(stored[name].numel() for name in network.tables),
        "gflop": round(module_steps.flop(network, {}, record, "meta") / 1e9, 6),
    }


def bytes_written_by_building(spec):
    memory.reset_peak()
    before = memory.peak_bytes()
    build(spec)
    return memory.peak_bytes() - before


@torch.no_grad()
def inference(spec):
    network, batch = seeded(spec), drawn(spec, 64)
    exact, wrong_lookups = logits(network, batch), []
    for column, table in enumerate(network.lookup):
        indices = batch["indices"].clone()
        indices[:, column] = (indices[:, column] + 1) % table.num_embeddings
        wrong_lookups.append(error(logits(network, batch | {"indices": indices}), exact))
    cast = seeded(spec, rewritten=True).bfloat16()
    return {
        "wrong_lookup_error": min(wrong_lookups),
        "rewrite_error": error(logits(seeded(spec, rewritten=True), batch), exact),
        "bf16_error": error(logits(cast, batch | {"dense": batch["dense"].bfloat16()}), exact),
    }


@torch.no_grad()
def stored_with_its_table_apart(spec):
    network, batch = seeded(spec, rewritten=True), drawn(spec, 4)
    exact, examples = logits(network, batch), tuple(batch.values())
    stored_program._LARGE_BYTES = network.lookup.weight.nbytes - 1
    with tempfile.TemporaryDirectory() as folder:
        stored_program.save(torch.export.export(network, examples), Path(folder))
        return {
            "stored_files": len(list(Path(folder).iterdir())),
            "stored_error": error(logits(stored_program.load(Path(folder)).module(), batch), exact),
        }


def gradients(spec, rewritten, autocast=False):
    network, batch = seeded(spec, rewritten), drawn(spec, 64)
    with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
        output = logits(network, batch)
    network.loss([output.float()], batch).backward()
    return {name: weight.grad for name, weight in network.trained.items()}


def training(spec):
    exact = gradients(spec, rewritten=False)
    rewritten, mixed = (gradients(spec, True, autocast) for autocast in (False, True))
    network = seeded(spec, rewritten=True)
    optimizer, losses = torch.optim.SGD(network.parameters(), 1.0), []
    for step in range(40):
        batch = drawn(spec, 64, step)
        optimizer.zero_grad()
        loss = network.loss([logits(network, batch)], batch)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())

    def worst(found):
        return max(error(found[name].to_dense(), exact[name].to_dense()) for name in exact)

    return {
        "sparse_gradients": sum(gradient.is_sparse for gradient in rewritten.values()),
        "rewrite_gradient_error": worst(rewritten),
        "bf16_gradient_error": worst(mixed),
        "losses": losses,
    }


if __name__ == "__main__":
    torch.set_num_threads(1)
    configs = json.loads(sys.argv[1])
    specs = {name: Spec("dlrm", config, False, 1, [], 0) for name, config in configs.items()}
    short = replace(specs["dlrm"], config=configs["dlrm"] | {"most_rows": 1000})
    facts = {name: sizes(spec) for name, spec in specs.items()}
    facts["bytes_written_by_building"] = bytes_written_by_building(specs["dlrm-small"])
    facts |= stored_with_its_table_apart(short)
    print(json.dumps(facts | inference(short) | training(replace(short, training=True))))
