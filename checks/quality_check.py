"""`make check-quality`: speed against quality in fp32 and int8, on real sentences and photos.

The sentences are all those of this project's manual. The photos are all those of the animals,
food and plants in Debian's package of Tux Paint's stamps, so nobody chose them for this check.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

from checks.targets import tell
from orchestrator.app.benchmark import run
from orchestrator.app.configure import request
from orchestrator.domain.summary import CellSummary, Summary
from orchestrator.report import terminal
from orchestrator.report.progress import ConsoleProgress
from orchestrator.report.quality_section import quality_in_words

_MODELS = {"text": "sentence-transformers/all-MiniLM-L6-v2", "photos": "timm/resnet50.a1_in1k"}
_ENGINES = "pytorch,onnxruntime,openvino"
_PACKAGE, _SUBJECTS = "tuxpaint-stamps-default", ("animals", "food", "plants")


def _sentences(scratch: Path) -> Path:
    pages = sorted((Path(__file__).parent.parent / "docs").glob("*.md"))
    text = " ".join(" ".join(page.read_text(encoding="utf-8").split()) for page in pages)
    sentences = re.findall(r"(?<=\. )[A-Z][\w ,'-]{20,200}\.(?= )", text)
    (file := scratch / "sentences.txt").write_text("\n".join(sentences), encoding="utf-8")
    return file


def _photos(scratch: Path) -> Path:
    """The stamps are cut-out photos, which are put on white here."""
    subprocess.run(["apt-get", "download", _PACKAGE], cwd=scratch, check=True)
    subprocess.run(["dpkg-deb", "-x", next(scratch.glob("*.deb")), scratch / "deb"], check=True)
    stamps = scratch / "deb/usr/share/tuxpaint/stamps"
    (folder := scratch / "photos").mkdir()
    for file in (file for subject in _SUBJECTS for file in (stamps / subject).rglob("*.png")):
        if "cartoon" not in file.parts:
            stamp = Image.open(file).convert("RGBA")
            photo = Image.alpha_composite(Image.new("RGBA", stamp.size, "white"), stamp)
            photo.convert("RGB").save(folder / "-".join(file.relative_to(stamps).parts))
    return folder


def _has_speed_and_quality(cell: CellSummary) -> bool:
    is_judged = cell.quality is not None and not cell.quality.too_few
    has_recipe = cell.precision != "int8" or bool(cell.int8_recipe)
    found = f"{cell.contender} in {cell.precision}: {cell.status}, "
    found += cell.reason or quality_in_words(cell)
    return tell(found, "a speed and a quality", cell.status == "ok" and is_judged and has_recipe)


def _names_a_cell(summary: Summary) -> bool:
    named = [choice.among[:1] for choice in summary.choices if choice.goal == "meets_quality"]
    return tell(f"The fastest that is good enough: {named}", "one cell", any(named))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=list(_MODELS))
    parser.add_argument("--photos", type=Path, help="a folder to use instead of Debian's package")
    parser.add_argument("--frameworks", default=_ENGINES)
    parser.add_argument("--runtime", default="auto")
    parser.add_argument("--timed", action="store_true", help="tune and time fully, not --quick")
    given, met = parser.parse_args(), []
    for kind in [given.only] if given.only else _MODELS:
        with tempfile.TemporaryDirectory() as folder:
            scratch = Path(folder)
            inputs = _sentences(scratch) if kind == "text" else given.photos or _photos(scratch)
            flags: dict[str, object] = {
                "model": _MODELS[kind],
                "inputs": str(inputs),
                "precision": "fp32,int8",
            }
            flags |= {"frameworks": given.frameworks, "device": "cpu", "batch": "8"}
            flags |= {"min_quality": "95%", "quick": not given.timed, "runtime": given.runtime}
            flags |= {"results_dir": str(scratch / "results")}
            summary = run.run(request.read(flags), ConsoleProgress()).summary
        print(terminal.render_brief(summary))
        met += [*map(_has_speed_and_quality, summary.cells), _names_a_cell(summary)]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
