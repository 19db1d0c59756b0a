"""How the commands read a trace: ours or PyTorch's, re-saved, damaged or no trace at all."""

import gzip
import json
import os
import pty
import random
import select
import subprocess
import time
import zlib
from collections import Counter

import pytest
from commands import STEPPROF
from exports import rows_of, stacks_of
from harness import ROOT, training, wait_for
from killed import await_stall, kill, partial_files, stalling
from traces import PID, Trace, lockstep

PUBLIC_TRACES = ROOT.parent / "shared/traces"
WINDOW = {"RANGE": "3:5", "MARKER": "sync"}


def dump(document, **options):
    return json.dumps(document, ensure_ascii=False, **options).encode()


def reversed_keys(value):
    if isinstance(value, dict):
        return {key: reversed_keys(value[key]) for key in reversed(value)}
    return [reversed_keys(item) for item in value] if isinstance(value, list) else value


def in_members(text):
    pieces = [text[at : at + 997] for at in range(0, len(text), 997)]
    return b"".join(gzip.compress(piece) for piece in [*pieces, b"\n", b""])


RESAVINGS = {
    "plain": dump,
    "pretty, CRLF": lambda d: dump(d, indent="\t").replace(b"\n", b"\r\n") + b"\r\n",
    "escaped": lambda d: json.dumps(d).encode(),
    "sorted keys": lambda d: dump(d, sort_keys=True),
    "reversed keys": lambda d: dump(reversed_keys(d)),
    "floats": lambda d: dump(json.loads(dump(d), parse_int=float)),
    "BOM": lambda d: b"\xef\xbb\xbf" + dump(d),
    "BOM, gzipped": lambda d: gzip.compress(b"\xef\xbb\xbf" + dump(d)),
    "bare array": lambda d: dump(d["traceEvents"], indent=1),
    "gzip members": lambda d: in_members(dump(d)),
    "padded gzip": lambda d: gzip.compress(dump(d)) + bytes(2000),
    "UTF-16": lambda d: dump(d).decode().encode("utf-16"),
    "UTF-16, big, unmarked": lambda d: gzip.compress(dump(d).decode().encode("utf-16-be")),
}


@pytest.fixture
def read(stepprof, tmp_path):
    """Exports the events of a Trace, or of a file's bytes."""

    def export(content, *options, status=0):
        path = tmp_path / "any name"
        path.write_bytes(content if isinstance(content, bytes) else dump(content.document()))
        return stepprof("export", path, *options, status=status)

    return export


def names(job, kind="kernel"):
    return [row["name"] for row in rows_of(job) if row["kind"] == kind]


def test_our_own_trace_gives_every_slice(run, stepprof):
    job = run(training(6, "domain-push NCCL inner download domain-pop NCCL"), **WINDOW)
    exported = stepprof("export", job.trace.path)
    assert exported.messages == []
    rows = rows_of(exported)
    slices = [e for e in job.trace.events if e["ph"] == "X" and "step" in e["args"]]
    zero = min(e["ts"] for e in job.trace.events if e["ph"] == "X")
    assert Counter((r["name"], r["start_us"], r["duration_us"]) for r in rows) == Counter(
        (e["name"], f"{e['ts'] - zero:.3f}", f"{e['dur']:.3f}") for e in slices
    )
    kernels = [row for row in rows if row["kind"] == "kernel"]
    assert Counter(row["step"] for row in kernels) == Counter(
        str(kernel["args"]["step"]) for kernel in job.trace.kernels
    )
    # The range has a row of its own in the file.
    assert "inner" in names(exported, "range")
    assert len({row["thread"] for row in rows if row["thread"]}) == 1


def test_a_resaved_trace_of_ours_reads_the_same(run, stepprof, read):
    job = run(training(6, "push é😀 launch last pop"), env={"RANK": 3}, **WINDOW)
    for table in ("events", "steps"):
        expected = stepprof("export", job.trace.path, "--table", table).stdout
        assert "\n3," in expected
        for form, resave in RESAVINGS.items():
            again = read(resave(job.trace.document), "--table", table)
            assert (again.stdout, again.stderr) == (expected, ""), form


