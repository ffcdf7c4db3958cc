"""Planning a sweep must not read files again for each of its cells."""

import sys
from dataclasses import replace

# The real command, which then prints the file that it opened most often, and how often.
COUNTING = """
import atexit, collections, sys
from orchestrator.cli.main import main

opened = collections.Counter()
sys.addaudithook(lambda event, arguments: event == "open" and opened.update([str(arguments[0])]))
atexit.register(lambda: print(*opened.most_common(1)[0], file=sys.stderr))
main()
"""


def test_a_dry_run_does_not_open_a_file_for_each_batch_size(cold):
    counting = replace(cold, program=(sys.executable, "-c", COUNTING))
    batches = ",".join(map(str, range(1, 101)))
    flags = ("--runtime", "local", "--device", "cpu", "--dry-run", "--json")
    done = counting("run", *flags, "--batch", batches).ok()
    file, _, count = done.err.splitlines()[-1].rpartition(" ")
    assert int(count) < 20, file
