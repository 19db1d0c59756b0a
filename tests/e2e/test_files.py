"""Output may sit in a shared folder: nothing there leads us astray, and nothing private gets in."""

import gzip
import os
import resource
import socket
import stat

import pytest
from commands import NOT_STARTED, compile_library
from harness import LIBRARY, TRAIN_STEP, Trace, script, strict_json, training, wait_for
from killed import actor, await_stall, contents, partial_files, stalling

STEPS = {"RANGE": "3:5", "MARKER": "sync", "RUN": "trial"}
LINK = "a symbolic link is in the way"
STRANGER = 12345
NO_SIM_LOG = {"SIM_LOG": None}  # the simulator would meet the limits too
as_root = pytest.mark.skipif(os.getuid() != 0, reason="only root can act as another user")


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out/trial").mkdir(parents=True)
    return tmp_path / "out"


@pytest.fixture
def victim(tmp_path):
    """A folder with one file, which the test must leave as it is."""
    folder = tmp_path / "victim"
    folder.mkdir()
    (folder / "file").write_text("precious")
    yield folder
    assert list(folder.iterdir()) == [folder / "file"]
    assert (folder / "file").read_text() == "precious"


def stem_of(job):
    return f"rank0.{socket.gethostname()}.{job.process.pid}"


def resume(job):
    (job.folder / "go").touch()
    return job.wait()


