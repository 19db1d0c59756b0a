"""`stepprof diff`: what changed, and the gate for CI."""

import pytest
from harness import script
from reports import MS_NS, lockstep, loop, parsed, prose, save_all

SLOWER = 3
BASE = [("gemm", 60), ("relu", 10), ("relu", 10), ("norm", 19)]  # with the pause, 100 ms


@pytest.fixture
def diff(stepprof, tmp_path):
    def diff_traces(a, b, *options, status=0):
        paths = [trace.save(tmp_path / f"{name}.json") for name, trace in (("a", a), ("b", b))]
        return stepprof("diff", *paths, *options, status=status)

    return diff_traces


def comparison(job):
    (only,) = parsed(job)["comparisons"]
    return only


def rows(table):
    keys = ("name", "change", "a_count", "b_count")
    return [(*(row[key] for key in keys), round(row["change_ns"] / MS_NS)) for row in table]


def test_kernels_are_compared_per_step(diff):
    changed = [("gemm", 90), ("relu", 5), ("relu", 5), ("relu", 10), ("fused_norm", 4)]
    sides = loop(BASE, steps=3), loop(changed, steps=7)
    result = comparison(diff(*sides, "--json"))
    assert (result["a_ns"], result["b_ns"]) == (100 * MS_NS, 115 * MS_NS)
    assert sum(part["change_ns"] for part in result["parts"]) == pytest.approx(15 * MS_NS, abs=9)
    assert rows(result["kernels"]) == [
        ("gemm", "slower", 1, 1, 30),
        ("norm", "gone", 1, 0, -19),
        ("fused_norm", "new", 0, 1, 4),
        ("relu", "count", 2, 3, 0),
    ]
    text = prose(diff(*sides))
    assert "B's step is 15.0 ms slower than A's (+15.0%): 115 ms against 100 ms" in text
    assert "slower +30.0 ms 1, 1 gemm" in text


def test_a_trace_does_not_differ_from_itself(diff):
    result = comparison(diff(loop(BASE), loop(BASE), "--json", "--fail-over", "0%"))
    assert result["change_ns"] == 0 and result["kernels"] == result["syncs"] == []


def test_no_kernel_is_new_for_being_far_down_the_list(diff):
    many = [(f"kernel{n}", 0.02 + n / 10_000) for n in range(1200)]
    promoted = [("kernel0", 1), *many[1:]]
    result = comparison(diff(loop(many, steps=1), loop(promoted, steps=1), "--json"))
    assert rows(result["kernels"]) == [("kernel0", "slower", 1, 1, 1)]


def test_findings_and_copies_come_and_go(diff):
    starved = loop(BASE, pause=lambda step: 101)
    for step in range(4):
        starved.copy(
            "Memcpy HtoD (Pinned -> Device)", 200_000 * step + 100_900, 200_000 * step + 100_910, 50
        )
    result = comparison(diff(loop(BASE), starved, "--json"))
    assert [(each["change"], each["kind"]) for each in result["findings"]] == [
        ("new", "input_bound")
    ]
    assert [row["change"] for row in result["copies"]] == ["new"]
    assert "gone: 50% of each step" in prose(diff(starved, loop(BASE)))
    assert "still: 50% of each step" in prose(diff(starved, starved))


@pytest.mark.parametrize(
    ("extra_ms", "limit", "status"),
    [
        (5, "5%", 0),
        (5.1, "5%", SLOWER),
        (1, "0.5%", SLOWER),
        (-30, "5%", 0),
        (1.9, "2ms", 0),
        (2.1, "2 MS", SLOWER),
        (0.4, "300us", SLOWER),
        (50, "1s", 0),
    ],
)
def test_the_gate_fails_only_beyond_its_limit(diff, extra_ms, limit, status):
    sides = loop(BASE), loop([("gemm", 60 + extra_ms), *BASE[1:]])
    job = diff(*sides, "--fail-over", limit, status=status)
    assert job.stdout.splitlines()[-1].startswith("FAILED" if status else "PASSED")
    result = parsed(diff(*sides, "--fail-over", limit, "--json", status=status))
    assert result["outcome"] == ("failed" if status else "passed")
    diff(*sides)


