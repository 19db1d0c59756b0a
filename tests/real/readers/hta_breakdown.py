"""usage: hta_breakdown.py FOLDER  Prints Holistic Trace Analysis's breakdown by rank, as JSON."""

import sys

from hta.trace_analysis import TraceAnalysis

analysis = TraceAnalysis(trace_dir=sys.argv[1])
table = analysis.get_temporal_breakdown(visualize=False)
table = table.merge(analysis.get_comm_comp_overlap(visualize=False), on="rank")
print(table.to_json(orient="records"))
