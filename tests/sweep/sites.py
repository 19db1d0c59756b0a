"""Turns the injector's stacks into call sites, by the library's own symbols and line table."""

from __future__ import annotations

import bisect
import re
import subprocess
from collections import Counter
from functools import cache
from typing import NamedTuple

from harness import BUILD

SWEPT = BUILD / "sweep/libstepprof.so"

# Which of a function's appends outgrows a text depends on the digits in times and pids. So these
# frames are left out of a site, and the function that appends stands for all its appends.
TEXT = ("shim/base/text.", "shim/trace/json.h")
HIDDEN = (*TEXT, "shim/base/vec.c", "tests/sweep/")
# A site goes on through these to their caller. What has no source is zlib.
SHARED = (
    "shim/base/",
    *(f"shim/trace/{name}.c" for name in ("file", "folder", "gzip", "inbox")),
    "?",
)


class Call(NamedTuple):
    """A call instruction."""

    function: str
    start: int
    end: int
    target: str
    line: str


class Site(NamedTuple):
    function: str
    kind: str
    spans: tuple[tuple[int, int], ...]
    names: tuple[str, ...]

    def __str__(self):
        return " < ".join([self.function, *self.names])


def output_of(*command, given=None):
    words = [str(word) for word in command]
    return subprocess.run(words, input=given, check=True, capture_output=True, text=True).stdout


def lines_at(addresses):
    lines = output_of("addr2line", "-e", SWEPT, given="\n".join(map(hex, addresses))).splitlines()
    return [re.sub(r"^.*/(?=shim/|tests/sweep/)| \(.*", "", line) for line in lines]


@cache
def functions():
    """Start, end, name and source of each, by address."""
    rows = [row.split() for row in output_of("nm", "-nS", SWEPT).splitlines()]
    rows = [row for row in rows if len(row) == 4 and row[2] in "tT"]
    starts = [int(row[0], 16) for row in rows]
    return [
        (start, start + int(row[1], 16), row[3], line if "/" in line else "?")
        for start, row, line in zip(starts, rows, lines_at(starts))
    ]


def function_at(address):
    return functions()[bisect.bisect(functions(), (address + 1,)) - 1]


@cache
def calls():
    """By the address of each one's last byte, which is how the injector gives a frame."""
    listing = output_of("objdump", "-d", "--no-show-raw-insn", "-j", ".text", SWEPT)
    found = re.findall(r"\b(?:call|blr?)\s[^\n<]*(?:<([^>]*)>)?\n *([0-9a-f]+):", listing)
    targets = {int(following, 16) - 1: target for target, following in found}
    return {
        address: Call(name, start, end, target, line if source != "?" else source)
        for (address, target), line in zip(targets.items(), lines_at(targets))
        for start, end, name, source in [function_at(address)]
    }


def spell(spans):
    return " ".join(f"{start:x}-{end:x}" for start, end in spans)


@cache
def hidden_spans():
    spans, follows = [], False
    for start, end, _, source in functions():
        hidden = source.startswith(HIDDEN)
        if hidden:
            spans.append((spans.pop()[0] if follows else start, end))
        follows = hidden
    return spell(spans)


def stack_of(log_line):
    return [int(word, 16) for word in log_line.split()[2:]]


@cache
def site_of(log_line):
    spans, names, appends = [], [], False
    for address in stack_of(log_line):
        start, end, name, source = function_at(address)
        if source.startswith(HIDDEN):
            appends = appends or source.startswith(TEXT)
            continue
        line = source.partition(":")[0] if appends or source == "?" else calls()[address].line
        spans.append((start, end) if appends else (address, address + 1))
        names.append(f"{name} {line.removeprefix('shim/')}")
        appends = False
        if not source.startswith(SHARED):
            break
    return Site(*log_line.split()[:2], tuple(spans), tuple(names))


def count_sites(log_lines):
    return Counter(map(site_of, log_lines))


def imports(library):
    """The functions that it takes from other libraries."""
    rows = [row.split() for row in output_of("nm", "-Du", library).splitlines()]
    return {row[1].partition("@")[0] for row in rows if row[0] == "U"}


def wrapped():
    names = [name for _, _, name, _ in functions() if name.startswith("__wrap_")]
    return {name.removeprefix("__wrap_") for name in names if not name.startswith("__wrap_sp_")}


def fallible_lines():
    """The library's source lines that call a wrapped function, or a container that allocates."""
    targets = {f"__wrap_{name}" for name in wrapped()}
    targets |= {"sp_vec_reserve", "sp_map_put", "sp_intern"}
    found = {call.line for call in calls().values() if call.target in targets}
    return {line for line in found if line.startswith("shim/")}


def lines_on(log_lines):
    return {calls()[at].line for line in log_lines for at in stack_of(line) if at in calls()}
