"""`stepprof report` across ranks: who is missing, and whom the others wait for."""

import random
import shutil

import pytest
from harness import ROOT, script
from reports import MS_NS, lockstep, loop, only_window, prose, save_all
from traces import ALL_REDUCE, Trace

DLRM = ROOT.parent / "shared/traces/dlrm"


@pytest.fixture
def judge(stepprof, tmp_path):
    def judge_traces(traces, *options):
        folder = save_all(traces, tmp_path / f"traces{len(list(tmp_path.iterdir()))}")
        return only_window(stepprof("report", "--json", folder, *options))

    return judge_traces


def verdict(window):
    return tuple(window["straggler"][key] for key in ("verdict", "ranks", "fault"))


def late(by_rank, usual):
    return lambda rank, step: usual + by_rank.get(rank, 0)


def jitter(seed, usual, spread):
    generator = random.Random(seed)
    return lambda rank, step: usual + generator.uniform(0, spread)


@pytest.mark.parametrize("ranks", [2, 3, 8])
def test_a_rank_whose_host_is_late_is_named_with_its_cost(judge, ranks):
    window = judge(lockstep(ranks, pause=late({1: 12}, 1)))
    assert verdict(window) == ("found", [1], "host")
    assert window["straggler"]["cost_ns"] == 12 * MS_NS
    assert window["findings"][0]["kind"] == "straggler"
    assert window["ranks"][window["shown"]]["rank"] == 1
    # The others' long collectives are the symptom, and no finding of their own.
    assert {finding["rank"] for finding in window["findings"]} == {1}


def test_the_remedy_for_collectives_knows_the_verdict(judge):
    def remedy(traces):
        (finding,) = [f for f in judge(traces)["findings"] if f["kind"] == "exposed_collectives"]
        return finding["remedy"]

    traces = lockstep(4, compute=late({}, 4))
    assert remedy(traces).startswith("No rank is late, so overlap")
    assert "Only a report on all ranks" in remedy(traces[:1])


def test_a_rank_whose_gpu_is_slow_is_named(judge):
    window = judge(lockstep(8, compute=late({6: 10}, 40)))
    assert verdict(window) == ("found", [6], "gpu")
    assert "for 50.0 ms against 40.0 ms" in window["straggler"]["evidence"]


def test_a_slow_gpus_throttling_is_given_as_the_cause(judge):
    traces = lockstep(4, compute=late({2: 40}, 40))
    counters = {"SM clock (MHz)": 900, "SM clock limit (MHz)": 1800, "Throttle reasons": 0x20}
    for name, value in counters.items():
        for ts in (0, 300_000):
            sample = {"ph": "C", "cat": "gpu_counter", "pid": 0, "tid": 0, "ts": ts, "name": name}
            traces[2].events.append({**sample, "args": {"value": value}})
    window = judge(traces)
    assert verdict(window) == ("found", [2], "gpu")
    (throttled,) = [each for each in window["findings"] if each["kind"] == "throttled_clocks"]
    assert throttled["headline"] in window["straggler"]["evidence"]


def test_both_can_be_at_fault(judge):
    window = judge(lockstep(8, pause=late({3: 10}, 1), compute=late({3: 10}, 40)))
    assert verdict(window) == ("found", [3], "both")


def test_two_stragglers_are_both_named_the_later_first(judge):
    window = judge(lockstep(16, pause=late({4: 8}, 1), compute=late({11: 25}, 40)))
    assert verdict(window) == ("found", [4, 11], "both")
    assert window["straggler"]["cost_ns"] == 25 * MS_NS
    assert window["straggler"]["evidence"].startswith("Rank 11 has the shortest")


def test_half_of_the_ranks_can_be_late(judge):
    window = judge(lockstep(16, compute=late(dict.fromkeys(range(8, 16), 10), 40)))
    assert verdict(window) == ("found", list(range(8, 16)), "gpu")


def test_one_early_rank_does_not_make_stragglers_of_the_rest(judge):
    assert verdict(judge(lockstep(8, compute=late({0: -20}, 40)))) == ("none", [], None)


def test_a_late_rank_that_changes_each_step_is_no_steady_straggler(judge):
    window = judge(lockstep(8, pause=lambda rank, step: 21 if rank == step - 10 else 1))
    assert verdict(window) == ("varies", [0, 1, 2, 3], "host")
    assert window["straggler"]["cost_ns"] == 20 * MS_NS
    assert "rank 2 (host) in step 12" in window["straggler"]["evidence"]


