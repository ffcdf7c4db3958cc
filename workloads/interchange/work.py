"""The FLOP of a graph's pass, which a converter leaves for its worker."""

from pathlib import Path

from workloads.harness.channel import folder

_FILE = "flop"
# Operators that hold products, of which no count is kept.
UNCOUNTED = ("LSTM", "GRU", "RNN", "Einsum", "Attention", "Loop", "Scan", "If", "DeformConv")


def note(out: Path, flop: float) -> None:
    (out / _FILE).write_text(str(flop), encoding="utf-8")


def flop() -> float:
    return float((folder("converted") / _FILE).read_text(encoding="utf-8"))
