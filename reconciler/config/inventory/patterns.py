"""Ansible's host patterns, such as `compute:&gpu:!n0[0-3]*`, and folded lists."""

import re
from fnmatch import translate

from reconciler.config.inventory.tree import Tree
from reconciler.model.errors import did_you_mean
from reconciler.model.names import expand, fold

LOCALHOST = ("localhost", "127.0.0.1", "::1")
"""Names for this machine that work without being in the inventory."""

_TERM = re.compile(r"(?:[^\s:\[\]]|\[[^\[\]]*\])+")
_SUBSCRIPT = re.compile(r"(.+)\[(?:(-?[0-9]+)|([0-9]*)[:-]([0-9]*))\]")
_COMMA = re.compile(r",(?![0-9, -]*\])")
_FOLDED = re.compile(r"[^][*?~]*(?:\[[0-9][0-9, -]*(?<![, -])\][^][*?]*)+")
_ALSO_GLOB = re.compile(r"(?:[^][]*\[(?:[0-9]-[0-9]|[0-9]+)\])+[^][]+")
_WILDCARD = re.compile(r"[*?\[]")


def select(tree: Tree, pattern: str) -> list[str]:
    """Unions first, then intersections, then exclusions, in whatever order they were written."""
    terms = [
        term for piece in _COMMA.split(pattern) for term in _terms(tree, piece.strip(), pattern)
    ]
    if not terms:
        raise ValueError("the pattern is empty.")
    chosen: dict[str, None] = {}
    for term in [term for term in terms if term[0] not in "&!"] or ["all"]:
        chosen |= dict.fromkeys([term] if term in tree.hosts else _match(tree, term))
    names = list(chosen)
    for term in terms:
        if term[0] in "&!":
            matched, keep = set(_match(tree, term[1:])), term[0] == "&"
            names = [name for name in names if (name in matched) == keep]
    return names


def _terms(tree: Tree, piece: str, pattern: str) -> list[str]:
    bare = piece.lstrip("&!")
    # Commas are how to write an IPv6 address, or an expression with a colon.
    if bare in tree.hosts or bare in LOCALHOST or (bare.startswith("~") and "," in pattern):
        return [piece]
    if _TERM.sub("", piece).replace(":", "").strip():
        raise ValueError(f'the brackets in "{pattern}" don\'t pair up, or hold a comma.')
    return _TERM.findall(piece)


def _match(tree: Tree, term: str) -> list[str]:
    if listed := _folded(tree, term):
        return listed
    subscript = None if term.startswith("~") else _SUBSCRIPT.fullmatch(term)
    if not subscript or term in tree.hosts:
        return _named(tree, term)
    base, index, first, last = subscript.groups()
    try:
        names = _named(tree, base)
    except ValueError:
        raise ValueError(
            f'"{term}" picks by position from a group "{base}", and there is none. '
            f'A range of names takes a dash, as in "{base}[1-4]".'
        ) from None
    if index is None:
        return names[int(first or 0) : int(last) + 1 if last else None]
    if not -len(names) <= int(index) < len(names):
        raise ValueError(f'"{term}" is out of range: "{base}" has {len(names)} hosts.')
    return [names[int(index)]]


def _folded(tree: Tree, term: str) -> list[str]:
    """The hosts of such as `g[03-06]`. Empty where the term is a glob or a position instead."""
    if term in tree.hosts or not _FOLDED.fullmatch(term) or _ALSO_GLOB.fullmatch(term):
        return []
    subscript = _SUBSCRIPT.fullmatch(term)
    positional = subscript and subscript[1] in tree.groups
    if positional and subscript and subscript[2]:
        return []
    names = expand(term)
    missing = [name for name in names if name not in tree.hosts]
    # Old releases of Ansible wrote positions with a dash, but never with a leading zero.
    if positional and subscript and missing == names and not re.search(r"\[0[0-9]", term):
        _refuse_unpadded(tree, term, subscript[1], subscript[3], subscript[4])
        return []
    if missing:
        more = f" and {len(missing) - 8:,} more" if len(missing) > 8 else ""
        raise ValueError(f'"{term}" names {fold(missing[:8])}{more}, which the inventory lacks.')
    return names


def _refuse_unpadded(tree: Tree, term: str, base: str, first: str, last: str) -> None:
    """Beside a host gpu01, `gpu[1-4]` more likely lacks its zeros than means gpu02 to gpu05."""
    for width in range(len(first) + 1, 7):
        if base + first.zfill(width) in tree.hosts:
            raise ValueError(
                f'"{term}" is ambiguous. Write {base}[{first.zfill(width)}-{last.zfill(width)}] '
                f"for those hosts, or {base}[{first}:{last}] for positions in the group."
            )


def _named(tree: Tree, term: str) -> list[str]:
    if term.startswith("~") or (_WILDCARD.search(term) and term not in tree.hosts):
        matches = _compile(term).match
        groups = [group for name, group in tree.groups.items() if matches(name)]
        members = [name for group in groups for name in group.members()]
        return list(dict.fromkeys([*members, *filter(matches, tree.hosts)]))
    if term in tree.groups:
        return tree.groups[term].members()
    if term in tree.hosts or term in LOCALHOST:
        return [term]
    # Ansible only warns, but a misspelt `!broken` would put broken nodes to work.
    hint = did_you_mean(term, tree.groups) or did_you_mean(term, tree.hosts)
    raise ValueError(f'no host or group is called "{term}".{hint}')


def _compile(term: str) -> re.Pattern[str]:
    try:
        return re.compile(term[1:] if term.startswith("~") else translate(term))
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f'"{term}" is not a regular expression: {error}.') from None
