"""The FLOPs of one pass of a graph, which a converter writes down for its worker."""

from pathlib import Path

from workloads.harness.channel import folder

_FILE = "flop"
# Operators that contain matrix multiplications or convolutions whose FLOPs are not counted.
UNCOUNTED = ("LSTM", "GRU", "RNN", "Einsum", "Attention", "Loop", "Scan", "If", "DeformConv")


def note(out: Path, flop: float) -> None:
    (out / _FILE).write_text(str(flop), encoding="utf-8")


def flop() -> float:
    return float((folder("converted") / _FILE).read_text(encoding="utf-8"))
