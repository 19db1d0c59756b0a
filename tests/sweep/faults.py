"""The ways in which each kind of call fails, and the words that would name the cause."""

from __future__ import annotations

import errno
import os
from typing import NamedTuple

from sweep.sites import Site, hidden_spans, spell

UNKNOWN_ERROR = 999  # for CUPTI and the driver alike
NO_MEMORY = "memory,thread,library"
NO_SPACE = "write,create"
ITSELF = "itself"


class Way(NamedTuple):
    error: int
    lasting: str = ""  # the kinds that fail from then on
    short: bool = False
    # The call can simply be made again, so nothing may be lost.
    harmless: bool = False


FILLS_IN_MID_WRITE = Way(errno.EDQUOT, NO_SPACE, short=True)
RETRIED = [Way(errno.EINTR, harmless=True), Way(0, short=True, harmless=True)]

WAYS = {
    "memory": [Way(errno.ENOMEM), Way(errno.ENOMEM, NO_MEMORY)],
    "library": [Way(errno.ENOMEM), Way(errno.ENOMEM, NO_MEMORY)],
    "symbol": [Way(0)],
    "thread": [Way(errno.EAGAIN), Way(errno.EAGAIN, "thread")],
    "open": [Way(errno.EMFILE), Way(errno.EMFILE, "open,create"), Way(errno.EINTR)],
    "create": [Way(errno.EACCES), Way(errno.ENOSPC, NO_SPACE), Way(errno.EINTR)],
    "write": [Way(errno.EIO), Way(errno.ENOSPC, NO_SPACE), FILLS_IN_MID_WRITE, *RETRIED],
    "stderr": [Way(errno.EPIPE, "stderr"), Way(errno.EAGAIN), *RETRIED],
    "read": [Way(errno.EIO), Way(errno.EIO, "read"), *RETRIED],
    "close": [Way(errno.EDQUOT), Way(errno.EIO, "close"), Way(errno.EINTR)],
    "file": [Way(errno.EIO), Way(errno.EIO, "file,read,write,create,open,close")],
    "cupti": [Way(UNKNOWN_ERROR), Way(UNKNOWN_ERROR, ITSELF), Way(UNKNOWN_ERROR, "cupti")],
    "driver": [Way(UNKNOWN_ERROR), Way(UNKNOWN_ERROR, ITSELF), Way(UNKNOWN_ERROR, "driver")],
}  # fmt: skip

CAUSES = {
    "memory": "memory",
    "library": "memory|would not load|libcuda|libcupti",
    "symbol": "has no cu|the driver|failed with error 500",  # CUDA_ERROR_NOT_FOUND
    "cupti": "cupti[A-Z]\\w+ failed|GPU records were lost",
    "driver": "cu[A-Z]\\w+ failed|the driver",
}


class Fault(NamedTuple):
    site: Site
    nth: int
    way: Way

    @property
    def env(self):
        error, lasting, short, _ = self.way
        function, kind, spans, _ = self.site
        return {
            "SWEEP_FAULT": f"{function} {kind} {self.nth} {error} {short:d} ,{lasting},",
            "SWEEP_SITE": spell(spans),
            "SWEEP_HIDDEN": hidden_spans(),
        }

    @property
    def cause(self):
        """A pattern that a true reason matches."""
        return CAUSES.get(self.site.kind, f"{os.strerror(self.way.error)}|could not be read")

    def __str__(self):
        error, lasting, short, _ = self.way
        how = ["short"] * short + [errno.errorcode.get(error, str(error))] * bool(error)
        return f"{self.site} #{self.nth} {' '.join(how)}{lasting and f', then {lasting}'}"
