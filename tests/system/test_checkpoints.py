"""--weights with checkpoints that PyTorch itself saved, and with hub ids in a dry run."""

import json
import subprocess

import numpy as np
import pytest
from safetensors.numpy import save

from tests.helpers import ROOT, interpreter
from tests.servers import hub
from tests.unit.samples import CATALOG, blueprint
from workloads.reference import weights_file

SMALL = CATALOG.models["resnet50"].config | {"blocks": [1]}
SAVE_AND_LOAD = """
import argparse, json, sys
from pathlib import Path
import torch
from workloads.models import resnet
from workloads.models.blueprint import Sizes
from workloads.reference import weights_file

folder, config = Path(sys.argv[1]), json.loads(sys.argv[2])
shapes = resnet.blueprint(config, Sizes(classes=3)).shapes
state = {name: torch.full(shape, 2.0) for name, shape in shapes.items()}
average = {name: torch.zeros(shape) for name, shape in shapes.items()}
parameter = torch.nn.Parameter(torch.ones(2))
optimizer = torch.optim.Adam([parameter])
parameter.sum().backward()
optimizer.step()
tagged = torch.ones(2)
tagged.note = "a tensor with an attribute"
extras = {
    "optimizer": optimizer.state_dict(),
    "scheduler": torch.optim.lr_scheduler.MultiStepLR(optimizer, [3, 5]).state_dict(),
    "device": torch.device("cuda:0"),
    "others": [torch.bfloat16, torch.Size([1]), {1}, 1j, b"\\xff", bytearray(2), torch.strided],
    "tensors": [tagged, parameter, torch.eye(2).to_sparse(), torch.empty(2, device="meta")],
    "float8": torch.ones(2).to(torch.float8_e4m3fn),
    "rng": torch.get_rng_state(),
}
checkpoints = {
    "net": {"net": state, "acc": 0.9},
    "nested": {"ema": average, "run": {"model_state": state}},
    "prefixed": {"state_dict": {f"backbone.{n}": t.bfloat16() for n, t in state.items()}},
    "listed": [state, 7],
    "extras": extras | {"model": {n: torch.nn.Parameter(t) for n, t in state.items()}},
}
for name, checkpoint in checkpoints.items():
    torch.save(checkpoint, folder / name)
older = {"net": state, "rng": extras["rng"]}
torch.save(older, folder / "legacy", _use_new_zipfile_serialization=False)
torch.save({"epoch": 3, "G": {"up.0.weight": torch.ones(2)}}, folder / "other")
torch.save({"net": state, "args": argparse.Namespace()}, folder / "code")
loaded = {n: weights_file.load("resnet", folder / n, config) for n in [*checkpoints, "legacy"]}
assert all(weights.keys() == shapes.keys() for weights in loaded.values())
print(json.dumps({n: sorted({float(v.mean()) for v in w.values()}) for n, w in loaded.items()}))
"""


@pytest.mark.frameworks
def test_checkpoints_as_training_scripts_save_them(cli, tmp_path):
    command = [interpreter(cli, "pytorch"), "-c", SAVE_AND_LOAD, tmp_path, json.dumps(SMALL)]
    loaded = json.loads(subprocess.check_output(command, cwd=ROOT))
    assert loaded == {n: [2] for n in ("net", "nested", "prefixed", "listed", "extras", "legacy")}
    for name in loaded:
        weights_file.check("resnet", SMALL, tmp_path / name)
    found = r"its keys are epoch, G, and its tensors under G are up\.\*"
    for name, message in ("other", found), ("code", r"pickled code \(argparse\.Namespace\)"):
        with pytest.raises(weights_file.WeightsError, match=message):
            weights_file.check("resnet", SMALL, tmp_path / name)


def test_a_dry_run_checks_a_hub_id_and_gives_its_own_size(cold, tmp_path):
    shapes = blueprint("resnet50", classes=10).shapes
    models = {
        "lab/half": {"model.safetensors": save({n: np.zeros(s, "f2") for n, s in shapes.items()})},
        "lab/vit": {"model.safetensors": save({"vit.embeddings.cls_token": np.zeros(8, "f4")})},
        "lab/older": {"pytorch_model.bin": bytes(3 * 10**6)},
    }
    cold.env = {name: value for name, value in cold.env.items() if not name.startswith("HF_")}
    flags = ("run", "--dry-run", "--frameworks", "pytorch", "--runtime", "local", "--weights")
    with hub.serving(models) as address:
        cold.env |= {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path), "no_proxy": "127.0.0.1"}
        half, vit = cold(*flags, "lab/half").ok(), cold(*flags, "lab/vit")
        older = cold(*flags, "lab/older", "--image-size", "32").ok()
    assert "To download: lab/half (about 0.047 GB)" in half.err
    assert "Warning: resnet50 runs at its default of 32x32 pixels" in half.err
    assert vit.code == 2
    assert "cannot use lab/vit for resnet50: it has none of this model's tensors" in vit.err
    assert "its tensors are vit.*" in vit.err
    assert "lab/older is probably not for resnet50: its pytorch_model.bin has 3 MB" in older.err
    assert "its default of 32x32" not in older.err
    assert not list(tmp_path.glob("hub/*/blobs/*"))
