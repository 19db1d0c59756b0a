"""usage: usage.py COMMAND...  Runs it, and ends stderr with its seconds and peak kilobytes."""

from __future__ import annotations

import os
import sys
import time


def main() -> None:
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
    print(f"\n{time.perf_counter() - start} {usage.ru_maxrss}", file=sys.stderr)
    sys.exit(status != 0)


if __name__ == "__main__":
    main()
