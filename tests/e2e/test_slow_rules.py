"""Which steps SLOW judges, and when it holds back its evidence."""

import pytest
from harness import SLOWDOWN, script, wait_for
from stalls import (
    AT,
    BY_KERNEL,
    LAUNCHES,
    LIMIT_MS,
    MS,
    SLOW,
    STALL_MS,
    STATUS,
    first_line,
    follow_up,
    lines,
    long_kernel,
    loop,
    said_of,
    sleep_in,
    slow_steps,
    start_ranks,
    step_with,
    stop,
    trace_of,
)
from watched import ask, replies, reply, windows_of

# After its evidence a step is followed by a capture, whose steps are not judged.
NO_CAPTURE = {**BY_KERNEL, "TOOL": "nsys"}


def test_start_up_is_not_slow(run):
    plant = f"{sleep_in(1)} {sleep_in(10)} {sleep_in(AT)}"
    job = run(loop(plant, steps=AT + 2), STATUS, **BY_KERNEL)
    assert {1, 10, AT} & set(slow_steps(job)) == {AT}


def test_a_multiple_is_of_the_usual_step(run):
    """Steps of 25 ms. Five times that is within the limit, and eighty times is not."""
    usual = 25 * SLOWDOWN
    plant = f"{sleep_in(14, 4 * usual)} {sleep_in(17, 80 * usual)}"
    command = loop(plant, steps=19, end=f"sync sleep {usual}")
    job = run(command, STATUS, **{**BY_KERNEL, "SLOW": "30x"})
    assert {14, 17} & set(slow_steps(job)) == {17}
    assert usual <= slow_steps(job)[17]["usual_ns"] / 1e6 < 3 * usual


def test_a_few_milliseconds_are_never_slow_by_a_multiple(run):
    plant = "every 15 { sleep 10 }"
    job = run(loop(plant, steps=300, end="sync"), STATUS, **{**BY_KERNEL, "SLOW": "2x"})
    assert [s for s in slow_steps(job).values() if s["dur_ns"] - s["usual_ns"] < 50e6] == []
    assert len(job.steps) == 300


def test_a_change_of_phase_is_not_slow(run):
    def steps(name, count, plant=""):
        return f"repeat {count} {{ push {name} launch {name} {plant} sync pop sleep 2 }}"

    pause = f"sleep {STALL_MS}"
    text = f"{steps('fit', 15)} {pause} {steps('val', 15)} {pause} "
    text += steps("fit", 20, f"{sleep_in(1)} {sleep_in(15)}")
    job = run(script(text), **SLOW, MARKER="train=nvtx:fit;eval=nvtx:val")
    found = {(line["phase"], line["step"]) for line in lines(job, "slow")}
    assert found & {("train", 15), ("eval", 15), ("train", 16), ("train", 30)} == {("train", 30)}


def test_nor_is_a_change_that_auto_finds(run):
    evaluation = "repeat 12 { upload launch embed launch matmul launch loss download sleep 2 }"
    pause = f"sleep {STALL_MS}"
    train = f"repeat 20 {{ {step_with()} }}"
    last = f"repeat 20 {{ {step_with(sleep_in(15))} }}"
    job = run(script(f"{train} {pause} {evaluation} {pause} {last}"), **SLOW)
    assert any(line["phase"] == "eval" for line in job.steps)
    found = {(line["phase"], line["step"]) for line in lines(job, "slow")}
    assert found & {("train", 20), ("eval", 12), ("train", 35)} == {("train", 35)}


SLOW_CUPTI = {"SIM_CUPTI_DELAY": f"cuptiSubscribe:{STALL_MS}"}


def assert_excused(job, window, least=1):
    """Attaching CUPTI has held up a step just before the window."""
    near = range(window["first_step"] - 2, window["last_step"] + 1)
    long = {s["step"] for s in job.steps if s["step"] in near and s["dur_ns"] >= STALL_MS * MS}
    assert window["complete"] and len(long - {AT}) >= least
    assert not (long - {AT}) & set(slow_steps(job))