def test_a_rank_that_is_late_once_is_said_to_be(judge):
    window = judge(lockstep(8, pause=lambda rank, step: 61 if (rank, step) == (5, 11) else 1))
    assert verdict(window) == ("varies", [5], "host")
    assert "In 1 of 4 steps" in window["straggler"]["evidence"]


def test_a_rank_that_is_late_in_three_steps_of_five_is_not_steadily_so(judge):
    traces = lockstep(4, steps=5, pause=lambda rank, step: 21 if rank == 2 and step < 13 else 1)
    assert verdict(judge(traces)) == ("varies", [2], "host")


def test_a_wait_that_compute_hides_is_not_counted_as_a_cost(judge):
    traces = [Trace(rank, 4) for rank in range(4)]
    for rank, trace in enumerate(traces):
        trace.step(1, 0, 100_000)
        trace.launch("gemm", 0, 10, 94_990)
        start = 90_000 if rank == 3 else 50_000
        trace.launch(ALL_REDUCE, start - 10, start, 100_000 - start, stream=8)
    straggler = judge(traces)["straggler"]
    assert (straggler["ranks"], straggler["cost_ns"]) == ([3], 5 * MS_NS)
    assert "compute hides the rest" in straggler["evidence"]


@pytest.mark.parametrize("ranks", [2, 4, 32])
@pytest.mark.parametrize("seed", range(4))
def test_noise_names_no_rank_and_hides_none(judge, ranks, seed):
    noise = jitter(seed, 1, 3)
    work = jitter(seed + 100, 40, 1)
    assert verdict(judge(lockstep(ranks, pause=noise, compute=work))) == ("none", [], None)
    planted = lockstep(ranks, pause=lambda r, s: noise(r, s) + 12 * (r == 1), compute=work)
    assert verdict(judge(planted)) == ("found", [1], "host")


def test_a_single_step_has_to_show_more(judge):
    slightly = late({1: 3}, 1)
    assert verdict(judge(lockstep(4, steps=3, pause=slightly))) == ("found", [1], "host")
    assert verdict(judge(lockstep(4, steps=1, pause=slightly))) == ("none", [], None)


def test_clocks_that_disagree_change_nothing(judge):
    traces = lockstep(4)
    for rank, trace in enumerate(traces):
        trace.members["baseTimeNanoseconds"] += rank * 300 * MS_NS
    assert verdict(judge(traces)) == ("none", [], None)


def test_stages_with_other_collectives_are_compared_among_themselves(judge):
    first = [loop([("gemm", 50), (ALL_REDUCE, 2)], rank=r, world_size=6) for r in range(3)]
    second = [
        loop([("gemm", 20 + extra), *[(ALL_REDUCE, 16 - extra / 2)] * 2], rank=r, world_size=6)
        for r, extra in ((3, 0), (4, 10), (5, 0))
    ]
    assert verdict(judge(first + second)) == ("found", [4], "gpu")


def test_without_collectives_it_cannot_be_known(judge):
    window = judge([loop([("gemm", 10 + 30 * r)], rank=r, world_size=3) for r in range(3)])
    assert verdict(window) == ("unknown", [], None)
    assert "no collectives" in window["straggler"]["headline"]


def test_a_rank_that_lost_records_is_not_taken_for_the_straggler(stepprof, tmp_path):
    folder = save_all(lockstep(4, pause=late({2: 20}, 1)), tmp_path / "traces")
    cut = folder / "worker2.pt.trace.json"
    cut.write_bytes(cut.read_bytes()[:-200])
    window = only_window(stepprof("report", "--json", folder))
    assert verdict(window) == ("unknown", [], None)
    assert window["straggler"]["compared"] == 3
    assert [rank["complete"] for rank in window["ranks"]] == [True, True, False, True]


def test_missing_ranks_are_named_and_leave_the_straggler_unknown(judge):
    traces = lockstep(12, pause=late({5: 20}, 1))
    traces[5] = traces[10] = traces[11] = None
    window = judge(traces)
    assert window["missing_ranks"] == [5, 10, 11]
    assert "Missing: ranks 5, 10-11 of 12." in window["notes"]
    assert verdict(window) == ("unknown", [], None)
    assert "may wait for one that was not" in window["straggler"]["headline"]


