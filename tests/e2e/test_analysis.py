"""What the library says of a window as it closes. The faults are large, for a busy machine."""

import json
import re

import pytest
from harness import script

STEPS = {"MARKER": "nvtx:step", "RANGE": "6:9", "SIM_LOG": None}
# The GPU always has 30 ms of work in hand.
HEALTHY = "upload launch forward_30000us record 1 launch backward_30000us sync-event 1"
INPUT_BOUND = "sleep 40 upload launch model_5000us download"
FAULTS = {
    "input_bound": (INPUT_BOUND, {}),
    "host_bound": ("launch model_5000us sync push log sleep 40 pop", {}),
    "blocking_sync": ("repeat 2 { launch layer_50000us download sleep 15 } launch last_9000us", {}),
    "pageable_copies": ("upload-pageable 1 50000000 launch model_1000us", {}),
    "tiny_kernels": ("repeat 2000 { launch add_2us } sync", {}),
    "allocation": ("malloc 2 4096 launch model_5000us free 2", {"SIM_MALLOC_US": 30000}),
    "exposed_collectives": ("launch model_10000us launch ncclDevKernel_AllReduce_40000us", {}),
    "throttled_clocks": (HEALTHY, {"SIM_NVML_THROTTLE": "0x40", "SIM_NVML_SM_MHZ": 705}),
}


def loop(step, count=9):
    return script(f"malloc 1 50000000 repeat {count} {{ mark step {step} }} sync")


def reported(stepprof, job):
    """The command's analysis of the trace alone."""
    copy = job.folder / "alone.pt.trace.json.gz"
    copy.write_bytes(job.trace.path.read_bytes())
    return json.loads(stepprof("report", "--json", copy).stdout)["windows"][0]["analysis"]


def assert_same(library, command):
    assert library == {key: command[key] for key in library}


@pytest.mark.parametrize("kind", FAULTS)
def test_a_planted_fault_ranks_first_in_the_library_and_the_command(run, stepprof, kind):
    step, controls = FAULTS[kind]
    job = run(loop(step), **STEPS, **controls)
    analysis = job.window["analysis"]
    findings = analysis["findings"]
    if kind == "tiny_kernels":  # its steps are so short that losing the CPU once can outweigh them
        findings = [finding for finding in findings if finding["kind"] != "host_bound"]
    assert findings[0]["kind"] == kind, job.stderr
    assert f". {findings[0]['headline']}\n" in job.stderr and findings[0]["remedy"] in job.stderr
    assert [step["step"] for step in analysis["steps"]] == [6, 7, 8]
    for times in (analysis["total"], *analysis["steps"]):
        assert sum(times["parts_ns"].values()) == times["wall_ns"]
    assert job.trace.document["stepprof"]["analysis"] == analysis
    assert_same(analysis, reported(stepprof, job))


def test_a_healthy_program_gets_no_finding_even_at_its_power_cap(run):
    job = run(loop(HEALTHY), **STEPS, SIM_NVML_THROTTLE="0x4", SIM_NVML_SM_MHZ=1300)
    assert job.window["analysis"]["findings"] == [] and job.window["analysis"]["withheld"] is None
    assert "  no findings" in job.messages


def test_threads_streams_graphs_and_ranges_read_back_the_same(run, stepprof):
    step = """start 1 span push forward upload launch a_2000us pop record 1
        thread { stream 2 wait 1 domain-push NCCL sum launch ncclKernel_3000us domain-pop NCCL }
        join stream 3 graph 1 stream 0 memset peer-copy sync end 1 push get_batch sleep 90 pop"""
    capture = "stream 3 capture repeat 4 { launch node_500us } end-capture 1 stream 0"
    job = run(script(f"{capture} repeat 9 {{ mark step {step} }}"), **STEPS)
    assert "get_batch" in [finding["where"] for finding in job.window["analysis"]["findings"]]
    assert_same(job.window["analysis"], reported(stepprof, job))


def test_a_range_with_a_domain_belongs_to_its_thread(run, stepprof):
    job = run(loop("domain-push mine sum launch ncclKernel_100000us domain-pop mine sync"), **STEPS)
    assert job.window["analysis"]["findings"][0]["where"] == "sum"
    assert_same(job.window["analysis"], reported(stepprof, job))


