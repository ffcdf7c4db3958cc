"""What the sources of models in the user's files have in common."""

import re
from pathlib import Path
from typing import ClassVar

from orchestrator.domain.catalog import Model
from orchestrator.domain.errors import UsageError
from orchestrator.domain.model_source import ModelSource
from orchestrator.store import hostpaths

_LFS_POINTER = b"version https://git-lfs"


def check_is_not_a_pointer(file: Path, name: str) -> None:
    """A clone that was made without Git LFS has a few lines of text in each large file's place."""
    with file.open("rb") as opened:
        if opened.read(len(_LFS_POINTER)) == _LFS_POINTER:
            raise UsageError(f"{name} is only a pointer of Git LFS. Fetch it with `git lfs pull`")


class FileSource(ModelSource):
    """For values of the form FILE or FILE:MEMBER."""

    # The ending of its files' names, or several.
    suffix: ClassVar[str | tuple[str, ...]]

    def read(self, given: str, file: Path, member: str | None) -> Model:
        """The text of a UsageError completes the sentence "Cannot use FILE: ..."."""
        raise NotImplementedError

    def _parts(self, given: str) -> re.Match[str] | None:
        suffixes = (self.suffix,) if isinstance(self.suffix, str) else self.suffix
        form = rf"(?P<file>.+({'|'.join(map(re.escape, suffixes))}))(:(?P<member>\w*))?"
        return re.fullmatch(form, given, re.IGNORECASE | re.DOTALL)

    def claims(self, given: str) -> bool:
        return self._parts(given) is not None

    def anchored(self, given: str, beside: str | None) -> str:
        parts = self._parts(given)
        assert parts
        return hostpaths.absolute(parts["file"], beside) + given[parts.end("file") :]

    def find(self, given: str) -> Model:
        parts = self._parts(given)
        assert parts
        named = Path(parts["file"])
        # Links are followed for the folder and not for the file, since a model hub's cache links
        # each file to one that is named by its hash.
        file = hostpaths.reach(named.parent) / named.name
        try:
            if not hostpaths.followed(file).is_file():
                raise UsageError("there is no such file. Check its path")
            check_is_not_a_pointer(hostpaths.followed(file), "it")
            return self.read(given, file, parts["member"])
        except UsageError as error:
            raise UsageError(f"--model: cannot use {parts['file']}: {error}.") from None