def capture_on_demand(job):
    job.request = job.out / "run/capture.request"
    ahead = 50
    while (asked := ask(job, len(job.steps) + ahead))[1]["state"] != "accepted":
        ahead *= 2
        assert ahead < 5000, asked
    return windows_of(job, asked[0])[0]


def test_a_range_does_not_trigger_it(run):
    job = run(loop(sleep_in(16), steps=19), STATUS, **BY_KERNEL, **SLOW_CUPTI, RANGE="15:18")
    assert_excused(job, job.window, least=2)
    assert job.traces["loop-15-17"].passes == dict.fromkeys([15, 16, 17], LAUNCHES)


def test_nor_does_a_capture_on_demand(start):
    job = start(loop(), **BY_KERNEL, **SLOW_CUPTI)
    wait_for(lambda: len(job.steps) > AT)
    window = capture_on_demand(job)
    assert_excused(stop(job), window)


def test_nor_does_its_own_capture(start):
    job = start(loop(sleep_in(AT)), **BY_KERNEL, **SLOW_CUPTI)
    window = follow_up(job, first_line(job, "slow", step=AT))
    assert_excused(stop(job), window)


def test_its_capture_is_withdrawn_when_the_steps_do_not_come(start):
    job = start(loop(f"{sleep_in(AT)} in {AT + 1} {{ await go }}"), **BY_KERNEL)
    abandoned = first_line(job, "slow", step=AT)["request"]
    assert reply(job, abandoned, "withdrawn")["windows"] == 0
    (job.folder / "go").touch()
    wait_for(lambda: len(job.steps) > 2 * AT)
    assert abandoned not in [line.get("request") for line in lines(stop(job), "window")]


def test_its_capture_is_withdrawn_when_the_phase_changes(start):
    """So long a warm-up puts off the time at which the steps would be overdue."""
    plant = f"{sleep_in(AT)} in {AT + 1} {{ await go }}"
    text = f"repeat {AT + 1} {{ push fit launch fit {plant} sync pop sleep 2 }} "
    text += "repeat 2 { push val launch val sync pop } await stop"
    job = start(script(text), **SLOW, MARKER="train=nvtx:fit;eval=nvtx:val", WARMUP=500)
    request = first_line(job, "slow", step=AT)["request"]
    assert [line["state"] for line in replies(job, request)] == ["accepted"]
    (job.folder / "go").touch()
    assert reply(job, request, "withdrawn")["windows"] == 0
    stop(job, 0)


@pytest.mark.parametrize("marker", ["kernel:embed", "auto"])
def test_a_loop_that_syncs_every_tenth_step(run, marker):
    """The host runs ahead, so each tenth step takes as long as the GPU's ten."""
    plant = f"{long_kernel(10 * SLOWDOWN)} in 58 {{ {long_kernel(1500 * SLOWDOWN)} }}"
    command = loop(plant, steps=65, end="every 10 { download }")
    job = run(command, STATUS, **{**NO_CAPTURE, "SLOW": "8x", "MARKER": marker})
    assert {40, 50, 60} & set(slow_steps(job)) == {60}


def test_so_does_one_that_waits_in_a_copy_to_pageable_memory(run):
    """As PyTorch's `.cpu()` does: the sync after the copy has nothing left to wait for."""
    plant = f"{long_kernel(10 * SLOWDOWN)} in 58 {{ {long_kernel(1500 * SLOWDOWN)} }}"
    command = loop(plant, steps=65, end="every 10 { fetch }")
    job = run(command, STATUS, **{**NO_CAPTURE, "SLOW": "8x"})
    waits = {n: line["cause"] for n, line in slow_steps(job).items() if "Memcpy" in line["text"]}
    assert {n: cause for n, cause in waits.items() if n >= 40} == {60: "sync"}


