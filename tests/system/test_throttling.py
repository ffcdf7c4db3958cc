"""The monitor is given the host's throttling counters, which an engine hides at their own place."""

from contextlib import closing

from orchestrator.app.context.run_context import open_workspace
from orchestrator.domain.options import Options
from orchestrator.domain.progress import Progress
from orchestrator.monitor import watch
from orchestrator.monitor.host import probe_site
from orchestrator.runtimes.local.runtime import LocalRuntime
from tests.helpers import tree

COUNTER = "cpu0/thermal_throttle/core_throttle_count"


def test_the_monitor_counts_throttling_in_the_folder_that_it_is_given(tmp_path, monkeypatch):
    processors = tree(tmp_path / "cpu", {COUNTER: "7"})
    monkeypatch.setattr(watch, "_PROCESSORS", str(processors))
    monkeypatch.setenv("FAIRLAP_CACHE_DIR", str(tmp_path / "cache"))
    with open_workspace(Options(), Progress()) as workshop:
        site = probe_site(LocalRuntime(workshop), None)
        with closing(watch.Monitor(site, (), tmp_path / "log")) as monitor:
            monitor.start()
            causes = []
            for count in ("7", "9"):
                monitor.begin()
                tree(processors, {COUNTER: count})
                causes.append(monitor.end(passes=1, workers=1).cpu_throttling)
    assert causes == [[], ["thermal"]]