@pytest.mark.parametrize("limit", ["5", "", "%", "-5%", "5%%", "1.2.3%", "5,5%", "9" * 40 + "%"])
def test_a_bad_limit_is_refused(diff, limit):
    job = diff(loop(BASE), loop(BASE), f"--fail-over={limit}", status=2)
    assert "such as 5% or 2ms" in job.stderr


def test_a_change_is_held_against_the_steps_own_spread(diff):
    def uneven(extra):
        return loop(BASE, pause=lambda step: 1 + extra + 20 * (step % 2))

    assert "is within the steps' own spread of 16.3 ms" in prose(diff(uneven(0), uneven(8)))
    assert "is beyond the steps' own spread" in prose(diff(uneven(0), uneven(20)))
    assert "may be chance" in prose(diff(loop(BASE, steps=1), uneven(20)))
    diff(uneven(0), uneven(8), "--fail-over", "5%", status=SLOWER)


def test_the_gate_never_passes_on_data_that_is_incomplete_or_unlike(stepprof, tmp_path):
    whole = save_all(lockstep(4), tmp_path / "whole")
    one = loop(BASE).save(tmp_path / "one.json")
    cut = tmp_path / "cut.json"
    cut.write_bytes(one.read_bytes()[:-300])
    stepless = loop(BASE, steps=1)
    stepless.events = [e for e in stepless.events if "ProfilerStep" not in e["name"]]
    for a, b, said in (
        (one, cut, "B is incomplete"),
        (cut, one, "A is incomplete"),
        (one, stepless.save(tmp_path / "stepless.json"), "B has no steps"),
        (whole, save_all([*lockstep(4)[:3], None], tmp_path / "three"), "B lacks rank 3"),
        (whole, save_all(lockstep(2), tmp_path / "two"), "4 ranks, and B of one with 2"),
    ):
        gated = stepprof("diff", a, b, "--fail-over", "50%", status=1)
        assert "UNDECIDED" in gated.stdout and said in prose(gated)
        assert "Warning: " in stepprof("diff", a, b).stdout
    (tmp_path / "foreign.json").write_text("{}")
    assert "foreign.json" in stepprof("diff", one, tmp_path / "foreign.json", status=1).stderr
    assert "two runs or traces" in stepprof("diff", one, status=2).stderr


def test_a_new_straggler_is_what_changed(stepprof, tmp_path):
    before = save_all(lockstep(4), tmp_path / "before")
    slow = lockstep(4, compute=lambda rank, step: 60 if rank == 2 else 40)
    result = comparison(stepprof("diff", "--json", before, save_all(slow, tmp_path / "after")))
    assert result["change_ns"] == 20 * MS_NS
    assert ("new", "straggler") in [(each["change"], each["kind"]) for each in result["findings"]]
    assert result["a"]["rank"] == result["b"]["rank"] == 2
    assert rows(result["kernels"]) == [("gemm", "slower", 1, 1, 20)]


def test_two_runs_are_compared_by_name(run, stepprof, tmp_path):
    output = tmp_path / "out"
    for name, work, own in (
        ("before", "gemm_1000us", {}),
        ("after", "gemm_2000000us", {}),
        ("host", "gemm_1000us", {"TOOL": "host"}),
        ("unreached", "gemm_1000us", {"RANGE": "50:60"}),
    ):
        settings = {"MARKER": "kernel:begin", "RANGE": "2:3", "RUN": name, **own}
        step = f"launch begin launch relu in 2 {{ launch {work} }} sync"
        run(script(f"repeat 3 {{ {step} }}"), OUTPUT=output, **settings)

    def gate(a, b, status):
        return stepprof("diff", a, b, "--fail-over", "5%", OUTPUT=output, status=status)

    assert "new +2.00 s 0, 1 gemm_2000000us" in prose(gate("before", "after", SLOWER))
    gate("after", "before", 0)
    assert "tools that cost differently" in prose(gate("after", "host", 1))
    assert "has no window to compare" in gate("before", "unreached", 1).stderr
