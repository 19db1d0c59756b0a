"""Finds, in a callgrind profile, the instructions of one object and of what it calls."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

# A name is spelt out at its first use, and then known by its number.
NAMED = re.compile(r"(c?)(ob|fn)=(\(\d+\))(?: (.*))?")


def instructions_of(profile: Path, library: str, is_free: Callable[[str], bool]) -> Counter[str]:
    """By function of `library`. Each also pays for its calls of other objects, unless `is_free`."""
    costs: Counter[str] = Counter()
    names: dict[tuple[str, str], str] = {}
    at = {"ob": "", "fn": ""}
    called_object = ""
    is_call = False
    for line in profile.read_text(errors="replace").splitlines():
        if named := NAMED.fullmatch(line):
            is_callee, kind, number, spelt = named.groups()
            name = names.setdefault((kind, number), spelt)
            if not is_callee:
                at[kind] = name
            elif kind == "ob":
                called_object = name
        elif line.startswith("calls="):
            is_call = True
        elif line and line[0] in "0123456789+-*":
            leaves = called_object not in ("", at["ob"]) and not is_free(called_object)
            if at["ob"] == library and (leaves or not is_call):
                costs[at["fn"]] += int(line.split()[1])
            if is_call:
                called_object, is_call = "", False
    return costs
