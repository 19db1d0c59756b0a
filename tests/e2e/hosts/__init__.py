"""Where the hosts in this folder are built, and what their steps look like in a trace."""

from harness import PROGRAMS

HOSTS = PROGRAMS / "hosts"
UNOPTIMISED = HOSTS / "O0/libstepprof.so"

# The mock drivers have no CUPTI, and an installed one must not be tried on them.
ON_MOCK = {"LD_LIBRARY_PATH": HOSTS / "mock", "PROFILE_STEP_CUPTI": HOSTS / "mock"}
ON_OLD_DRIVER = {"LD_LIBRARY_PATH": HOSTS / "old", "PROFILE_STEP_CUPTI": HOSTS / "old"}

# For the hosts that are built on steps.h.
WINDOW = {"RANGE": "4:6", "MARKER": "kernel:step"}
WINDOW_KERNELS = {4: 3, 5: 3}
