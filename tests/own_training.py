"""Run in a framework's environment: makes training fixtures of many models in one process, and
trains each as a worker does.

`python -m tests.own_training FOLDER` works on each folder in FOLDER that holds a request.json.
"""

import json
import os
import sys
from dataclasses import asdict
from pathlib import Path

from workloads.harness import tensors, training
from workloads.harness.adapter import Job
from workloads.reference import user_steps
from workloads.reference.__main__ import _facts
from workloads.reference.subject import RefusalError, Request

# With this, even tiny models have too much work for the whole batch, and so repeat their rows.
user_steps._EXACT_FLOP = 1


def save_hub_model(name, folder):
    import torch
    import transformers as t

    torch.manual_seed(0)
    sizes = {"vocab_size": 50, "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    if name == "gpt":
        model = t.GPT2LMHeadModel(t.GPT2Config(**sizes, bos_token_id=1, eos_token_id=2))
    else:
        kind = t.BertModel if name == "encoder" else t.BertForSequenceClassification
        model = kind(t.BertConfig(**sizes, intermediate_size=32, num_labels=3))
    model.save_pretrained(folder)


def trainer_for(request, settings):
    job = Job("", "training", None, request.batch, "cpu", request.arithmetic, 1, "", settings)
    if request.format == "keras":
        from workloads.tensorflow.training import TensorFlowTrainer

        return TensorFlowTrainer(job), job
    import torch

    from workloads.pytorch.training import PyTorchTrainer

    # The reference switched these off.
    torch.set_grad_enabled(True)
    torch.backends.mkldnn.enabled = True
    return PyTorchTrainer(job), job


def make(folder):
    request = Request(**json.loads((folder / "request.json").read_text()))
    model = Path(__file__).parent if request.format == "torch" else folder
    os.environ |= {"WORKER_FIXTURE": str(folder / "shared"), "WORKER_MODEL": str(model)}
    os.environ["WORKER_CACHE"] = str(folder)
    if request.format == "hub":
        save_hub_model(request.file, folder)
    elif request.format == "keras":
        from tests import trained_keras

        trained_keras.save(folder / request.file)
    (folder / "shared").mkdir()
    try:
        facts = _facts(request, folder)
    except RefusalError as refusal:
        return {"refusal": str(refusal)}
    trainer, job = trainer_for(request, json.loads((folder / "settings.json").read_text()))
    for _ in range(3):
        trainer.forward()
    tensors.write(folder / "found.safetensors", training.trial(trainer, job))
    results = {"facts": facts, "read_back": asdict(trainer.read_back())}
    if "compiled_loss" in request.loading:
        results["by_keras"] = trained_keras.loss_by_keras(folder / request.file, job.inputs("a"))
    return results


if __name__ == "__main__":
    files = sorted(Path(sys.argv[1]).glob("*/request.json"))
    if "keras_file" in files[0].read_text():
        import tensorflow as tf

        # A worker cannot set these once the reference has run.
        tf.config.threading.set_intra_op_parallelism_threads(1)
        tf.config.threading.set_inter_op_parallelism_threads(1)
    for file in files:
        file.with_name("results.json").write_text(json.dumps(make(file.parent)))
