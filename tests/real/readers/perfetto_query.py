"""usage: perfetto_query.py ENGINE_FOLDER TRACE SQL...  Prints each query's rows, as JSON."""

import json
import subprocess
import sys
from pathlib import Path

from perfetto.common.query_result_iterator import QueryResultIterator
from perfetto.trace_processor.platform import PlatformDelegate
from perfetto.trace_processor.protos import ProtoFactory
from perfetto.trace_processor.rpc import TraceProcessorRpc


class Engine:
    def __init__(self, folder):
        command = ["node", Path(__file__).with_name("perfetto_engine.js"), folder]
        self.node = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def send(self, data):
        self.node.stdin.write(data)
        self.node.stdin.flush()

    def read(self, count):
        return self.node.stdout.read(count)


class Client(TraceProcessorRpc):
    """Perfetto's client can query over this protocol, but not load."""

    def load(self, data):
        for method, fields in [("APPEND", {"append_trace_data": data}), ("FINALIZE", {})]:
            stream = self.protos.TraceProcessorRpcStream()
            stream.msg.add(request=f"TPM_{method}_TRACE_DATA", **fields)
            self.transport.send(stream.SerializeToString())
            reply = self.protos.TraceProcessorRpc.FromString(self._read_payload())
            error = reply.append_result.error or reply.finalize_data_result.error
            if error:
                sys.exit(f"Perfetto refused the trace: {error}")

    def rows(self, sql):
        result = self.execute_query(sql)
        if result.error:
            sys.exit(result.error)
        rows = QueryResultIterator(result.column_names, result.batch)
        return [[getattr(row, name) for name in result.column_names] for row in rows]


folder, trace, *queries = sys.argv[1:]
client = Client(Engine(folder), ProtoFactory(PlatformDelegate()))
client.load(Path(trace).read_bytes())
print(json.dumps([client.rows(sql) for sql in queries]))
