"""usage: hta_report.py FOLDER  Has Holistic Trace Analysis do what `stepprof report` does."""

import importlib
import json
import sys
import time

hta = importlib.import_module("hta.trace_analysis")

start = time.perf_counter()
analysis = hta.TraceAnalysis(trace_dir=sys.argv[1])
analysis.get_temporal_breakdown(visualize=False)
analysis.get_idle_time_breakdown([0], visualize=False)
analysis.get_gpu_kernel_breakdown(visualize=False)
seconds = time.perf_counter() - start

print(json.dumps({"seconds": seconds, "slices": len(analysis.t.get_trace(0))}))