def test_a_host_that_has_filled_the_queue_goes_at_the_gpus_pace(run):
    """Seven submissions make a step, so launches block from step 15."""
    command = loop(long_kernel(100 * SLOWDOWN), steps=21, end="")
    job = run(command, STATUS, **{**NO_CAPTURE, "SLOW": "2x"}, SIM_QUEUE_DEPTH=7 * 14)
    assert sum(line["dur_ns"] > 60 * MS for line in job.steps[:20]) >= 2
    assert [line for line in slow_steps(job).values() if line["cause"] == "launch"] == []


def test_but_one_blocked_launch_is_a_stall(run):
    command = loop(f"in {AT} {{ {long_kernel()} }}", steps=AT + 3, end="")
    job = run(command, STATUS, **NO_CAPTURE, SIM_QUEUE_DEPTH=2)
    assert slow_steps(job)[AT]["cause"] == "launch"


def test_a_checkpoint_is_reported_as_recurring(run):
    job = run(loop(f"every {AT} {{ sleep {STALL_MS} }}", steps=4 * AT + 2), STATUS, **NO_CAPTURE)
    saves = [slow_steps(job)[step] for step in range(AT, 5 * AT, AT)]
    assert [(s["occurrence"], s["recurring"]) for s in saves] == [(n, n > 1) for n in (1, 2, 3, 4)]
    assert saves[0]["trace"] and saves[-1]["every_steps"] == AT
    assert [(s["trace"], s["why"]) for s in saves[1:]] == [(None, "recurring")] * 3
    assert len([text for text in job.messages if "recur" in text]) == 1
    assert not said_of(job, 4 * AT)


def test_another_stall_is_not_taken_for_the_checkpoint(run):
    command = loop(sleep_in(AT), steps=2 * AT + 2, end=f"sync sleep 5 {sleep_in(2 * AT)}")
    other = slow_steps(run(command, STATUS, **NO_CAPTURE))[2 * AT]
    assert not other["recurring"] and other["trace"]


def test_a_cool_down_keeps_only_lines_unless_a_stall_is_far_worse(run):
    plant = f"{sleep_in(12)} in 22 {{ {long_kernel(LIMIT_MS * 5 // 4)} }}"
    command = loop(plant, steps=34, end=f"sync sleep 5 {sleep_in(32, 4 * STALL_MS)}")
    slow = slow_steps(run(command, STATUS, **{**NO_CAPTURE, "COOLDOWN": None}))
    assert (slow[22]["cause"], slow[22]["trace"], slow[22]["why"]) == ("sync", None, "cool-down")
    assert "request" not in slow[22]
    assert slow[12]["trace"] and slow[32]["trace"]


def test_a_cool_down_ends(run):
    plant = f"{sleep_in(12)} in 80 {{ {long_kernel()} }}"
    command = loop(plant, steps=82, end=f"sync sleep {10 * SLOWDOWN}")
    slow = slow_steps(run(command, STATUS, **{**NO_CAPTURE, "COOLDOWN": "100ms"}))
    assert slow[12]["trace"] and slow[80]["trace"]


def test_a_used_up_quota_leaves_lines_and_the_users_own_windows(start):
    """The capture after the first stall takes over a megabyte."""
    flood = "if-file flood { repeat 15000 { launch tiny } }"
    later = f"if-file again {{ rename again was {long_kernel(3 * STALL_MS)} }}"
    plant = f"in {AT} {{ sleep {3 * STALL_MS} rename ready flood }} {flood} {later}"
    settings = {**BY_KERNEL, "SLOW": f"{2 * STALL_MS}ms", "QUOTA_MB": 1, "SIM_KERNEL_NS": 1}
    job = start(loop(plant, before="await ready"), **settings)
    (job.folder / "ready").touch()
    follow_up(job, first_line(job, "slow", step=AT))
    (job.folder / "flood").unlink()
    seen = len(job.steps)
    wait_for(lambda: len(job.steps) > seen + 20)
    saved = sorted(job.out.rglob("*.gz"))
    (job.folder / "again").touch()
    refused = first_line(job, "slow", cause="sync", why="quota")
    assert refused["trace"] is None and "request" not in refused
    assert sorted(job.out.rglob("*.gz")) == saved

    assert capture_on_demand(job)["complete"]
    assert len([text for text in stop(job).messages if "QUOTA_MB" in text]) == 1


