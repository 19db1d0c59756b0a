"""`stepprof report`: what it finds, reads and prints. test_stragglers.py compares ranks."""

import copy
import json
import os
import re
import shutil

import pytest
from commands import STEPPROF
from harness import ROOT, script, wait_for
from harness import Trace as WrittenTrace
from reports import (
    MS_NS,
    lockstep,
    loop,
    only_window,
    parsed,
    prose,
    rewrite_ledger,
    save_all,
    write_ledger,
)
from traces import Trace

STEP = "launch begin upload launch gemm_2000us launch ncclDevKernel_AllReduce_1000us sync"
# Long enough to be the first finding on a busy machine too.
PAUSING = f"{STEP} in 3 {{ sleep 400 }} in 4 {{ sleep 400 }}"


@pytest.fixture
def profile(run, tmp_path):
    """Runs a job, and returns its run's folder."""

    def profile_job(name="job", steps=8, step=STEP, **settings):
        settings = {"MARKER": "kernel:begin", "RANGE": "3:5", **settings}
        run(script(f"repeat {steps} {{ {step} }}"), OUTPUT=tmp_path / "out", RUN=name, **settings)
        return tmp_path / "out" / name

    return profile_job


def ledger_of(folder):
    (path,) = folder.glob("*.jsonl")
    return path


def trace_of(folder):
    (path,) = folder.rglob("*.pt.trace.json.gz")
    return path


def detailed(job):
    return [window["name"] for window in parsed(job)["windows"] if window["detailed"]]


def test_a_run_is_reported_with_its_findings_first(profile, stepprof):
    job = stepprof("report", profile(step=PAUSING))
    headings = [line for line in job.stdout.splitlines() if line and line[0] != " "]
    assert [line.split()[0] for line in headings[1:6]] == [
        "==",
        "Findings",
        "Where",
        "Top",
        "Copies,",
    ]
    assert "loop steps 3 to 4" in headings[1]
    assert re.search(r"1\. \d+% of each step: GPU idle .* Measured: .* Remedy: ", prose(job))
    assert re.search(r"2\.00 ms +1  gemm_2000us", job.stdout)
    assert "ypical of the run" in prose(job) and "rofiling " in prose(job)
    assert "8 steps: median" in job.stdout
    assert job.stderr == ""


def test_each_kind_of_operand_leads_to_the_same_window(profile, stepprof):
    os.utime(profile("older", RANGE="5:7"), (1, 1))
    folder = profile()
    (folder.parent / "unrelated").mkdir()
    (folder.parent / "unrelated/config.json").write_text("{}")
    (folder.parent / "report.json").write_text("{}")
    assert f"Name that: {folder.parent}" in stepprof("report", folder.parents[1], status=2).stderr
    trace = trace_of(folder)
    spans = [(e["ts"], e["dur"]) for e in WrittenTrace(trace).slices("kernel", "gpu_memcpy")]
    busy = pytest.approx(sum(dur for _, dur in spans) * 1000, abs=len(spans))
    for operands in (
        [],
        ["job"],
        [folder],
        [f"{folder}/"],
        [folder.parent],
        [trace.parent],
        [ledger_of(folder)],
        [trace],
        [folder, folder],
    ):
        report = parsed(stepprof("report", "--json", *operands, OUTPUT=folder.parent))
        assert [window["name"] for window in report["windows"]] == ["loop-3-4"], operands
        assert report["gpu_busy_ns"] == busy
        assert report["processes"] == (operands != [trace])


def test_gpu_busy_time_is_the_union_of_all_the_work(stepprof, tmp_path):
    trace = Trace()
    trace.step(1, 100, 1000)
    trace.launch("before the step", 0, 10, 20)
    trace.launch("a", 100, 200, 300)
    trace.launch("b", 110, 400, 200, stream=8)
    trace.copy("Memcpy HtoD (Pinned -> Device)", 120, 550, 100, stream=9)
    trace.slice("gpu_memset", "Memset (Device)", 700, 0.5, pid=0, tid=7, device=0, stream=7)
    path = trace.save(tmp_path / "one.json")
    assert parsed(stepprof("report", "--json", path))["gpu_busy_ns"] == 470_500
    other = trace.save(tmp_path / "two.json")
    both = parsed(stepprof("report", "--json", path, other))
    assert both["gpu_busy_ns"] is None
    assert [window["analysis"]["gpu_busy_ns"] for window in both["windows"]] == [470_500] * 2


def test_a_trace_can_come_through_a_pipe(run, tmp_path):
    path = loop([("gemm", 5)]).save(tmp_path / "trace.json.gz")
    command = ["sh", "-c", 'cat "$1" | "$0" report --json /dev/stdin', STEPPROF, path]
    assert only_window(run(command, preload=None))["analysis"]["step_count"] == 4