@pytest.mark.parametrize(
    "loss",
    [{"SIM_CUPTI_UNTIMED": 3}, {"COLLECT": "-copies"}],
    ids=str,
)
def test_a_bare_array_does_not_pass_for_complete(run, read, loss):
    document = run(training(6), **WINDOW, **loss).trace.document
    assert "have no GPU record" in read(dump(document["traceEvents"])).stderr


def test_a_window_that_lost_records_says_so_wherever_its_closing_stands(run, read):
    job = run(training(6), SIM_CUPTI_UNTIMED=3, **WINDOW)
    for form in ("plain", "sorted keys", "reversed keys"):
        assert (
            f"is partial: {job.window['why']}" in read(RESAVINGS[form](job.trace.document)).stderr
        )


def test_a_window_that_only_ended_early_is_whole(run, stepprof):
    job = run(training(4), RANGE="3:9", MARKER="sync")
    assert not job.window["complete"]
    assert stepprof("export", job.trace.path).messages == []


def test_what_a_killed_job_left_is_read_as_partial(start, stepprof):
    job = kill(await_stall(start(stalling(4), RANGE="3:8", MARKER="sync")))
    (partial,) = partial_files(job.out)
    before = stepprof("export", partial)
    assert "the file is cut short after" in before.stderr
    stepprof("recover", job.out)
    after = stepprof("export", job.out)
    assert "is partial: the process ended before the window was written" in after.stderr
    assert names(before) == names(after) != []


def test_a_later_format_is_refused(run, read):
    document = run(training(6), **WINDOW).trace.document
    document["stepprof"]["format"] += 1
    assert "a later stepprof wrote it" in read(dump(document), status=1).stderr


def test_pytorchs_categories_of_2021(read):
    trace = Trace(rank=None)
    trace.slice("Operator", "ProfilerStep#5", 100, 900, tid="77")
    trace.slice("Operator", "Optimizer.step#SGD.step", 110, 500, tid="77")
    trace.slice("Operator", "aten::add_", 120, 50, tid="77")
    trace.slice("Runtime", "cudaLaunchKernel", 130, 5, tid=77, correlation=9)
    trace.slice("Kernel", "add", 1100, 7, pid=1, tid="stream 7", stream=7, correlation=9)
    trace.slice("Memcpy", "Memcpy HtoD", 1200, 7, pid=1, tid="stream 8", stream=8, bytes=64)
    trace.slice("Memset", "Memset", 1300, 7, pid=1, tid="stream 8", stream=8, bytes=4)
    trace.slice("gpu_user_annotation", "ProfilerStep#6", 1100, 300, pid=1, tid=7)
    trace.slice("cuda_sync", "Context Sync", 1100, 300, pid=1, tid=7)
    trace.slice("Trace", "PyTorch Profiler (0)", 0, 2000, pid="Traces", tid="PyTorch Profiler")
    columns = ("step", "kind", "start_us", "device", "stream", "thread", "bytes")
    assert [",".join(row[column] for column in columns) for row in rows_of(read(trace))] == [
        "5,range,10.000,,,77,",
        "5,operator,20.000,,,77,",
        "5,call,30.000,,,77,",
        "5,kernel,1000.000,1,7,,",
        ",copy,1100.000,1,8,,64",
        ",memset,1200.000,1,8,,4",
    ]


def test_unix_microseconds_keep_their_nanoseconds(read):
    times = ["1712195495519689", "1712195495519689.001", "1.712195495519689002e15"]
    times += ["17121954955196890030E-4", "1712195495519689.0039999"]
    event = '{"ph":"X","cat":"kernel","name":"k","ts":%s,"dur":1e-3}'
    rows = rows_of(read(f"[{','.join(event % time for time in times)}]".encode()))
    assert [row["start_us"] for row in rows] == [f"0.00{ns}" for ns in range(5)]
    assert {row["duration_us"] for row in rows} == {"0.001"}


def test_short_times_read_alike_however_they_are_written(read):
    lengths = ["12", "12.0", "12.00", "12.000", "12.0004", "11.9995", "1.2e1", "12E0", "120e-1"]
    event = '{"ph":"X","cat":"kernel","name":"k","ts":5,"dur":%s}'
    rows = rows_of(read(f"[{','.join(event % length for length in lengths)}]".encode()))
    assert [row["duration_us"] for row in rows] == ["12.000"] * len(lengths)


