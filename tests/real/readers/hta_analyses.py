"""usage: hta_analyses.py FOLDER  Prints what Holistic Trace Analysis finds in a window, as JSON."""

import json
import sys

from hta.trace_analysis import TraceAnalysis

analysis = TraceAnalysis(trace_dir=sys.argv[1])
ranks = sorted(analysis.t.traces)
launches = analysis.get_cuda_kernel_launch_stats(ranks, visualize=False)
tables = {
    "temporal": analysis.get_temporal_breakdown(visualize=False),
    "kernels": analysis.get_gpu_kernel_breakdown(visualize=False, num_kernels=100)[1],
    "idle": analysis.get_idle_time_breakdown(ranks, visualize=False)[0],
    "launches": launches[ranks[0]],
    "overlap": analysis.get_comm_comp_overlap(visualize=False),
}
found = {name: json.loads(table.to_json(orient="records")) for name, table in tables.items()}
print(json.dumps({**found, "steps": [int(step) for step in analysis.get_profiler_steps()]}))