def plant(kind, path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    if kind == "fifo":
        os.mkfifo(path)
    elif kind == "hard link":
        os.link(target, path)
    else:
        path.symlink_to(target if kind == "link" else target.with_name("new"))


PLANTS = ["link", "dangling link", "hard link", "fifo"]


@pytest.mark.parametrize("kind", PLANTS)
def test_what_is_planted_under_a_files_name_only_takes_that_name(start, out, victim, kind):
    job = start(script(f"await go repeat 6 {{ {TRAIN_STEP} }}"), OUTPUT=out, **STEPS)
    stem, suffix = stem_of(job), "pt.trace.json.gz"
    for name in (f"{stem}.jsonl", f"{stem}.loop-3.{suffix}.partial", f"loop-3-4/{stem}.{suffix}"):
        plant(kind, out / "trial" / name, victim / "file")
    resume(job)
    assert Trace(out / f"trial/loop-3-4/{stem}.1.{suffix}").passes.keys() == {3, 4}
    assert (out / f"trial/{stem}.1.jsonl").read_text().endswith("}\n")


def test_a_link_in_place_of_the_runs_folder_is_refused(run, stepprof, out, victim):
    (out / "trial").rmdir()
    (out / "trial").symlink_to(victim)
    assert LINK in run(training(6), OUTPUT=out, **STEPS).stderr
    assert LINK in stepprof("run", "true", OUTPUT=out, status=NOT_STARTED, **STEPS).stderr
    assert LINK in stepprof("doctor", OUTPUT=out, status=1, **STEPS).stdout


@pytest.mark.parametrize("place", ["Policy", "Policy/loop-3-4"])
def test_one_in_place_of_a_lower_folder_leaves_the_window_to_recover(
    run, stepprof, out, victim, place
):
    plant("link", out / "trial" / place, victim)
    job = run(training(6), OUTPUT=out, env=actor("Policy", out), **STEPS)
    assert LINK in job.stderr
    assert job.window["trace"] is None
    (out / "trial" / place).unlink()
    stepprof("recover", out)
    assert job.trace.document["stepprof"]["complete"]


def limited(limit, command):
    return ["prlimit", f"--{limit}", *command]


# With few descriptors, each write opens its file anew.
@pytest.mark.parametrize("descriptors", [1024, 64])
def test_a_runs_folder_that_is_swapped_for_a_link_is_not_followed(start, out, victim, descriptors):
    job = await_stall(start(limited(f"nofile={descriptors}", stalling(4)), OUTPUT=out, **STEPS))
    (out / "trial").rename(out / "moved")
    (out / "trial").symlink_to(victim)
    assert LINK in resume(job).stderr


@pytest.mark.parametrize("descriptors", [1024, 64])
@pytest.mark.parametrize("kind", PLANTS)
def test_nor_are_files_that_are_swapped(start, out, victim, kind, descriptors):
    job = await_stall(start(limited(f"nofile={descriptors}", stalling(4)), OUTPUT=out, **STEPS), 3)
    for path in job.files:
        path.unlink()
        plant(kind, path, victim / "file")
    assert "the file was replaced" in resume(job).stderr
    assert not list(out.rglob("*.gz"))


@pytest.mark.parametrize("output", ["link", "link/", "link/new/deeper", "link/../real"])
@pytest.mark.parametrize("mode", [0o755, 0o1777])
def test_the_users_own_link_at_or_above_output_is_followed(run, stepprof, tmp_path, output, mode):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    tmp_path.chmod(mode)
    job = stepprof("run", "--output", f"{tmp_path}/{output}", "--", *training(6), **STEPS)
    assert len(list((tmp_path / "real").rglob("*.pt.trace.json.gz"))) == 1, job.stderr


@as_root
def test_a_strangers_link_as_output_is_followed_only_in_a_closed_folder(run, tmp_path, victim):
    (tmp_path / "real").mkdir()
    for name, mode, target in [("open", 0o777, victim), ("team", 0o775, tmp_path / "real")]:
        plant("link", link := tmp_path / name / "out", target)
        os.lchown(link, STRANGER, STRANGER)
        link.parent.chmod(mode)
        assert (LINK in run(training(6), OUTPUT=link, **STEPS).stderr) == (name == "open")
    assert list((tmp_path / "real").rglob("*.gz"))


@pytest.mark.parametrize("umask", [0o002, 0o027, 0o077], ids=oct)
def test_umask_decides_every_permission(start, stepprof, tmp_path, umask):
    previous = os.umask(umask)
    try:
        settings = {**STEPS, "RANGE": "4:7", "OUTPUT": tmp_path / "new/out"}
        job = await_stall(start(stalling(4), env=actor("Policy", tmp_path), **settings), 3)
        stepprof("recover", "--force", job.out)
        resume(job)
    finally:
        os.umask(previous)
    assert len(job.traces) == 2
    for path in [tmp_path / "new", *(tmp_path / "new").rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) == (0o777 if path.is_dir() else 0o666) & ~umask


AWKWARD = ["..", "../../x", "/x", "a\nb\x1b[2J\x7f", "\udcff\udcfe", "é" * 3000, "-rf *", "."]


@pytest.mark.parametrize("name", AWKWARD, ids=range(len(AWKWARD)))
@pytest.mark.parametrize("source", ["ray", "torchrun"])
def test_other_peoples_names_stay_one_folder_each(run, tmp_path, source, name):
    host = compile_library(
        tmp_path / "host.so",
        """
        #include <stdio.h>
        #include <stdlib.h>
        int gethostname(char *name, size_t size) {
            return snprintf(name, size, "%s", getenv("NAME")) < 0;
        }
        """,
    )
    env = {
        "ray": {**actor("x" + name.replace(".", "/"), tmp_path), "STEPPROF_RAY_JOB": name},
        "torchrun": {
            "RANK": 0,
            "WORLD_SIZE": 2,
            "LOCAL_WORLD_SIZE": 1,
            "TORCHELASTIC_RUN_ID": name,
        },
    }[source]
    out = tmp_path / "a/b/out"
    settings = {"RANGE": "3:5", "MARKER": "sync", "OUTPUT": out}
    job = run(training(6), env={**env, "NAME": name}, preload=f"{LIBRARY} {host}", **settings)
    (folder,) = out.iterdir()
    assert job.trace.path == folder / job.window["trace"]
    assert len(job.trace.path.relative_to(out).parts) == (4 if source == "ray" else 3)
    assert len(contents(tmp_path / "a")) == len(job.files) == 2
    assert str(job.trace.path).isprintable()
    assert not any(part.startswith(".") for part in job.trace.path.relative_to(out).parts)


@pytest.mark.parametrize("name", ["..", "../x", "/x", "x" * 300], ids=range(4))
def test_a_run_that_is_no_single_name_is_refused(run, name):
    job = run(training(6), **{**STEPS, "RUN": name})
    assert "PROFILE_STEP_RUN" in job.stderr
    assert not job.out.exists()


def test_control_characters_in_a_run_are_replaced(run):
    job = run(training(6), **{**STEPS, "RUN": "my run\n\x1b2"})
    assert job.trace.path.parents[1] == job.out / "my run__2"


def test_writers_with_one_rank_host_and_pid_overwrite_nothing(start, loopback_only, out):
    def program(index):
        return [*loopback_only, *script(f"await {out}/go repeat 6 {{ launch k{index} sync }}")]

    jobs = [start(program(index), OUTPUT=out, **STEPS) for index in range(12)]
    (out / "go").touch()
    for job in jobs:
        job.wait()
    assert len({line["pid"] for line in job.ledger("process")}) == 1
    traces = [Trace(out / "trial" / line["trace"]) for line in job.ledger("window")]
    assert sorted(trace.kernels[0]["name"] for trace in traces) == sorted(
        f"k{i}" for i in range(12)
    )
    assert not partial_files(out)


def everything_said(job):
    files = [gzip.decompress(d) if p.suffix == ".gz" else d for p, d in contents(job.out).items()]
    return b"".join([*files, *map(os.fsencode, job.files), job.stderr.encode()])


@pytest.mark.parametrize("through", ["preload", "run"])
def test_neither_the_environment_nor_a_secret_argument_is_recorded(run, stepprof, through):
    names = ["HF_TOKEN", "HOME", "USER", "SLURM_JOB_NAME", "RAY_ADDRESS", "STEPPROF_X"]
    secrets = ["--token=CANARY", "--api-key", "CANARY", "https://me:CANARY@example.org"]
    command = [*training(6), "}", *secrets, "--max-tokens", "512"]
    options = {"env": dict.fromkeys(names, "CANARY"), "LOG": "debug", **STEPS}
    job = run(command, **options) if through == "preload" else stepprof("run", *command, **options)
    assert job.trace.kernels
    assert b"CANARY" not in everything_said(job)
    assert job.ledger("process")[0]["command"].endswith(
        "--token=*** --api-key *** https://me:***@example.org --max-tokens 512"
    )


def test_a_file_size_limit_does_not_kill_the_host_or_tear_the_ledger(run):
    job = run(limited("fsize=2500", training(40)), env=NO_SIM_LOG, **{**STEPS, "RANGE": "3:30"})
    assert "File too large" in job.stderr
    (ledger,) = job.out.rglob("*.jsonl")
    assert ledger.read_bytes().endswith(b"}\n")
    assert job.steps
    assert not job.traces


def test_nor_does_a_message_to_a_stderr_that_is_at_the_limit(run):
    run(limited("fsize=0", training(2)), env=NO_SIM_LOG, RANGE="5:3")


def test_a_ledger_goes_on_without_a_gap_once_the_disk_has_room(start):
    loop = "repeat 50 { launch a sync }"
    command = limited("fsize=2000:", script(f"{loop} await go {loop}"))
    job = start(command, env=NO_SIM_LOG, WATCH=1, MARKER="sync")
    wait_for(lambda: "cannot be written: File too large" in job.stderr)
    resource.prlimit(
        job.process.pid, resource.RLIMIT_FSIZE, resource.getrlimit(resource.RLIMIT_FSIZE)
    )
    wait_for(lambda: len(job.steps) == 49)
    assert [line["step"] for line in resume(job).steps] == list(range(1, 101))
    assert job.stderr.count("cannot be written") == 1


def test_rotation_replaces_only_its_own_older_part(start, out, victim):
    part = "repeat 140000 { launch a } await more"
    job = start(
        script(f"await go {part} {part}"),
        env=NO_SIM_LOG,
        OUTPUT=out,
        RUN="trial",
        WATCH=1,
        MARKER="launch",
    )
    ledger = out / f"trial/{stem_of(job)}.jsonl"
    plant("link", planted := ledger.with_suffix(".jsonl.1"), victim / "file")
    (job.folder / "go").touch()
    wait_for(ledger.with_suffix(".jsonl.2").exists)
    (job.folder / "more").touch()
    job.wait()
    assert planted.is_symlink()
    assert len(list(ledger.parent.iterdir())) == 3
    parts = [ledger.with_suffix(".jsonl.2").read_bytes(), ledger.read_bytes()]
    lines = [strict_json(line) for part in parts for line in part.splitlines()]
    steps = [line["step"] for line in lines if line["type"] == "step"]
    assert steps == list(range(steps[0], 280001))
    assert steps[0] > 1


def test_under_a_low_descriptor_limit_the_host_keeps_them_all(start):
    def descriptors(job):
        return sorted(os.listdir(f"/proc/{job.process.pid}/fd"))

    command = limited("nofile=16", stalling(4, "print step"))
    job = await_stall(start(command, **STEPS), 3)
    alone = start(command, preload=None)
    wait_for(lambda: alone.stdout.count("step") == 3)
    wait_for(lambda: descriptors(job) == descriptors(alone))
    assert resume(job).window["complete"]


def test_with_none_left_for_a_while_the_ledger_catches_up(start):
    loop = "repeat 3 { launch a sync }"
    command = limited("nofile=16", script(f"{loop} await go {loop} await end"))
    job = start(command, env=NO_SIM_LOG, WATCH=1, MARKER="sync")
    wait_for(lambda: len(job.steps) == 2)
    resource.prlimit(job.process.pid, resource.RLIMIT_NOFILE, (3, 16))
    (job.folder / "go").touch()
    wait_for(lambda: "Too many open files" in job.stderr)
    resource.prlimit(job.process.pid, resource.RLIMIT_NOFILE, (16, 16))
    (job.folder / "end").touch()
    assert len(job.wait().steps) == 6