def test_ranks_that_were_not_asked_for_are_not_missing(judge, stepprof, tmp_path):
    traces = lockstep(8, pause=late({2: 20}, 1))
    window = judge(traces, "--ranks", "0-3")
    assert [rank["rank"] for rank in window["ranks"]] == [0, 1, 2, 3]
    assert window["missing_ranks"] == [] and verdict(window) == ("found", [2], "host")
    alone = stepprof("report", traces[3].save(tmp_path / "one.json"))
    assert "on rank 3 of 8" in prose(alone) and "Missing" not in alone.stdout


def test_a_rank_that_comes_twice_is_named_and_counts_once(stepprof, tmp_path):
    folder = save_all(lockstep(4, pause=late({1: 20}, 1)), tmp_path / "traces")
    shutil.copy(folder / "worker1.pt.trace.json", folder / "copy.pt.trace.json")
    window = only_window(stepprof("report", "--json", folder))
    assert window["duplicate_ranks"] == [1]
    assert verdict(window) == ("found", [1], "host") and window["straggler"]["compared"] == 4


def test_an_absurd_world_size_is_not_counted_through(judge):
    traces = [Trace(rank, 10**17) for rank in (0, 1)]
    for trace in traces:
        trace.step(1, 0, 100)
        trace.launch("gemm", 0, 10, 50)
    assert judge(traces)["missing_ranks"] == []


@pytest.mark.skipif(not DLRM.exists(), reason="the recorded traces are not here")
def test_the_late_rank_of_a_recorded_job(stepprof):
    window = only_window(stepprof("report", "--json", DLRM))
    assert verdict(window) == ("found", [7], "host")
    assert window["straggler"]["cost_ns"] == 3_492_000 - 1_746_000
    assert "One step cannot show" in window["straggler"]["evidence"]


def run_ranks(start, output, steps_of, world_size, **settings):
    """The simulated ranks share no GPU, so each is told how long its collective takes."""
    jobs = [
        start(
            script(f"repeat 3 {{ launch begin {step} sync }}"),
            env={"RANK": rank, "WORLD_SIZE": world_size},
            MARKER="kernel:begin",
            RANGE="2:4",
            OUTPUT=output,
            RUN="job",
            **settings,
        )
        for rank, step in steps_of.items()
    ]
    for job in jobs:
        job.wait(timeout=120)


HEALTHY = "launch gemm_100000us launch ncclDevKernel_AllReduce_1020000us"
FAULTS = {
    "host": "sleep 1000 launch gemm_100000us launch ncclDevKernel_AllReduce_20000us",
    "gpu": "launch gemm_1100000us launch ncclDevKernel_AllReduce_20000us",
}


def test_a_straggler_planted_among_64_processes_is_named(start, stepprof, tmp_path):
    output = tmp_path / "out"
    run_ranks(start, output, {r: HEALTHY for r in range(64) if r != 37}, 64)
    healthy = only_window(stepprof("report", "--json", output))
    assert healthy["missing_ranks"] == [37] and healthy["straggler"]["ranks"] == []

    for fault, step in FAULTS.items():
        run_ranks(start, output, {37: step}, 64)
        for options in ([], ["--traces"]):
            window = only_window(stepprof("report", "--json", output, *options))
            assert verdict(window) == ("found", [37], fault)
            assert window["straggler"]["compared"] == 64
            assert window["straggler"]["cost_ns"] == pytest.approx(1000 * MS_NS, rel=0.02)
        assert "Straggler: rank 37, on " in prose(stepprof("report", output))
        for path in output.rglob("rank37.*"):
            path.unlink()


def test_ranks_that_the_setting_left_out_are_not_missing(start, stepprof, tmp_path):
    output = tmp_path / "out"
    step = "launch ncclDevKernel_AllReduce_1000us"
    run_ranks(start, output, dict.fromkeys((0, 1, 3), step), 6, RANKS="0-2")
    window = only_window(stepprof("report", "--json", output))
    assert [rank["rank"] for rank in window["ranks"]] == [0, 1]
    assert window["missing_ranks"] == [2]
    assert "Missing: rank 2 of 6. Rank 2 has no ledger here." in window["notes"]
    assert "Only PROFILE_STEP_RANKS=0-2 of 6 was profiled." in window["notes"]
