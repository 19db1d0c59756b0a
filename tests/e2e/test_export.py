"""stepprof export, and the rules for a command's output file."""

import gzip
import os
import pstats
import pty
import select
import signal
import subprocess

import pytest
from commands import STEPPROF
from exports import rows_of, stacks_of
from harness import training, wait_for
from traces import ALL_REDUCE, Trace, lockstep


@pytest.fixture
def ranks(tmp_path):
    for rank in range(3):
        lockstep(rank, 3).save(tmp_path / f"traces/worker{rank}.json.gz")
    return tmp_path / "traces"


@pytest.fixture
def one(ranks):
    return ranks / "worker0.json.gz"


def launching(*names):
    trace = Trace()
    for at, name in enumerate(names):
        trace.launch(name, 10 * at, 1000 + 10 * at, 1)
    return trace


def test_the_default_is_the_newest_runs_events(run, stepprof):
    job = run(training(6), RANGE="3:5", MARKER="sync")
    rows = rows_of(stepprof("export", OUTPUT=job.out))
    assert sum(row["kind"] == "kernel" for row in rows) == len(job.trace.kernels)


def test_steps_have_a_breakdown_that_adds_up(stepprof, one):
    rows = rows_of(stepprof("export", one, "--table", "steps"))
    assert [row["step"] for row in rows] == ["1", "2", "3", "4"]
    for row, late in zip(rows, (0, 300, 600, 0), strict=True):
        parts = [v for k, v in row.items() if k.startswith(("compute", "comm_", "copy", "idle_"))]
        assert sum(map(float, parts)) == pytest.approx(float(row["wall_us"]))
        assert (float(row["compute_us"]), float(row["comm_exposed_us"])) == (
            4000 + late,
            5000 - late,
        )


def test_kernels_are_totalled_with_the_longest_first(stepprof, one):
    rows = rows_of(stepprof("export", one, "--table", "kernels"))
    assert [list(row.values()) for row in rows] == [
        ["0", ALL_REDUCE, "4", "19100.000", "4775.000", "4400.000", "5000.000", "53.06"],
        ["0", "matmul", "4", "16900.000", "4225.000", "4000.000", "4600.000", "46.94"],
    ]


def test_chosen_ranks_share_one_table_and_one_zero(stepprof, ranks):
    lockstep(2, 3, skew_us=-250).save(ranks / "worker2.json.gz")
    rows = rows_of(stepprof("export", ranks, "--ranks", "0,2"))
    firsts = {(row["rank"], row["trace"]): row["start_us"] for row in reversed(rows)}
    assert firsts == {("0", "worker0.json.gz"): "10.000", ("2", "worker2.json.gz"): "-240.000"}
    assert "--ranks" in stepprof("export", ranks, "--ranks", "7", status=1).stderr


def test_a_trace_that_cannot_be_read_is_named_and_the_rest_are_written(stepprof, ranks):
    (ranks / "worker1.json.gz").write_text("oops")
    job = stepprof("export", ranks, status=1)
    assert "worker1.json.gz: it is not valid JSON" in job.stderr
    assert {row["rank"] for row in rows_of(job)} == {"0", "2"}


def test_names_stay_text_in_csv(stepprof, tmp_path):
    cells = {
        "=1+1": "'=1+1",
        "+x": "'+x",
        "-x": "'-x",
        "@SUM(A1)": "'@SUM(A1)",
        "  =x": "'  =x",
        "\t=x": "?=x",
        'a,"b";=c': 'a,"b";=c',
        "two\r\nlines\x1b[2J": "two??lines?[2J",
        "é😀": "é😀",
    }
    path = launching(*cells).save(tmp_path / "t.json")
    job = stepprof("export", path)
    assert [row["name"] for row in rows_of(job) if row["kind"] == "kernel"] == list(cells.values())
    text = (job.folder / "stdout").read_bytes()
    assert text.count(b"\r\n") == text.count(b"\n") == 1 + 2 * len(cells)


def test_without_python_the_stacks_are_ranges_and_operators(stepprof, tmp_path):
    trace = Trace()
    trace.step(1, 0, 1000)
    trace.range("forward", 0, 500)
    for start in (10, 110):
        trace.operator("aten::mm", start, 5)
        trace.launch("gemm", start, start + 600, 40)
    trace.copy("Memcpy DtoH", 300, 800, 3)
    trace.launch("step", 500, 900, 7)
    assert stacks_of(stepprof("export", trace.save(tmp_path / "t.json"), "--format=folded")) == {
        ("forward", "aten::mm", "gemm"): 80_000,
        ("forward", "Memcpy DtoH"): 3000,
        ("step",): 7000,
    }


def test_names_cannot_break_a_folded_line(stepprof, tmp_path):
    path = launching("a;b\nc", "layer 3", "").save(tmp_path / "t.json")
    stacks = stacks_of(stepprof("export", path, "--format", "folded"))
    assert list(stacks) == [("a:b?c",), ("layer_3",), ("(unnamed)",)]


def test_several_ranks_are_the_roots_of_folded_stacks(stepprof, ranks):
    stacks = stacks_of(stepprof("export", ranks, "--format", "folded"))
    assert {frames[0] for frames in stacks} == {"rank 0", "rank 1", "rank 2"}
    assert sum(stacks.values()) == 3 * 4 * 9_000_000