def test_the_last_window_is_shown_and_the_others_can_be_chosen(profile, stepprof):
    folder = profile(steps=13, RANGE="2:4,6:8,10:12")
    assert detailed(stepprof("report", "--json", folder)) == ["loop-10-11"]
    text = stepprof("report", folder).stdout
    assert re.findall(r" (loop-\d+-\d+)$", text, re.M) == ["loop-2-3", "loop-6-7", "loop-10-11"]
    for choice in ("loop-6-7", "7", "*-6-*"):
        assert detailed(stepprof("report", "--json", folder, "--window", choice)) == ["loop-6-7"]
    assert detailed(stepprof("report", "--json", folder / "loop-2-3")) == ["loop-2-3"]
    assert len(detailed(stepprof("report", "--json", folder, "--window", "all"))) == 3
    refused = stepprof("report", folder, "--window", "9", status=2)
    assert "no window '9'. It has loop-2-3, loop-6-7, loop-10-11" in refused.stderr


def test_a_complete_window_is_shown_before_a_later_one_that_is_not(profile, stepprof):
    folder = profile(steps=7, RANGE="2:4,6:20")
    assert detailed(stepprof("report", "--json", folder)) == ["loop-2-3"]
    assert re.search(r"incomplete +loop-6-7", stepprof("report", folder).stdout)
    assert "Incomplete: " in stepprof("report", folder, "--window", "6").stdout


def as_other_process(folder, template, rank, change=lambda line: None):
    """Writes a copy of a ledger for another rank, with no trace."""
    lines = copy.deepcopy(template)
    for line in lines:
        if line["type"] == "process":
            line.update(rank=rank, pid=rank, host=f"node{rank // 8}")
        if line["type"] == "window":
            line["trace"] = f"loop-3-4/rank{rank}.node.{rank}.pt.trace.json.gz"
        change(line)
    write_ledger(folder / f"rank{rank}.node.{rank}.jsonl", *lines)


def lines_of(folder):
    return [json.loads(line) for line in ledger_of(folder).read_text().splitlines()]


