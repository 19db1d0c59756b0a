"""list_schedule.py FILE STEPS: what torch.profiler.schedule does with each line's parameters."""

import sys
import warnings
from pathlib import Path

from torch.profiler import ProfilerAction, schedule

LETTERS = {
    ProfilerAction.NONE: ".",
    ProfilerAction.WARMUP: "w",
    ProfilerAction.RECORD: "k",
    ProfilerAction.RECORD_AND_SAVE: "E",
}

warnings.simplefilter("ignore")
for line in Path(sys.argv[1]).read_text().splitlines():
    pairs = (pair.split("=") for pair in line.split(","))
    try:
        action = schedule(**{name: int(value) for name, value in pairs})
    except AssertionError:
        print("refused")
    else:
        print("".join(LETTERS[action(step)] for step in range(int(sys.argv[2]))))
