"""Strategies that damage something sound, which reaches deeper than noise does."""

import copy

from hypothesis import strategies as st

EXTREMES = [-1, -4, 2**31, 2**32, 2**62, 2**63, 2**64, 10**400, 1e300, 1e-320, 0.5, -0.0]
values = st.recursive(
    st.sampled_from([None, True, "", "a/../b", "\ud800", "\0", float("nan"), float("inf")])
    | st.sampled_from(EXTREMES)
    | st.integers(0, 5)
    | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=4,
)


@st.composite
def changed(draw, sound):
    """JSON with one value somewhere in it replaced or removed."""
    if not isinstance(sound, dict | list) or not sound or draw(st.integers(0, 7)) == 7:
        return draw(values)
    result = copy.copy(sound)
    key = draw(st.sampled_from(list(sound) if isinstance(sound, dict) else range(len(sound))))
    if draw(st.integers(0, 7)) == 7:
        del result[key]
    else:
        result[key] = draw(changed(sound[key]))
    return result


@st.composite
def damaged(draw, sound, within=None):
    """Bytes with a few stretches overwritten, put in or cut out, or with the end cut off."""
    data = bytearray(sound)
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, min(len(data), within or len(data))))
        new = draw(st.binary(max_size=6) | st.sampled_from([b"[" * 5000, b"\xff" * 8, b"\n"]))
        data[at : at + draw(st.sampled_from([len(new), len(new), 0, 1, len(data)]))] = new
    return bytes(data)