def test_a_large_run_is_reported_from_its_ledgers_alone(profile, stepprof, tmp_path):
    step = "launch begin launch ncclDevKernel_AllReduce_300000us sync"
    template = lines_of(profile(steps=4, step=step, env={"RANK": 0, "WORLD_SIZE": 1024}))

    def arrive_late(line):
        analysis = line.get("analysis")
        for step in [*analysis["steps"], analysis["total"]] if analysis else []:
            step["collective_ns"] = MS_NS
            step["parts_ns"]["compute"] += step["parts_ns"]["comm_exposed"] - MS_NS
            step["parts_ns"]["comm_exposed"] = MS_NS

    folder = tmp_path / "large"
    (folder / "loop-3-4").mkdir(parents=True)
    for rank in range(1024):
        as_other_process(folder, template, rank, *[arrive_late] * (rank // 8 == 100))
        (folder / f"loop-3-4/rank{rank}.node.{rank}.pt.trace.json.gz").write_text("never opened")
    window = only_window(stepprof("report", "--json", folder))
    assert window["straggler"]["ranks"] == list(range(800, 808))
    assert "ranks 800-807, all that run on node100," in window["straggler"]["headline"]
    assert window["analysis"]["kernels"][0]["name"] == "ncclDevKernel_AllReduce_300000us"
    assert len(stepprof("report", folder).stdout.splitlines()) < 70

    asked = stepprof("report", folder, "--ranks", "0-2", "--traces", status=1)
    assert len(asked.messages) == 3 and "on 3 ranks" in prose(asked)


def test_roles_and_phases_each_get_their_window(profile, stepprof, tmp_path):
    template = lines_of(profile())
    folder = tmp_path / "ray"
    for rank, (role, phase) in enumerate(
        [("Actor", "train"), ("Actor", "eval"), ("Critic", "train")]
    ):

        def rename(line, role=role, phase=phase):
            if line["type"] == "process":
                line.update(role=role, rank=0)
            if "phase" in line:
                line["phase"] = phase
            if "trace" in line:
                line["trace"] = f"{role}/{phase}-3-4/gone.pt.trace.json.gz"

        as_other_process(folder, template, rank, rename)
    job = stepprof("report", "--json", folder)
    assert detailed(job) == ["Actor/train-3-4", "Actor/eval-3-4", "Critic/train-3-4"]
    assert all(window["duplicate_ranks"] == [] for window in parsed(job)["windows"])
    series = [(each["role"], each["phase"]) for each in parsed(job)["step_times"]]
    assert series == [("Actor", "train"), ("Actor", "eval"), ("Critic", "train")]
    assert len(detailed(stepprof("report", "--json", folder, "--window", "Critic"))) == 1
    assert len(detailed(stepprof("report", "--json", folder, "--window", "train"))) == 2


def test_the_folders_of_two_nodes_make_one_job(profile, stepprof):
    folders = [profile(f"node{r}", env={"RANK": r, "WORLD_SIZE": 2}) for r in range(2)]
    assert only_window(stepprof("report", "--json", folders[0]))["missing_ranks"] == [1]
    window = only_window(stepprof("report", "--json", *folders))
    assert window["missing_ranks"] == [] and window["straggler"]["verdict"] == "none"


def test_a_window_that_ranks_cut_at_different_steps_is_one(profile, stepprof):
    for rank, steps in enumerate((5, 8, 6)):
        folder = profile(steps=steps, RANGE="3:8", env={"RANK": rank, "WORLD_SIZE": 3})
    assert len(list(folder.glob("loop-3-*"))) == 3
    window = only_window(stepprof("report", "--json", folder))
    assert (window["name"], window["missing_ranks"]) == ("loop-3-7", [])
    assert [rank["complete"] for rank in window["ranks"]] == [False, True, False]
    assert window["notes"][0].startswith("Incomplete on ranks 0, 2: ")
    assert window["straggler"]["verdict"] == "none"


def test_ledgers_without_an_analysis_are_reported_from_their_traces(profile, stepprof):
    for rank in range(2):
        folder = profile(step=PAUSING, env={"RANK": rank, "WORLD_SIZE": 2})
    fresh = only_window(stepprof("report", "--json", folder))
    for path in folder.glob("*.jsonl"):
        rewrite_ledger(path, lambda line: line.pop("analysis", None))
    old = only_window(stepprof("report", "--json", folder))
    assert "syncs" in old["analysis"] and "syncs" not in fresh["analysis"]
    assert old["findings"][0]["kind"] == fresh["findings"][0]["kind"]
    for key in ("rank", "step_ns", "gpu_busy_ns", "collective_ns"):
        assert [rank[key] for rank in old["ranks"]] == [rank[key] for rank in fresh["ranks"]]


def test_a_run_without_ledgers_is_reported_from_its_traces(profile, stepprof):
    folder = profile(steps=9, RANGE="2:4,6:8")
    ledger_of(folder).unlink()
    windows = parsed(stepprof("report", "--json", folder))["windows"]
    assert [(w["name"], w["complete"]) for w in windows] == [("loop-2-3", None), ("loop-6-7", True)]


def test_a_damaged_trace_is_named_and_its_ledger_stands_in(profile, stepprof):
    folder = profile(step=PAUSING)
    trace_of(folder).write_text("nonsense")
    job = stepprof("report", "--json", folder, status=1)
    assert trace_of(folder).name in job.stderr and len(parsed(job)["problems"]) == 1
    assert only_window(job)["findings"]


def test_one_bad_file_among_many_is_named_and_the_rest_are_reported(stepprof, tmp_path):
    folder = save_all(lockstep(4), tmp_path / "traces")
    (folder / "worker2.pt.trace.json").write_text("[" * 100_000)
    os.mkfifo(folder / "fifo.pt.trace.json")
    (folder / "config.json").write_text("{}")
    job = stepprof("report", folder, status=1)
    assert len(job.messages) == 2 and "worker2" in job.stderr and "fifo" in job.stderr
    assert "on 3 ranks" in prose(job) and "Missing: rank 2 of 4" in job.stdout


def test_a_ledger_cannot_lead_out_of_its_run(profile, stepprof, tmp_path):
    folder = profile()
    outside = shutil.move(trace_of(folder), tmp_path / "outside.pt.trace.json.gz")
    (folder / "link").symlink_to(tmp_path)
    for path in ("../../outside.pt.trace.json.gz", "link/outside.pt.trace.json.gz", str(outside)):
        rewrite_ledger(ledger_of(folder), lambda line, p=path: line.update(trace=p, analysis=None))
        job = stepprof("report", "--json", folder, status=1)
        assert only_window(job)["analysis"] is None


def test_loose_traces_are_sorted_into_windows_by_their_steps(stepprof, tmp_path):
    for first in (10, 30):
        for rank, trace in enumerate(lockstep(2, first=first)):
            trace.save(tmp_path / f"log/host_{rank}.{first}.pt.trace.json")
    windows = parsed(stepprof("report", "--json", tmp_path / "log"))["windows"]
    assert [(w["first_step"], w["processes"]) for w in windows] == [(10, 2), (30, 2)]
    chosen = stepprof("report", "--json", tmp_path / "log", "--window", "31")
    assert only_window(chosen)["first_step"] == 30


def test_a_run_with_no_window_says_why(profile, stepprof):
    text = prose(stepprof("report", profile(steps=4, RANGE="50:60")))
    assert "This run has no window" in text and "50:60" in text and "4 steps: median" in text


def test_a_killed_jobs_partial_file_points_to_recover(start, stepprof, tmp_path):
    folder = tmp_path / "out/job"
    command = script("repeat 3 { launch begin launch gemm sync } await never")
    job = start(command, MARKER="kernel:begin", RANGE="2:9", OUTPUT=folder.parent, RUN="job")
    wait_for(lambda: any(path.stat().st_size > 0 for path in folder.glob("*.partial")))
    wait_for(lambda: job.ledger("step"))
    job.stop()
    text = prose(stepprof("report", folder))
    assert f"stepprof recover {folder}" in text and "killed, or still runs" in text


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"TOOL": "nsys"}, "recorded by nsys"),
        ({"TOOL": "host"}, "No claim is made: only host calls"),
        ({"SIM_CUPTI_DROP": 3}, "No claim is made"),
    ],
)
def test_no_finding_is_claimed_without_all_gpu_records(profile, stepprof, settings, said):
    folder = profile(**settings)
    assert said in prose(stepprof("report", folder))
    assert only_window(stepprof("report", "--json", folder))["findings"] == []