def test_a_host_that_runs_ahead_is_given_the_gpus_step_time(run):
    job = run(loop("in 1 { launch backlog_1500000us } launch model_50000us"), **STEPS)
    total = job.window["analysis"]["total"]
    assert total["parts_ns"]["compute"] == 150_000_000
    assert total["wall_ns"] == 150_000_000 and total["host_ns"] < total["wall_ns"]
    assert job.window["analysis"]["findings"] == []


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        ({"SIM_CUPTI_DROP": 4}, "records were lost"),
        ({"SIM_CUPTI_UNTIMED": 4}, "records were lost"),
        ({"TOOL": "host"}, "only host calls"),
        ({"COLLECT": "-copies"}, "COLLECT=-copies"),
    ],
)
def test_nothing_is_claimed_on_incomplete_data(run, stepprof, settings, why):
    job = run(loop(INPUT_BOUND), **STEPS, **settings)
    analysis = job.window["analysis"]
    assert why in analysis["withheld"] and analysis["findings"] == []
    assert f"because {analysis['withheld']}\n" in job.stderr
    idle = {part for part, ns in analysis["total"]["parts_ns"].items() if ns and "idle" in part}
    assert idle == {"idle_unknown"}
    assert "TOOL" in settings or "GPU busy at least" in job.stderr
    assert_same(analysis, reported(stepprof, job))


def test_without_calls_in_the_file_only_the_library_knows_the_cause(run, stepprof):
    job = run(loop(INPUT_BOUND), **STEPS, COLLECT="-api")
    assert job.window["analysis"]["findings"][0]["kind"] == "input_bound"
    from_file = reported(stepprof, job)
    assert "COLLECT=-api" in from_file["withheld"] and from_file["findings"] == []
    assert from_file["gpu_busy_ns"] == job.window["analysis"]["gpu_busy_ns"]


@pytest.mark.parametrize(
    ("extra", "steps", "said"),
    [
        ("", "2:4", r"too few steps ran before profiling"),
        (
            "",
            "7:9",
            r"typical of the run.* against a median of [\d.]+ ms in [34] others; profiling",
        ),
        ("in 7 { sleep 900 }", "7:9", r"not typical of the run, but \d+% longer"),
        ("in 7 { repeat 8 { launch extra } }", "7:9", r"not typical of the run: 5 launches a step"),
    ],
)
def test_it_says_whether_the_window_was_typical(run, extra, steps, said):
    job = run(loop(f"launch model_20000us {extra} sync"), **{**STEPS, "RANGE": steps})
    assert re.search(said, job.stderr), job.stderr
    assert ("usual_step_ns" in job.window) == (steps != "2:4")


def test_steps_that_outran_the_gpu_are_no_measure_of_the_cost(run):
    job = run(loop("launch model_100000us in 7 { sync }"), **{**STEPS, "RANGE": "7:9"})
    assert "its step times do not show the cost of profiling" in job.stderr


def with_pauses_pooled(step):
    """Whether a pause is the host's work or a lost CPU depends on the other steps analysed."""
    parts = dict(step["parts_ns"])
    parts["idle_host"] += parts.pop("idle_launch")
    return {**step, "parts_ns": parts}


def test_a_long_window_is_analysed_for_the_whole_steps_that_fit(run, stepprof):
    job = run(
        loop("repeat 8000 { launch add } sync sleep 150", 12),
        **{**STEPS, "RANGE": "2:12"},
        SIM_KERNEL_NS=100,
    )
    if not job.window["complete"]:
        pytest.skip("the writer fell behind, so there is nothing to compare")
    analysis = job.window["analysis"]
    count = analysis["step_count"]
    assert 1 <= count <= 8 and f"only the first {count} of 10 steps fit" in job.stderr
    whole = reported(stepprof, job)
    assert whole["step_count"] == 10
    for kept, full in zip(analysis["steps"][:-1], whole["steps"]):
        assert with_pauses_pooled(kept) == with_pauses_pooled(full)
    assert analysis["steps"][-1]["parts_ns"]["compute"] == 8000 * 100


