"""A suite with parts, through the real command and the scripted worker."""

import pytest

from tests.helpers import files_under, hang_at_finish, validate

pytestmark = pytest.mark.frameworks

SUITE = """\
device: cpu
run-seconds: 0.1
monitor: off
parts:
  - {frameworks: "scripted:held", batch: 2, precision: [fp32, fp16]}
  - {frameworks: "scripted:held", batch: 4096, layout: 1-socket}
"""
# So short a pass leaves the smallest batch on any machine.
FLAGS = ("--suite", "suite.yaml", "--quick", "--runs", "1", "--fit", "--max-pass-time", "0.001ms")


def test_a_suite_that_is_cut_to_fit_survives_a_kill(scripted):
    (scripted.cwd / "suite.yaml").write_text(SUITE)
    hang_at_finish(2)
    process = scripted.start("run", *FLAGS)
    scripted.wait_for_log(process, "003-*-r001.log", "hanging")
    process.kill()
    assert "runs with batch 1 in place of 4096" in process.communicate()[1]
    (folder,) = (scripted.cwd / "results").iterdir()
    earlier = files_under(folder / "runs")
    assert len(earlier) == 1

    done = scripted("run", *FLAGS, "--resume", "latest").ok()
    assert done.statuses == ["ok", "unsupported", "ok"]
    assert [(cut["asked"]["batch"], cut["case"]["batch"]) for cut in done.summary["cuts"]] == [
        (2, 1),
        (4096, 1),
    ]
    assert earlier.items() <= files_under(folder / "runs").items()
    assert "Not run: resnet50 inference in fp16" in done.sentences
    assert "All cases" in (folder / "report.html").read_text()
    validate(done.summary, "summary")
    validate(done.manifest, "manifest")