def test_times_in_quotes_read_and_merge_as_numbers(read, stepprof, tmp_path):
    trace = lockstep(0, skew_us=0.25)
    expected = read(trace).stdout
    for event in trace.events:
        event.update({key: str(event[key]) for key in ("ts", "dur") if key in event})
    assert read(trace).stdout == expected
    merged = tmp_path / "merged.json"
    stepprof("merge", trace.save(tmp_path / "quoted.json"), "-o", merged)
    kernels = [e for e in json.loads(merged.read_text())["traceEvents"] if e["name"] == "matmul"]
    assert [kernel["dur"] for kernel in kernels] == [4000, 4300, 4600, 4000]


def test_a_finding_says_that_pytorchs_line_is_only_its_functions(stepprof, tmp_path):
    trace = lockstep(0)
    trace.python("train.py", 8, "reduce_all", 0, 2_000_000)
    job = stepprof("report", "--json", trace.save(tmp_path / "stacks.json"))
    finding = json.loads(job.stdout)["windows"][0]["findings"][0]
    assert "at train.py:8" in finding["headline"]
    assert "not its line: look in reduce_all." in finding["evidence"]


def test_python_functions_become_the_stacks_of_the_calls_inside_them(read):
    trace = Trace()
    trace.launch("inside", 30, 200, 1)
    trace.launch("after", 70, 210, 2)
    trace.launch("elsewhere", 30, 220, 3, tid=PID + 1)
    trace.python("torch/nn/modules/linear.py", 114, "forward", 20, 30)
    trace.slice("python_function", "<built-in function linear>", 25, 20)
    trace.python("my (copy)/train.py", 8, "main", 0, 100)
    assert stacks_of(read(trace, "--format", "folded")) == {
        ("main (train.py:8)", "forward (linear.py:114)", "inside"): 1000,
        ("main (train.py:8)", "after"): 2000,
        ("elsewhere",): 3000,
    }
    rows = rows_of(read(trace))
    assert {row["kind"] for row in rows} == {"call", "kernel"}
    (inside,) = [row for row in rows if row["name"] == "inside"]
    assert (inside["file"], inside["line"]) == ("my (copy)/train.py", "8")


def test_an_operators_call_stack_becomes_that_of_its_calls(read):
    trace = Trace()
    operator = trace.operator("aten::mm", 10, 50)
    operator["args"]["Call stack"] = "model.py(31): forward;<built-in>;train.py(88): <module>;"
    trace.launch("mm", 20, 100, 1)
    assert list(stacks_of(read(trace, "--format", "folded"))) == [
        ("<module> (train.py:88)", "forward (model.py:31)", "mm")
    ]


def framed(frames, stack):
    trace = Trace()
    for number, caller in frames:
        args = {"id": number, "caller": caller, "function": f"f{number}", "file": "", "line": 0}
        trace.events.append({"ph": "M", "name": "python_frame", "pid": PID, "args": args})
    trace.launch("k", 0, 10, 1)
    next(e for e in trace.events if e.get("cat") == "cuda_runtime")["args"]["stack"] = stack
    return trace


def test_frames_that_are_cyclic_undefined_or_endless_give_a_finite_stack(read):
    def stack(frames, innermost):
        (only,) = stacks_of(read(framed(frames, innermost), "--format", "folded"))
        return only

    assert stack([(5, 9), (9, 5)], 9) == ("f5", "f9", "k")
    assert stack([(5, 5)], 5) == ("f5", "k")
    assert stack([(5, 0)], 6) == ("k",)
    assert len(stack([(n, n - 1) for n in range(1, 20_000)], 19_999)) == 1025


@pytest.mark.parametrize(
    ("ts", "dur"),
    [(-5, 1), (5, -1), (1e300, 1), (5, 1e15), (4e15, 1), (None, 1), ("soon", 1), (5, [])]
    + [(text, 1) for text in ("", ".", "1.2.3", "-5")],
)
def test_an_absurd_time_is_left_out_and_counted(read, ts, dur):
    trace = lockstep(0)
    trace.slice("kernel", "absurd", ts, dur)
    job = read(trace)
    assert "is partial: 1 event has no believable time" in job.stderr
    assert names(job) == names(read(lockstep(0)))