def test_an_analysis_that_only_the_rotated_part_has_is_used(profile, stepprof):
    folder = profile()
    trace_of(folder).unlink()
    path = ledger_of(folder)
    shutil.copy(path, f"{path}.1")
    repeated = [line for line in lines_of(folder) if line["type"] in ("process", "window")]
    write_ledger(path, *({**line, "analysis": None} for line in repeated))
    assert only_window(stepprof("report", "--json", folder))["analysis"]["step_count"] == 2


@pytest.mark.parametrize(
    ("step", "said"),
    [
        (
            "launch begin launch gemm in 5 { repeat 8 { launch checkpoint } } sync",
            "10 launches a step",
        ),
        ("launch begin launch gemm_400000us in 6 { sync }", "the host ran ahead of the GPU"),
    ],
)
def test_no_cost_is_claimed_from_step_times_that_mislead(profile, stepprof, step, said):
    window = only_window(stepprof("report", "--json", profile(steps=6, step=step, RANGE="5:6")))
    assert said in window["typical"] and window["cost"] is None


def test_nothing_to_report_and_bad_options_have_their_statuses(stepprof, tmp_path):
    trace = loop([("gemm", 5)]).save(tmp_path / "trace.json")
    (tmp_path / "empty").mkdir()
    for arguments, status, said in (
        ([], 1, "there is no folder stepprof-out"),
        ([tmp_path / "empty"], 1, "holds no run, ledger or trace"),
        ([trace, "--ranks", "5"], 1, "no ledger or trace for --ranks=5"),
        (["absent"], 2, "there is no absent"),
        ([trace, "--ranks", "3:5"], 2, "includes its end"),
        ([trace, "-o", trace, "--force"], 2, trace.name),
    ):
        job = stepprof("report", *arguments, status=status)
        assert said in job.stderr and job.stdout == ""


def test_names_stay_harmless_text_within_80_columns(stepprof, tmp_path):
    name = 'evil\x1b[2J\r\n\x07\x9b"\\ %s%n BAD ' + "x" * 5000
    trace = loop([(name, 5)], pause=lambda step: 20)
    trace.range(name[:70], 0, 19_000)
    path = trace.save(tmp_path / "trace.json")
    path.write_bytes(path.read_bytes().replace(b"BAD", b"\xff\xed\xa0\x80"))
    other = loop([("gemm", 5)]).save(tmp_path / "other.json")
    for arguments in (["report", path], ["diff", other, path]):
        text = (stepprof(*arguments).folder / "stdout").read_bytes().decode()
        assert "evil?[2J" in text
        assert all(line.isprintable() for line in text.split("\n"))
        assert all(len(line) <= 80 for line in text.split("\n") if str(tmp_path) not in line)
        assert "evil\x1b[2J\r\n" in json.dumps(
            parsed(stepprof(*arguments, "--json"))
        ).encode().decode("unicode_escape")


def keys_in(value):
    if isinstance(value, dict):
        inner = (each for key, each in value.items() if key not in ("analysis", "parts"))
        return set(value).union(*map(keys_in, inner))
    return set().union(*map(keys_in, value)) if isinstance(value, list) else set()


def test_the_docs_name_each_field_of_the_json(profile, stepprof):
    folder = profile(step=PAUSING)
    other = profile("other", step=f"{STEP} launch extra")
    keys = keys_in(parsed(stepprof("report", "--json", folder)))
    keys |= keys_in(parsed(stepprof("diff", "--json", folder, other)))
    page = (ROOT / "docs/report.md").read_text()
    assert len(keys) > 70 and {key for key in keys if f"`{key}`" not in page} == set()
