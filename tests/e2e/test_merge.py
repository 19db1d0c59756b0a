"""stepprof merge: one timeline of several ranks, on one clock."""

import gzip
import json
import os
from collections import Counter, defaultdict

import pytest
from commands import STEPPROF
from harness import strict_json, training
from traces import ALL_REDUCE, BASE_NS, PID, lockstep


class Merged:
    def __init__(self, job):
        self.stderr = job.stderr
        self.document = strict_json(gzip.decompress((job.folder / "merged.json.gz").read_bytes()))
        self.events = self.document["traceEvents"]
        self.processes = {
            e["pid"]: e["args"]["name"] for e in self.events if e["name"] == "process_name"
        }
        members = self.document["stepprofMerge"]["members"]
        self.offsets = [(member["aligned_by"], member["offset_ns"]) for member in members]

    def of(self, title):
        return [e for e in self.events if self.processes.get(e["pid"], "").startswith(f"{title}:")]

    def unix_ns(self, event):
        return self.document["baseTimeNanoseconds"] + round(event["ts"] * 1000)

    def collective_ends(self, rank):
        events = self.of(f"rank {rank}")
        return [self.unix_ns(e) + e["dur"] * 1000 for e in events if e["name"] == ALL_REDUCE]


@pytest.fixture
def merge(stepprof, tmp_path):
    def merge_traces(traces, *options):
        for index, trace in enumerate(traces):
            trace.save(tmp_path / f"traces/w{index}.json")
        return Merged(stepprof("merge", tmp_path / "traces", *options))

    return merge_traces


def test_chosen_ranks_of_a_run_keep_every_slice_at_its_unix_time(run, stepprof, tmp_path):
    options = {"RANGE": "3:5", "MARKER": "sync", "OUTPUT": tmp_path / "out", "RUN": "job"}
    for rank in range(4):
        run(training(6), env={"RANK": rank, "WORLD_SIZE": 4}, **options)
    merged = Merged(stepprof("merge", "--ranks", "0,2-3", OUTPUT=tmp_path / "out"))
    assert sorted(merged.processes.values()) == [
        f"rank {rank}: {name}" for rank in (0, 2, 3) for name in ("GPU 0", "script")
    ]
    assert "share a host with rank 0: 2 of the other 2" in merged.stderr

    def slices(events, base_ns):
        return [
            {**e, "ts": base_ns + round(e["ts"] * 1000), "pid": 0, "bind_id": "bind_id" in e}
            for e in events
            if e["ph"] == "X"
        ]

    for rank in (0, 2, 3):
        (path,) = (tmp_path / "out").rglob(f"rank{rank}.*.json.gz")
        own = strict_json(gzip.decompress(path.read_bytes()))
        assert slices(merged.of(f"rank {rank}"), merged.document["baseTimeNanoseconds"]) == slices(
            own["traceEvents"], own["baseTimeNanoseconds"]
        )
    flows = defaultdict(list)
    for event in merged.events:
        if "bind_id" in event:
            flows[event["bind_id"]].append(merged.processes[event["pid"]].split(":")[0])
    assert all(len(ends) == 2 and ends[0] == ends[1] for ends in flows.values())
    assert len(flows) > 90


def test_traces_with_different_bases_meet_on_unix_time(merge):
    later_base = lockstep(1, skew_us=-400_000, base_ns=BASE_NS + 400_000_000)
    merged = merge([lockstep(0), later_base], "--align", "clock")
    assert merged.collective_ends(0) == merged.collective_ends(1)
    assert merged.collective_ends(0)[0] == BASE_NS + 1_009_020_000


@pytest.mark.parametrize("skew_us", [150, -2_500, 7_200_000_000])
def test_a_skewed_clock_is_corrected_by_the_ends_of_collectives(merge, skew_us):
    traces = [lockstep(0, 3), lockstep(1, 3, skew_us=skew_us), lockstep(2, 3)]
    merged = merge(traces)
    assert merged.offsets == [("clock", 0), ("collectives", -skew_us * 1000), ("collectives", 0)]
    assert merged.collective_ends(1) == merged.collective_ends(0) != []
    assert f"{'earlier' if skew_us > 0 else 'later'}, by the ends of 4 collectives" in merged.stderr

    left = merge(traces, "--align", "clock")
    assert left.collective_ends(1)[0] - left.collective_ends(0)[0] == skew_us * 1000
    assert "by their hosts' clocks alone: 2 of the other 2" in left.stderr


def test_collectives_are_matched_within_their_step(merge):
    late_start = lockstep(1, steps=5, skew_us=900)
    late_start.events = [e for e in late_start.events if e.get("ts", 9e9) > 1_010_000]
    assert merge([lockstep(0), late_start]).offsets[1] == ("collectives", -900_000)


def test_a_host_has_one_clock(merge):
    alone = lockstep(2, 4, skew_us=5000, host_name="b")
    alone.events = [event for event in alone.events if event["name"] != ALL_REDUCE]
    traces = [
        lockstep(0, 4, host_name="a"),
        lockstep(1, 4, skew_us=700, host_name="a"),
        alone,
        lockstep(3, 4, skew_us=5000, host_name="b"),
    ]
    assert merge(traces).offsets[1:] == [
        ("clock", 0),
        ("host", -5_000_000),
        ("collectives", -5_000_000),
    ]
    assert merge(traces, "--align=collectives").offsets[1] == ("collectives", -700_000)