def test_bad_utf8_and_nuls_in_a_name_spoil_nothing(read):
    trace = Trace()
    trace.launch("a\0bXc", 0, 10, 1)
    job = read(dump(trace.document()).replace(b"bXc", b"b\xff\xc3c"))
    assert (names(job), job.stderr) == (["a?b??c"], "")


def test_the_slips_of_real_writers_are_mended(read, stepprof, tmp_path):
    trace = Trace()
    trace.launch('nan, ] \\" inf', 0, 10, 1)["args"]["odd"] = "ODD"
    trace.launch("aTABb", 1, 11, 1e-3)
    text = dump(trace.document()).replace(b'"ODD"', b"[inf,-nan, NaN,-Infinity , true, -1E-3,\n]")
    job = read(text.replace(b"TAB", b"\t")[:-2] + b",]}")
    assert (names(job), job.stderr) == (['nan, ] \\" inf', "a?b"], "")
    merged = json.loads(stepprof("merge", tmp_path / "any name", "-o", "-").stdout)
    (odd,) = [e["args"]["odd"] for e in merged["traceEvents"] if "odd" in e.get("args", {})]
    assert odd == [None, None, None, None, True, -0.001]


def test_a_name_that_gzip_turns_into_zeros_is_no_damage(read):
    trace = Trace()
    trace.launch("k", 0, 10, 1)["args"]["note"] = "x" * 1_500_000
    packed = gzip.compress(dump(trace.document()))
    assert bytes(512) in packed
    job = read(packed)
    assert (names(job), job.stderr) == (["k"], "")


