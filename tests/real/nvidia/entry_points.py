"""Which of the driver's entry points we hook, and why we leave the others of their kinds alone."""

from __future__ import annotations

import functools
import re
from typing import NamedTuple

from harness import ROOT

from .releases import cc

# Whatever has such a name launches, waits, copies, captures or profiles: hook it or ignore it.
WATCHED = re.compile(
    r"Launch|Synchronize|Mem(cpy|set)|Cpy|Copy(?!Attributes)|[Cc]apture|Wait|Record|Async|MemOp"
    r"|(Stream|Event)Query|GetProcAddress|Dispatch|Submit|ProfilerSt(art|op)"
)

# Whole symbols, less the per-thread suffix.
IGNORED = {
    r"cuMemcpy([23]D(Unaligned|Async)?|[AHD]to[AHD](Async)?)|cuMemset(D2)?D(8|16|32)": (
        "the 32-bit forms from before CUDA 3.2, which no header has offered since"
    ),
    r"cuLaunchHostFunc(_v2)?": "runs on the host, and gives no GPU record",
    r"cuGraph(Add\w+Node|\w+Node[GS]et(Params|Event))": "describes a graph; its launch is hooked",
    r"cuStream(IsCapturing|GetCaptureInfo(_v[23])?)": "only asks",
    r"cuStreamUpdateCaptureDependencies(_v2)?|cuThreadExchangeStreamCaptureMode": (
        "neither begins nor ends a capture"
    ),
    r"cuStream(Begin|End)CaptureToCig": "records into a graphics API's command list, not a graph",
    r"cu(Stream|Event)Query": "does not block, so it is no sync",
    r"cu(Green)?Ctx(Record|Wait)Event|cuStreamWaitValue(32|64)(_v2)?|cuStreamBatchMemOp(_v2)?"
    r"|cu(Signal|Wait)ExternalSemaphoresAsync": (
        "orders GPU work; without it, a window only learns later that its work has finished"
    ),
    r"cuMem(Prefetch|Discard|DiscardAndPrefetch)(Batch)?Async(_v2)?|cuStreamAttachMemAsync": (
        "moves managed pages, which gives none of the records that we collect"
    ),
    r"cuMemMapArrayAsync": "maps the tiles of a sparse array",
    r"cuMemBatchDecompressAsync": "has a record kind of its own, which we do not collect",
    r"cuDevice(Unr|R)egisterAsyncNotification": "registers a callback",
    r"cuGL(Map|Unmap)BufferObjectAsync(_v2)?": "maps OpenGL's memory",
    r"cudbg\w+": "is the debugger's",
}


class Row(NamedTuple):
    symbol: str
    base: str
    since: int


RESOLVERS = [
    Row("cuGetProcAddress", "cuGetProcAddress", 11030),
    Row("cuGetProcAddress_v2", "cuGetProcAddress", 12000),
]


@functools.cache
def hook_table() -> list[Row]:
    source = """
        #define SP_ENTRY(id, symbol, base, since, ...) ROW symbol; base; since;
        #include "hooks/driver_entries.def"
    """
    text = cc("-E", "-P", f"-I{ROOT / 'shim'}", "-xc", "-", stdin=source)
    rows = re.findall(r"ROW(\w+);(\w+);(\d+);", re.sub(r'[\s"]', "", text))
    assert len(rows) == text.count("ROW") > 0
    return [*RESOLVERS, *(Row(symbol, base, int(since)) for symbol, base, since in rows)]


def hooked() -> set[str]:
    return {row.symbol for row in hook_table()}


def ignored_by(symbol: str) -> str | None:
    plain = re.sub(r"_pt(sz|ds)$", "", symbol)
    return next((pattern for pattern in IGNORED if re.fullmatch(pattern, plain)), None)
