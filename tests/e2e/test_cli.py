"""What every subcommand shares: options, help, the manual, and finding the library."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from commands import FLAGS, SETTINGS, STEPPROF, SUBCOMMANDS, variables_in
from harness import BUILD, LIBRARY, ROOT, training

MANUAL = BUILD / "share/man/man1/stepprof.1"


def test_the_version_is_the_librarys(stepprof, run):
    (process,) = run(training(3), WATCH=1).ledger("process")
    assert stepprof("--version").stdout == f"stepprof {process['version']}\n"


def test_help_lists_every_subcommand(stepprof):
    text = stepprof("--help").stdout
    assert re.findall(r"^  (\w+)   *\w", text, re.M) == SUBCOMMANDS
    assert stepprof("help").stdout == stepprof("-h").stdout == text
    bare = stepprof(status=2)
    assert (bare.stdout, bare.stderr) == ("", text)


@pytest.mark.parametrize("name", SUBCOMMANDS)
def test_each_subcommand_has_help_and_a_place_in_the_docs(stepprof, name):
    text = stepprof(name, "--help").stdout
    assert text.startswith(f"usage: stepprof {name}")
    assert stepprof("help", name).stdout == text
    page = (ROOT / "docs/command.md").read_text()
    (row,) = re.findall(rf"^\| `stepprof {name}\b.*", page, re.M)
    for linked in re.findall(r"\]\((\w+\.md)", row):
        page += (ROOT / "docs" / linked).read_text()
    for flag in set(re.findall(r"^  (--[\w-]+)", text, re.M)) - set(FLAGS):
        assert f"`{flag}" in page


@pytest.mark.parametrize("name", ["run", "env", "plan", "doctor"])
def test_every_setting_is_a_flag(stepprof, name):
    settings = stepprof(name, "--help").stdout.partition("\nSettings:\n")[2]
    assert len(FLAGS) > 10
    assert re.findall(r"^  (--[\w-]+)", settings, re.M) == FLAGS


def test_every_flag_sets_its_variable(stepprof):
    job = stepprof("env", "--format=ray", *(f"{flag}=" for flag in FLAGS))
    names = list(json.loads(job.stdout)["env_vars"])
    assert names == [*(f"PROFILE_STEP_{name}" for name in SETTINGS), "LD_PRELOAD"]


@pytest.mark.parametrize(
    ("words", "name", "value"),
    [
        (["--max-mb", "7"], "MAX_MB", "7"),
        (["--max-mb=7"], "MAX_MB", "7"),
        (["--max_mb", "7", "--max-mb", "7"], "MAX_MB", "7"),
        (["--watch"], "WATCH", "1"),
        (["--watch", "0"], "WATCH", "0"),
        (["--watch=yes"], "WATCH", "yes"),
        (["--run", "-x"], "RUN", "-x"),
        (["--run=--a=b"], "RUN", "--a=b"),
    ],
)
def test_ways_to_write_a_flag(stepprof, words, name, value):
    job = stepprof("run", "--range", "3", *words, "env", "-0")
    assert variables_in(job.stdout)[f"PROFILE_STEP_{name}"] == value


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["doktor"], "there is no command 'doktor'. Did you mean 'doctor'?"),
        (["python", "train.py"], "stepprof run --range 3:5 -- COMMAND"),
        (["\x1b[2J" + "x" * 5000], "there is no command '?[2Jxxx"),
        (["--range", "3:5"], "a command comes before --range"),
        (["plan", "--rnage", "3"], "plan has no option --rnage. Did you mean --range?"),
        (["plan", "-range", "3"], "Did you mean --range?"),
        (["plan", "-x"], "See 'stepprof plan --help'"),
        (["plan", "--range"], "--range needs a value"),
        (["plan", "--range", "--marker", "sync"], "--range needs a value"),
        (["plan", "--range=3", "--range=4"], "--range is given twice, as '3' and as '4'"),
        (["plan", "3:5"], "plan does not expect '3:5'"),
        (["plan", "--range=3", "--steps=many"], "--steps=many is not valid: expected a whole"),
        (["env", "--format", "yaml"], "the choices are shell, fish, srun, ray and env-file"),
        (["doctor", "--timeout", "0"], "--timeout=0 is not valid"),
        (["lib", "--range", "3"], "lib has no option --range"),
        (["completion"], "needs a shell: bash, zsh or fish"),
        (["completion", "csh"], "does not know 'csh'"),
        (["help", "me"], "does not know 'me'"),
    ],
)
def test_bad_arguments_are_refused_with_their_cause(stepprof, words, cause):
    job = stepprof(*words, status=2)
    assert cause in job.stderr
    assert job.stdout == ""
    assert len(job.stderr) < 1000
    assert len(job.messages) == len(job.stderr.splitlines())


def test_a_full_disk_is_an_error(run):
    job = run(["sh", "-c", '"$0" env --range 3 >/dev/full', STEPPROF], preload=None, status=1)
    assert job.messages == ["cannot write the output: No space left on device"]


@pytest.mark.skipif(not shutil.which("groff"), reason="groff is not installed")
def test_the_manual_renders_cleanly_and_has_everything():
    result = subprocess.run(
        ["groff", "-man", "-ww", "-Tutf8", "-P-cbou", "-rLL=200n", MANUAL],
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (0, "")
    for flag, name in zip(FLAGS, SETTINGS):
        assert re.search(rf"^ +{flag}\b.*, PROFILE_STEP_{name}\b", result.stdout, re.M)
    for name in SUBCOMMANDS:
        assert f"\n   stepprof {name}" in result.stdout
    # With a dash and quotes that can be pasted.
    assert "--marker 'nvtx:train*'" in result.stdout


def install(root, bin_folder, lib_folder):
    for source, folder in ((STEPPROF, bin_folder), (LIBRARY, lib_folder)):
        (root / folder).mkdir(parents=True, exist_ok=True)
        shutil.copy(source, root / folder)
    return root / bin_folder / "stepprof"


@pytest.mark.parametrize(
    ("bin_folder", "lib_folder"), [("x", "x"), ("bin", "lib"), ("bin", "lib64")]
)
def test_the_library_is_found_from_the_commands_real_path(run, tmp_path, bin_folder, lib_folder):
    command = install(tmp_path / "moved", bin_folder, lib_folder)
    (tmp_path / "stepprof").symlink_to(command)
    path = f"{tmp_path}:{os.environ['PATH']}"
    for name in (command, "../stepprof", "stepprof"):
        job = run(["env", name, "lib"], preload=None, env={"PATH": path})
        assert (job.stdout, job.stderr) == (f"{tmp_path}/moved/{lib_folder}/libstepprof.so\n", "")


def test_the_builds_libdir_is_relative_too(run, tmp_path):
    build = tmp_path / "build"
    shutil.copytree(BUILD / "obj/shim", build / "obj/shim")
    deps = Path(sys.prefix).parent
    variables = [f"BUILD={build}", f"DEPS={deps}", "PREFIX=/opt/a b", "LIBDIR=/opt/a b/lib/arch"]
    subprocess.run(["make", "-s", "-C", ROOT, *variables, build / "stepprof"], check=True)
    command = install(tmp_path / "moved", "bin", "lib/arch")
    shutil.copy(build / "stepprof", command)
    assert (
        run([command, "lib"], preload=None).stdout == f"{tmp_path}/moved/lib/arch/libstepprof.so\n"
    )


def test_a_missing_library_is_named_with_the_places_tried(run, tmp_path):
    command = install(tmp_path, "bin", "elsewhere")
    job = run([command, "lib"], preload=None, status=1)
    assert job.stdout == ""
    assert f"libstepprof.so is neither beside this command, in {tmp_path}/bin" in job.stderr
    job = run([command, "doctor"], preload=None, status=1)
    assert "FAIL  library    libstepprof.so is neither" in job.stdout
    assert "skip  self-test  it needs the library" in job.stdout


def test_a_path_with_a_space_still_profiles(run, tmp_path):
    command = install(tmp_path / "My Project", "bin", "lib")
    job = run([command, "run", "--range=3", "--marker=sync", *training(4)], preload=None)
    assert list(job.trace.passes) == [3]
    assert "0 failures" in run([command, "doctor"], preload=None).stdout
    assert "cannot hold this path" in run([command, "lib"], preload=None).stderr


def test_a_path_with_a_colon_is_refused(run, tmp_path):
    command = install(tmp_path / "a:b", "bin", "lib")
    job = run([command, "run", "--range=3", "echo", "ran"], preload=None, status=125)
    assert "the loader would split the library's path" in job.stderr
    assert job.stdout == ""


def test_the_command_needs_only_libc():
    dynamic = subprocess.run(["readelf", "-d", STEPPROF], capture_output=True, text=True).stdout
    needed = set(re.findall(r"NEEDED.*\[(lib\w+)", dynamic))
    assert {"libc"} <= needed <= {"libc", "libdl", "libpthread"}