WHOLE = dump(lockstep(0, steps=40).document())
MIDDLE = WHOLE.index(b'{"ph"', len(WHOLE) // 2)
PACKED = gzip.compress(WHOLE)


def spliced(text):
    return WHOLE[:MIDDLE] + text + WHOLE[MIDDLE:]


DAMAGED = {
    "cut": (lambda: WHOLE[: MIDDLE + 9], "the file is cut short after"),
    "cut gzip": (lambda: PACKED[: len(PACKED) // 2], "the file is cut short after"),
    "zeros": (lambda: PACKED[: len(PACKED) // 2] + bytes(4096), "its gzip data is damaged"),
    "checksum": (lambda: PACKED[:-8] + b"\1" * 8, "checksum is wrong"),
    "NULs": (lambda: spliced(bytes(4096)), "not valid JSON"),
    "number": (lambda: spliced(b"7,"), "an event is not a JSON object"),
    "deep": (lambda: spliced(b'{"args":' + b"[" * 100_000), "nested more than 32 deep"),
    "long token": (lambda: spliced(b'{"name":"' + b"x" * (3 << 20) + b'"},'), "over 2 MiB"),
    "long event": (lambda: spliced(b'{"a":[' + b'"%b",' % (b"x" * 999) * 9000), "absurdly long"),
    "two traces": (lambda: PACKED * 2, "more text follows the end"),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_trace_gives_a_stated_partial_result(read, damage):
    content, cause = DAMAGED[damage]
    job = read(content())
    (message,) = job.messages
    assert "any name is partial: " in message
    assert cause in message
    found = names(job)
    assert len(found) > 20
    assert found == names(read(WHOLE))[: len(found)]


def bomb(start, filling):
    """It unpacks to 16 GB."""
    packer = zlib.compressobj(9, wbits=31)
    first = packer.compress(start) + packer.flush(zlib.Z_FULL_FLUSH)
    block = packer.compress(filling * ((4 << 20) // len(filling))) + packer.flush(zlib.Z_FULL_FLUSH)
    return first + block * 4096


def test_a_gzip_bomb_is_not_followed_to_its_end(read):
    job = read(bomb(WHOLE[:MIDDLE], b'{"name":"%b"},' % (b"x" * 500)))
    assert "it expands over 150 times" in job.stderr
    assert names(job)


FOREIGN = {
    "empty": (lambda: b"", "it is empty"),
    "text": (lambda: b"step,loss\n1,0.5\n", "it is not valid JSON"),
    "noise": (lambda: random.Random(1).randbytes(9999), "it is not valid JSON"),
    "other JSON": (lambda: b'{"model": {"layers": 12}}', "it has no traceEvents array"),
    "no events": (lambda: b'{"traceEvents": []}', "it has no events"),
    "numbers": (lambda: b"[1, 2, 3]", "an event is not a JSON object"),
    "Chrome's": (lambda: b'[{"ph":"X","cat":"v8","ts":1,"dur":1}]', "none of the events that"),
    "header only": (lambda: PACKED[:30], "it is cut short before its first event"),
    "bad gzip": (lambda: b"\x1f\x8b" + b"\xff" * 99, "its gzip data is damaged"),
    "deep": (lambda: b'{"a":' * 100_000, "it is nested more than 32 deep"),
    "blanks": (lambda: bomb(b"", b" "), "over 2 MiB long"),
    "one token": (lambda: bomb(b'{"a":"', b"x"), "over 2 MiB long"),
    "zip": (lambda: b"PK\3\4" + bytes(99), "it is a zip archive"),
    "ledger": (lambda: b'{"type":"process","format":1}\n', "it is a ledger"),
}


@pytest.mark.parametrize("kind", FOREIGN)
def test_what_is_no_trace_gets_one_line_with_its_name_and_the_cause(read, kind):
    content, cause = FOREIGN[kind]
    job = read(content(), status=1)
    (message,) = job.messages
    assert message.startswith("cannot read /")
    assert "any name: " in message
    assert cause in message
    assert job.stdout == ""


def test_a_pipe_is_read_but_not_waited_on_for_ever(stepprof, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    assert "nothing is written to it" in stepprof("export", tmp_path / "fifo", status=1).stderr
    piped = subprocess.run([STEPPROF, "export", "/dev/stdin"], input=PACKED, capture_output=True)
    assert (piped.returncode, piped.stderr, piped.stdout.count(b",kernel,")) == (0, b"", 80)


def test_long_work_shows_progress_on_a_terminal(tmp_path):
    """The first trace is a pipe, which stays open until the meter is due."""
    os.mkfifo(tmp_path / "a.json")
    second = lockstep(1).save(tmp_path / "b.json")
    terminal, other_end = pty.openpty()
    writer = os.open(tmp_path / "a.json", os.O_RDWR)
    command = [STEPPROF, "export", tmp_path / "a.json", second, "-o", tmp_path / "out.csv"]
    with subprocess.Popen(command, stderr=other_end) as process:
        try:
            os.write(writer, PACKED)
            wait_for(lambda: not select.select([writer], [], [], 0)[0])
            time.sleep(0.6)
        finally:
            os.close(writer)
    os.close(other_end)
    assert process.returncode == 0
    assert b"50% of 2 traces" in os.read(terminal, 4096)
    os.close(terminal)


@pytest.mark.skipif(not PUBLIC_TRACES.exists(), reason="the public PyTorch traces are not here")
@pytest.mark.parametrize("name", ["resnet50_v100_w0", "hta_ddp_cnn", "dlrm/rank5"])
def test_a_public_pytorch_trace_gives_its_kernels(stepprof, name):
    path = PUBLIC_TRACES / f"{name}.pt.trace.json.gz"
    expected = Counter()
    for event in json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]:
        if event.get("cat", "").lower() == "kernel":
            expected[event["name"]] += round(event["dur"] * 1000)
    job = stepprof("export", path, "--table", "kernels")
    assert job.messages == []
    assert {r["name"]: int(r["total_us"].replace(".", "")) for r in rows_of(job)} == expected


def test_a_rank_in_quotes_is_still_the_rank(read):
    event = '{"ph":"X","cat":"kernel","name":"k","ts":1,"dur":1}'
    text = f'{{"distributedInfo":{{"rank":"3"}},"traceEvents":[{event}]}}'
    assert [row["rank"] for row in rows_of(read(text.encode()))] == ["3"]
