"""Picks declarations out of C headers, in the form that cffi reads.

llama.cpp passes structs of parameters by value, and changes their fields often. Taking them from
the headers that were installed with the library keeps the binding true for any build: a field that
was added is laid out rightly, and one that was renamed is an error.
"""

import re
from collections.abc import Collection

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|"[^"\n]*"', re.DOTALL)
# A function that is on its way out is wrapped in a macro, whose hint was a string.
_DEPRECATED = re.compile(r"\w*DEPRECATED\(([^;]*\)),\s*\)")
_DIRECTIVE = re.compile(r"^[ \t]*#(?:.*\\\n)*.*", re.MULTILINE)
# Each pattern finds one kind of declaration, and the name by which others refer to it.
_KINDS = (
    r"\benum\s+(?P<name>\w+)\s*\{[^{}]*\}\s*;",
    r"\b(?:typedef\s+)?struct\s+(?P<name>\w+)\s*\{[^{}]*\}\s*\w*\s*;",
    r"\btypedef\s[^;{}()]*?(?P<name>\w+)\s*;",
    r"\btypedef\s[^;{}()]*\(\s*\*\s*(?P<name>\w+)\s*\)[^;]*;",
    r"(?<=_API)\s[^;{}()]*?(?P<name>\w+)\s*\([^;]*;",
)


def declarations(headers: str, functions: Collection[str], structs: Collection[str]) -> str:
    """The named functions and structs, with the types that they use. Other structs stay opaque.

    Raises LookupError with the names that the headers lack.
    """
    code = _DEPRECATED.sub(r"\1", _DIRECTIVE.sub("", _COMMENT_OR_STRING.sub("", headers)))
    by_name: dict[str, re.Match[str]] = {}
    for kind in _KINDS:
        for match in re.finditer(kind, code):
            defines_struct = "{" in match[0] and not match[0].startswith("enum")
            if match["name"] in structs or not defines_struct:
                by_name.setdefault(match["name"], match)
    if missing := sorted({*functions, *structs} - by_name.keys()):
        raise LookupError(", ".join(missing))
    needed: set[str] = set()
    pending = {*functions, *structs}
    while pending:
        needed |= pending
        mentioned = {word for name in pending for word in re.findall(r"\w+", by_name[name][0])}
        pending = (mentioned & by_name.keys()) - needed
    in_order = sorted((by_name[name] for name in needed), key=lambda match: match.start())
    return "\n".join(match[0].strip() for match in in_order)
