"""Damage to valid documents, which reaches further into a parser than random input does."""

import copy

from hypothesis import strategies as st


def json_values(words=()):
    text = st.sampled_from(["", " ", "0", "-1", "1e999", "50%", "none", *words]) | st.text(
        max_size=8
    )
    scalars = st.none() | st.booleans() | st.integers() | st.floats(-9, 1e30) | text
    return st.recursive(
        scalars,
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(text, inner, max_size=2),
        max_leaves=3,
    )


def changed_values(document, words=()):
    """The document with a few of its values replaced, removed or put under another key."""
    values = json_values(words)

    @st.composite
    def changed(draw):
        result = copy.deepcopy(document)
        for _ in range(draw(st.integers(1, 3))):
            if places := list(_places(result)):
                parent, key = places[draw(st.integers(0, 10**6)) % len(places)]
                how = draw(st.sampled_from(["replace", "replace", "remove", "rename"]))
                old = parent[key] if how == "replace" else parent.pop(key)
                if how == "replace":
                    parent[key] = draw(values)
                elif how == "rename" and isinstance(parent, dict):
                    parent[draw(st.sampled_from(["", *words]))] = old
        return result

    return changed()


@st.composite
def changed_bytes(draw, data):
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(data)))
        noise = draw(
            st.binary(max_size=2) | st.text("\"'\\,:;{}[]&*!|>-#\n\r\t 09").map(str.encode)
        )
        data = data[:start] + noise + data[start + draw(st.integers(0, 6)) :]
    return data


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])