def test_a_step_too_large_to_hold_is_left_to_the_command(run):
    step = "in 2 { repeat 14 { repeat 5000 { launch add } sleep 50 } } launch last sync"
    job = run(loop(step, 3), **{**STEPS, "RANGE": "2"}, SIM_KERNEL_NS=100)
    assert "analysis" not in job.window
    assert "its steps are too large; run stepprof report" in job.stderr


@pytest.mark.parametrize("steps", ["7:", "9"])
def test_what_a_program_does_after_its_last_step_is_no_finding(run, stepprof, steps):
    """Python alone takes a second to shut down, and the last step lasts until the exit."""
    job = run([*loop(HEALTHY), "sleep", "1500", "sync"], **{**STEPS, "RANGE": steps})
    analysis = job.window["analysis"]
    assert analysis["findings"] == [] and analysis["steps"][-1]["wall_ns"] < 1e9, job.stderr
    assert analysis["steps"][-1]["parts_ns"]["compute"] == 60_000_000
    assert job.window["ended_by_exit"] and job.window["summary"]["step_ns"] > 4e8
    assert_same(analysis, reported(stepprof, job))
    assert ("its only step did not end as the others did" in job.stderr) == (steps == "9")
    assert all(int(percent) < 500 for percent in re.findall(r"(\d+)% longer", job.stderr))


def test_a_step_that_was_cut_short_is_not_compared_with_the_others(run):
    step = "repeat 4 { launch layer_5000us } sync"
    command = [*loop(step, 7), *script("mark step launch layer_5000us sync")[1:]]
    job = run(command, **{**STEPS, "RANGE": "7:12"})
    assert "a step, against a median of" in job.stderr and "launches a step" not in job.stderr


@pytest.mark.parametrize(
    ("settings", "enter", "leave"),
    [
        ({"MARKER": "nvtx:step", "DISCRETE": 1}, "push step", "pop"),
        ({"MARKER": "profiler"}, "profiler-start", "profiler-stop"),
    ],
)
def test_a_discrete_step_is_compared_with_the_same_part_of_the_others(run, settings, enter, leave):
    step = f"{enter} launch model_5000us sync {leave} repeat 3 {{ launch other }} sleep 300"
    job = run(script(f"repeat 7 {{ {step} }}"), **settings, RANGE="6")
    assert job.window["usual_step_ns"] < 300e6 and "launches a step" not in job.stderr


def test_a_compiled_kernel_that_is_named_after_a_collective_is_compute(run):
    """torch.compile names a kernel after the operators whose results it reads."""
    job = run(loop("launch triton_red_fused_add_all_reduce_mean_3_20000us sync"), **STEPS)
    total = job.window["analysis"]["total"]
    assert total["collectives"] == 0 and total["parts_ns"]["compute"] == 60_000_000


@pytest.mark.parametrize("settings", [{"RANGE": "1:3"}, {"RANGE": "7", "WARMUP": 0}])
def test_the_wait_for_cupti_to_attach_is_not_put_down_to_the_program(run, stepprof, settings):
    job = run(loop(HEALTHY), **{**STEPS, **settings}, SIM_CUPTI_DELAY="cuptiActivityEnable:1500:1")
    analysis = job.window["analysis"]
    assert job.window["summary"]["step_ns"] > 7e8
    assert analysis["withheld"] is None and analysis["total"]["wall_ns"] < 1e9, job.stderr
    assert analysis["steps"][0]["parts_ns"]["compute"] == 60_000_000
    assert_same(analysis, reported(stepprof, job))


def test_the_events_alone_say_what_is_no_part_of_a_step(run, stepprof):
    command = [*loop(HEALTHY, 2), "sleep", "300"]
    job = run(command, **{**STEPS, "RANGE": "1:"}, SIM_CUPTI_DELAY="cuptiActivityEnable:300:1")
    bare = job.folder / "bare.json"
    bare.write_text(json.dumps(job.trace.events))
    found = json.loads(stepprof("report", "--json", bare).stdout)["windows"][0]["analysis"]
    assert found["total"]["wall_ns"] == job.window["analysis"]["total"]["wall_ns"]