def test_only_the_chosen_ranks_are_watched(start, tmp_path):
    commands = [loop(sleep_in(AT), steps=AT + 2)] * 2
    left_out, chosen = start_ranks(start, tmp_path, commands, **BY_KERNEL, RANKS=1)
    assert AT in slow_steps(chosen.wait(STATUS))
    assert not said_of(left_out.wait(STATUS), AT)
    assert not slow_steps(left_out)
    assert {path.name.split(".")[0] for path in chosen.out.rglob("*.gz")} == {"rank1"}


def test_with_the_host_tool_cupti_is_never_loaded(start):
    job = start(loop(sleep_in(AT)), **{**BY_KERNEL, "SIM_LOG": "sim.log"}, TOOL="host")
    slow = first_line(job, "slow", step=AT)
    assert follow_up(job, slow)["tool"] == "host"
    assert AT in trace_of(stop(job), slow).steps
    assert job.sim_log("launch") and not job.sim_log("cupti")


def test_a_gated_tool_is_left_to_its_range(run):
    settings = {**NO_CAPTURE, "SIM_LOG": "sim.log", "RANGE": "3:5"}
    job = run(loop(sleep_in(AT), steps=AT + 40), STATUS, **settings)
    assert AT in trace_of(job, slow_steps(job)[AT]).steps
    assert [row[1] for row in job.sim_log("profiler")] == ["cuProfilerStart", "cuProfilerStop"]
    assert not job.sim_log("cupti")


def test_until_a_step_is_slow_cupti_is_not_loaded(run):
    job = run(loop(steps=30), STATUS, SLOW="1min", MARKER="kernel:embed")
    assert len(job.steps) == 30 and not job.sim_log("cupti")


@pytest.mark.parametrize("ending", ["exit", "_exit"])
def test_a_stall_just_before_the_end(run, ending):
    command = loop(sleep_in(AT), end=f"in {AT + 1} {{ {ending} {STATUS} }} sync sleep 5")
    job = run(command, STATUS, **BY_KERNEL)
    assert AT in trace_of(job, slow_steps(job)[AT]).steps
    assert said_of(job, AT) and not list(job.out.rglob("*.partial"))


def test_saving_the_model_after_the_last_step_is_not_slow(run):
    job = run(loop(steps=AT, end=f"sync {sleep_in(AT)}"), STATUS, **BY_KERNEL)
    assert len(job.steps) == AT and AT not in slow_steps(job)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("SLOW", value) for value in ["2", "1x", "0.5x", "-2x", "0ms", "fast", "2x3", "1e99s"]),
        *(("HANG", value) for value in ["0", "2x", "-1s", "soon"]),
        *(("COOLDOWN", value) for value in ["2x", "-1s", "never"]),
        *(("QUOTA_MB", value) for value in ["-1", "1GB", "9" * 30]),
    ],
)
def test_a_bad_value_is_named_and_the_job_runs_on(run, name, value):
    job = run(loop(steps=2), STATUS, **{"SLOW": "2x", name: value})
    (message,) = job.messages
    assert f"PROFILE_STEP_{name}" in message and value in message
    assert len(job.sim_log("launch")) == 2 * LAUNCHES and not job.files


def test_hang_alone_says_what_it_needs(run):
    job = run(loop(steps=2), STATUS, HANG="5s", WATCH=1)
    assert any("HANG" in text and "SLOW" in text for text in job.messages)


def test_the_flags_of_run(stepprof):
    flags = ["--slow", f"{LIMIT_MS}ms", "--hang", "5min", "--cooldown", "0", "--quota-mb", "50"]
    job = stepprof("run", *flags, "--", *loop(sleep_in(AT), steps=AT + 5), status=STATUS)
    assert AT in [line["step"] for line in job.ledger("slow")]