def scattered():
    trace = lockstep(1, skew_us=3000)
    for index, event in enumerate(e for e in trace.events if e["name"] == ALL_REDUCE):
        event["dur"] -= 900 * index
    return trace


@pytest.mark.parametrize("other", [scattered(), lockstep(1, steps=2, skew_us=3000)])
def test_collectives_that_are_few_or_disagree_move_nothing(merge, other):
    merged = merge([lockstep(0), other])
    assert merged.offsets[1] == ("clock", 0)
    assert "too few collectives agree" in merged.stderr


def test_a_trace_that_lost_its_base_is_said_to_be_placed_by_its_start(stepprof, tmp_path):
    first = lockstep(0, steps=2).save(tmp_path / "a.json")
    (tmp_path / "b.json").write_text(json.dumps(lockstep(1, steps=2, skew_us=77).events, indent=2))
    merged = Merged(stepprof("merge", first, tmp_path / "b.json"))
    assert "b.json shares no clock" in merged.stderr
    starts = [e["ts"] for e in merged.events if e["name"] == "ProfilerStep#1"]
    assert starts == [starts[0]] * 2


def test_ids_of_processes_flows_and_frames_stay_apart(merge):
    traces = [lockstep(rank, steps=1) for rank in range(2)]
    for rank, trace in enumerate(traces):
        for number in (1, 2):
            args = {"id": number, "caller": number - 1, "function": f"f{rank}{number}"}
            trace.events.append({"ph": "M", "name": "python_frame", "pid": PID, "args": args})
        trace.call("cudaFree", 1_000_100, 1)["args"]["stack"] = 2
        trace.slice("Trace", 'x "pid": \\', 1_000_000, 1, pid='"Spans" \\', tid="é é")
    merged = merge(traces)
    flows = Counter((e["ph"], e["id"]) for e in merged.events if "id" in e)
    assert len(flows) == sum(flows.values()) == 8
    frames = {e["args"]["id"]: e["args"] for e in merged.events if e["name"] == "python_frame"}
    for rank in range(2):
        events = {event["name"]: event for event in merged.of(f"rank {rank}")}
        inner = frames[events["cudaFree"]["args"]["stack"]]
        outer = frames[inner["caller"]]
        assert (inner["function"], outer["function"], outer["caller"]) == (
            f"f{rank}2",
            f"f{rank}1",
            0,
        )
        odd = events['x "pid": \\']
        assert (merged.processes[odd["pid"]], odd["tid"]) == (f'rank {rank}: "Spans" \\', "é é")


def test_damage_is_marked_and_never_reaches_the_timeline(stepprof, tmp_path):
    odd = lockstep(0)
    odd.slice("kernel", "absurd", -1, 5)
    odd.launch("badXname", 1_000_000, 1_000_001, 1)
    first = odd.save(tmp_path / "a.json")
    first.write_bytes(first.read_bytes().replace(b"badX", b"bad\xff"))
    cut = lockstep(1).save(tmp_path / "b.json")
    os.truncate(cut, cut.stat().st_size // 2)
    (tmp_path / "c.json").write_text("{}")
    merged = Merged(stepprof("merge", first, cut, tmp_path / "c.json", status=1))
    assert "c.json: it has no traceEvents" in merged.stderr
    assert {"bad?name", "absurd"} & {event["name"] for event in merged.events} == {"bad?name"}
    assert merged.of("rank 1 (partial)")


def test_pytorchs_gpus_are_named_by_their_labels(merge):
    trace = lockstep(0)
    trace.events[1]["args"]["name"] = "python"
    trace.events.append(
        {"ph": "M", "name": "process_labels", "pid": 0, "args": {"labels": "GPU 0"}}
    )
    assert sorted(merge([trace]).processes.values()) == ["rank 0: GPU 0", "rank 0: python"]


def test_traces_of_one_rank_are_told_apart_by_their_files(merge):
    merged = merge([lockstep(0), lockstep(0)])
    assert len(merged.of("rank 0 (w0.json)")) == len(merged.of("rank 0 (w1.json)")) > 0


def test_the_default_name_is_a_free_one_and_a_timeline_is_no_input(run, stepprof, tmp_path):
    path = lockstep(0).save(tmp_path / "a.json")
    job = run(["sh", "-c", '"$@" && "$@"', "sh", STEPPROF, "merge", path], preload=None)
    assert job.messages[-1] == "merged 1 trace into merged.1.json.gz"
    plain = json.loads(stepprof("merge", path, "-o", "-").stdout)
    assert plain == Merged(job).document
    (tmp_path / "bare").write_text(json.dumps(plain["traceEvents"]))
    for timeline in (job.folder / "merged.json.gz", tmp_path / "bare"):
        assert "it is a merged timeline" in stepprof("export", timeline, status=1).stderr


def test_a_pipe_is_refused(stepprof, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    assert "reads each trace twice" in stepprof("merge", tmp_path / "fifo", status=1).stderr