def test_python_loads_the_pstats_and_recursion_counts_once(stepprof, tmp_path):
    trace = Trace()
    trace.python("train.py", 3, "main", 0, 100)
    for depth in range(3):
        trace.python("model.py", 9, "visit", 10 + 20 * depth, 80 - 25 * depth)
        trace.launch("k</script>é", 12 + 20 * depth, 200 + 1000 * depth, 1000)
    paths = [trace.save(tmp_path / name) for name in ("a.json", "b.json")]
    job = stepprof("export", *paths, "-o", "gpu.prof")
    profile = pstats.Stats(str(job.folder / "gpu.prof"))
    root, kernel = ("~", 0, "<all GPU work>"), ("~", 0, "k?/script>é")
    main, visit = ("train.py", 3, "main"), ("model.py", 9, "visit")
    assert profile.stats == {
        root: (6, 6, 0, 0.006, {}),
        main: (6, 6, 0, 0.006, {root: (6, 6, 0, 0.006)}),
        visit: (6, 12, 0, 0.006, {main: (6, 6, 0, 0.006), visit: (6, 4, 0, 0.004)}),
        kernel: (6, 6, 0.006, 0.006, {visit: (6, 6, 0.006, 0.006)}),
    }


def test_a_host_only_trace_has_no_gpu_time_to_export(run, stepprof):
    job = run(training(6), RANGE="3:5", MARKER="sync", TOOL="host")
    refused = stepprof("export", job.out, "-o", "gpu.folded", status=1)
    assert "holds no GPU work" in refused.stderr
    assert sorted(path.name for path in refused.folder.iterdir()) == ["stderr", "stdout"]
    assert {row["kind"] for row in rows_of(stepprof("export", job.out))} == {"call"}


def test_options_that_make_no_sense_are_refused(stepprof, one):
    job = stepprof("export", one, "--format", "folded", "--table", "steps", status=2)
    assert "--table is for CSV" in job.stderr
    assert "csv, folded and pstats" in stepprof("export", one, "--format=xls", status=2).stderr
    assert "Did you mean --format folded?" in stepprof("export", one, "--folded", status=2).stderr
    terminal, other_end = pty.openpty()
    command = [STEPPROF, "export", one, "--format", "pstats"]
    refused = subprocess.run(command, stdout=other_end, stderr=subprocess.PIPE, timeout=60)
    os.close(terminal)
    os.close(other_end)
    assert (refused.returncode, b"needs a file" in refused.stderr) == (2, True)


def test_a_file_is_replaced_only_if_asked_and_never_if_it_is_an_input(stepprof, one, tmp_path):
    notes, link = tmp_path / "notes.csv", tmp_path / "link.csv"
    notes.write_text("mine")
    notes.chmod(0o600)
    link.symlink_to(notes)
    assert "--force" in stepprof("export", one, "-o", link, status=1).stderr
    assert notes.read_text() == "mine"
    stepprof("export", one, "-o", link, "--force")
    assert link.is_symlink()
    assert (notes.read_text(), notes.stat().st_mode & 0o777) == (
        stepprof("export", one).stdout,
        0o600,
    )

    stepprof("export", one, "--output=~/notes.csv", "--force", env={"HOME": tmp_path})

    before = one.read_bytes()
    os.link(one, tmp_path / "alias")
    job = stepprof("export", one, "-o", tmp_path / "alias", "--force", status=2)
    assert "is an input" in job.stderr
    assert one.read_bytes() == before


@pytest.mark.parametrize(
    ("output", "cause"),
    [("no/x.csv", "No such file"), (".", "Is a directory"), ("/dev/full", "No space left")],
)
def test_an_output_that_cannot_be_written_is_named(stepprof, one, output, cause):
    assert (
        f"cannot write {output}: {cause}" in stepprof("export", one, "-o", output, status=1).stderr
    )


def test_a_write_that_fails_half_way_spares_the_old_file(run, one, tmp_path):
    (tmp_path / "out").mkdir()
    old = tmp_path / "out/old.csv"
    old.write_text("mine")
    limited = ["sh", "-c", 'ulimit -f 1 && exec "$@"', "sh", STEPPROF]
    job = run([*limited, "export", one, "-o", old, "--force"], preload=None, status=1)
    assert "File too large" in job.stderr
    assert [path.read_text() for path in old.parent.iterdir()] == ["mine"]


@pytest.fixture
def stalled(start, tmp_path):
    """An export that has opened its output, and the pipe that it waits on."""
    os.mkfifo(tmp_path / "fifo")
    with open(os.open(tmp_path / "fifo", os.O_RDWR), "wb", buffering=0) as pipe:
        job = start([STEPPROF, "export", tmp_path / "fifo", "-o", "x.csv"], preload=None)
        pipe.write(b" ")
        wait_for(lambda: not select.select([pipe], [], [], 0)[0])
        assert list(job.folder.glob(".stepprof-*"))
        yield job, pipe


def test_a_signal_leaves_no_unfinished_file(stalled):
    job, _ = stalled
    job.process.terminate()
    job.wait(status=-signal.SIGTERM)
    assert sorted(path.name for path in job.folder.iterdir()) == ["stderr", "stdout"]


def test_a_file_that_appears_meanwhile_is_spared(stalled, one):
    job, pipe = stalled
    (job.folder / "x.csv").write_text("mine")
    pipe.write(gzip.decompress(one.read_bytes()))
    pipe.close()
    assert "x.csv exists" in job.wait(status=1).stderr
    assert (job.folder / "x.csv").read_text() == "mine"
