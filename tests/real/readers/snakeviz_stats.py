"""Prints what snakeviz would put into its page for a profile. It starts no server."""

import json
import sys
from pstats import Stats

from snakeviz.stats import json_stats, table_rows

profile = Stats(sys.argv[1])
print(json.dumps({"rows": table_rows(profile), "tree": json_stats(profile)}))
