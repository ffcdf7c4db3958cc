"""The sheet that every chart is drawn on: its size, type and colours, and its two files.

Margins are counted in inches from the top, since matplotlib's own layout draws everything twice.
"""

import io
import math
import re
import textwrap
from typing import Any

from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from orchestrator.report.text import printable

# In inches. A chart is this narrow so that its text is still legible on a phone.
WIDTH, EDGE, LINE = 4.8, 0.12, 0.17
PAPER, INK, MUTED, GRID, SHADE = "#ffffff", "#1b1f24", "#57606a", "#d8dee4", "#e4e8ec"
# After Okabe and Ito's palette, darkened until each has a contrast of 3 on white.
_COLOURS = ("#0072b2", "#d55e00", "#008a64", "#b35c8f", "#a87400", "#3a8fc0", "#6b6b6b")
_IN_THE_DARK = dict(
    zip(
        (PAPER, INK, MUTED, GRID, SHADE, *_COLOURS),
        ("#14181d", "#e8edf2", "#a3adb8", "#39414a", "#2b323a",
         "#56b4e9", "#ff8a3d", "#2fc79b", "#e59cc4", "#e6b422", "#a8dcf7", "#b0b0b0"),
        strict=True,
    )
)  # fmt: skip
_MARKERS = "os^DvPX*"
_FILLS = ("full", "none", "left", "bottom", "right", "top")
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)), (0, (8, 2)))
SETTINGS: dict[Any, Any] = {
    "font.size": 9,
    # A name with dollar signs in it stays a name.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "fairlap",
    **dict.fromkeys(("text.color", "axes.labelcolor"), INK),
    **dict.fromkeys(("xtick.color", "ytick.color", "axes.edgecolor", "hatch.color"), MUTED),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right"), False),
    "grid.color": GRID,
    "axes.axisbelow": True,
}


def look(style: int, variant: int = 0) -> dict[str, Any]:
    """A series' colour, marker and dashes. The last two tell series apart without the colour.

    Variants of a style differ in the marker's fill, and in its shape once the fills are used up.
    """
    next_shape, fill = divmod(variant, len(_FILLS))
    return {
        "color": _COLOURS[style % len(_COLOURS)],
        "marker": _MARKERS[(style + next_shape) % len(_MARKERS)],
        "fillstyle": _FILLS[fill],
        "linestyle": _DASHES[style % len(_DASHES)],
    }


def fitted(text: str, most: int) -> str:
    text = printable(text)
    return text if len(text) <= most else text[: most - 1] + "…"


def _tick(value: float, _: object = None) -> str:
    if value and abs(value) < 1e-3:
        return f"{value:.1e}".replace(".0e", "e").replace("e-0", "e-")
    for threshold, divisor, letter in ((1e9, 1e9, "G"), (1e6, 1e6, "M"), (1e4, 1e3, "k")):
        if value >= threshold:
            return f"{value / divisor:,.4g}{letter}"
    return f"{value:,.4g}"


def mark(axis: Axis, log: bool, count: int = 5, named: dict[float, str] | None = None) -> None:
    """Set about `count` ticks on an axis whose limits have been set."""
    low, high = sorted(axis.get_view_interval())
    axis.set_minor_locator(ticker.NullLocator())
    if named:
        kept = list(named)[:: math.ceil(len(named) / count)]
        axis.set_ticks(kept, [named[position] for position in kept])
        return
    if log and high / low > 5:
        subs = (1, 2, 5) if high / low < 150 else (1,)
        axis.set_major_locator(ticker.LogLocator(subs=subs, numticks=count + 2))
    else:
        axis.set_major_locator(ticker.MaxNLocator(count, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(ticker.FuncFormatter(_tick))


def _dark_rules(svg: str) -> str:
    """CSS for a dark theme. A program that ignores media queries shows the light colours."""
    rules = (
        f'[style*="{what}: {light}"]{{{what}:{dark}!important}}'
        for light, dark in _IN_THE_DARK.items()
        for what in ("fill", "stroke")
        if f"{what}: {light}" in svg
    )
    return f"@media (prefers-color-scheme:dark){{{''.join(rules)}}}"


class Canvas:
    def __init__(self, title: str, subject: str, body: float) -> None:
        """`body` is the height below the heading."""
        lines = [(line, True) for line in textwrap.wrap(fitted(title, 100), 52)]
        lines += [(line, False) for line in textwrap.wrap(fitted(subject, 200), 70)]
        self._top = EDGE + LINE * len(lines) + 0.1
        self._height = self._top + body + EDGE / 2
        self.figure = Figure((WIDTH, self._height), facecolor=PAPER)
        for index, (line, is_title) in enumerate(lines):
            manner = {"weight": "bold", "size": 10} if is_title else {"color": MUTED, "size": 8.5}
            self.write(line, EDGE, EDGE + LINE * (index + 0.5) - self._top, **manner)

    def at(self, x: float, y: float) -> tuple[float, float]:
        """Convert inches, counted down from the heading, to fractions of the figure."""
        return x / WIDTH, 1 - (self._top + y) / self._height

    def write(self, text: str, x: float, y: float, **manner: Any) -> None:
        self.figure.text(*self.at(x, y), text, va="center", **manner)

    def axes(self, left: float, top: float, height: float) -> Axes:
        size = (WIDTH - left - 2 * EDGE) / WIDTH, height / self._height
        return self.figure.add_axes((*self.at(left, top + height), *size), facecolor="none")

    def svg(self) -> str:
        self.figure.savefig(text := io.StringIO(), format="svg")
        svg = text.getvalue()
        svg = re.sub(r"<metadata>.*?</metadata>", "", svg[svg.index("<svg") :], flags=re.DOTALL)
        return (
            re.sub(r"\n *", " ", svg).replace("</style>", _dark_rules(svg) + "</style>", 1) + "\n"
        )

    def png(self) -> bytes:
        self.figure.savefig(
            content := io.BytesIO(), format="png", dpi=200, pil_kwargs={"compress_level": 3}
        )
        return content.getvalue()
