"""What the README and docs/ tell a reader to type."""

import itertools
import re
import shlex

from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    fenced = re.compile(rf"^```{language}\n(.*?)^```", re.DOTALL | re.MULTILINE)
    return [block for page in PAGES for block in fenced.findall(page.read_text())]


def _words(line):
    """Without the variables before it, which name other people's machines and folders."""
    return tuple(itertools.dropwhile(lambda word: "=" in word, shlex.split(line, comments=True)))


def commands(*start):
    lines = (line for block in blocks("sh") for line in block.replace("\\\n", "").splitlines())
    return [words for words in dict.fromkeys(map(_words, lines)) if words[: len(start)] == start]
