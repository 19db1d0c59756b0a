"""stepprof env: each format, read back by what it is for."""

import json
import re
import shutil

import pytest
from commands import STEPPROF, compile_library, memory_saver, variables_in
from harness import LIBRARY, training

AWKWARD = "kernel:a<b, c>* $HOME `x` \\n \\\\ ; ! é ' z"
COMPANION = "RAY_LOG_SYNC_FREQUENCY"
EVALUATE = {
    "sh": 'eval "$("$0" env "$@")"; env -0',
    "bash": 'source <("$0" env "$@"); env -0',
    "zsh": 'eval "$("$0" env "$@")"; env -0',
    "fish": "$argv[1] env --format fish $argv[2..] | source; env -0",
}


def ray_variables(stepprof, *flags, **options):
    document = json.loads(stepprof("env", "--format=ray", *flags, **options).stdout)
    assert list(document) == ["env_vars"]
    return document["env_vars"]


def slurm_environment(option, inherited):
    """As Slurm 22.05 does: quotes protect commas and stay, and under ALL the caller wins."""
    items = re.findall(r"(?:[^,']|'[^']*')+", option.removeprefix("--export="))
    pairs = [item.partition("=") for item in items if item != "ALL"]
    given = {name: value if equals else inherited[name] for name, equals, value in pairs}
    return {**given, **inherited} if "ALL" in items else given


@pytest.mark.parametrize("shell", EVALUATE)
def test_a_shell_gets_the_values_exactly(run, tmp_path, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    command = [shell, "-c", EVALUATE[shell], STEPPROF, "--range=3,5", f"--marker={AWKWARD}"]
    variables = variables_in(run(command, preload=None, env={"HOME": tmp_path}).stdout)
    assert variables["PROFILE_STEP_MARKER"] == AWKWARD
    assert variables["PROFILE_STEP_RANGE"] == "3,5"
    assert variables["LD_PRELOAD"] == str(LIBRARY)


def test_evaluating_twice_profiles_once_with_the_later_settings(run):
    text = 'for n in 2 4; do eval "$("$0" env --range $n)"; done; echo $LD_PRELOAD; "$@"'
    job = run(["sh", "-c", text, STEPPROF, *training(6)], preload=None, MARKER="sync")
    assert job.stdout == f"{LIBRARY}\n"
    assert list(job.trace.passes) == [4]


def test_ray_gets_inherited_settings_and_preloads_too(stepprof, tmp_path):
    other = compile_library(tmp_path / "libother.so")
    assert ray_variables(stepprof, "--marker", AWKWARD, RANGE="'3:5'", preload=other) == {
        "PROFILE_STEP_RANGE": "3:5",
        "PROFILE_STEP_MARKER": AWKWARD,
        "LD_PRELOAD": f"{LIBRARY}:{other}",
        COMPANION: "20",
    }


def test_a_dollar_for_ray_is_a_warning(stepprof):
    assert "Ray will expand" in stepprof("env", "--format=ray", "--watch", "--run=$USER").stderr


def test_an_env_file_is_literal(stepprof):
    job = stepprof("env", "--format=env-file", "--range=3", f"--marker={AWKWARD}")
    assert f"PROFILE_STEP_MARKER={AWKWARD}" in job.stdout.splitlines()


def test_paths_are_right_where_the_job_runs(stepprof):
    flags = ["--range=3", "--library=/opt/there/libstepprof.so", "--cupti=~/cupti"]
    job = stepprof("env", "--format=ray", *flags, "--output=out", env={"HOME": "/home/here"})
    variables = json.loads(job.stdout)["env_vars"]
    assert variables["LD_PRELOAD"] == "/opt/there/libstepprof.so"
    assert variables["PROFILE_STEP_OUTPUT"] == f"{job.folder}/out"
    assert variables["PROFILE_STEP_CUPTI"] == "/home/here/cupti"
    at_home = ray_variables(stepprof, "--output=~/out", env={"HOME": "/home/here"})
    assert at_home["PROFILE_STEP_OUTPUT"] == "~/out"


def test_companions_come_only_when_profiling_and_never_override(stepprof):
    assert ray_variables(stepprof, "--watch")[COMPANION] == "20"
    for own in ("60", ""):
        assert COMPANION not in ray_variables(stepprof, "--range=3", env={COMPANION: own})
    idle = stepprof("env", "--marker=sync")
    assert COMPANION not in idle.stdout
    assert "the library will stay idle" in idle.stderr


@pytest.mark.parametrize(
    "inherited",
    [
        {},
        {"PROFILE_STEP_RANGE": "2,4:6"},
        {"PROFILE_STEP_RANGE": "1", "LD_PRELOAD": "libm.so.6"},
    ],
)
def test_srun_carries_commas_and_beats_inherited_values(run, stepprof, inherited):
    inherited = {"KEPT": "a,b", "PATH": "/usr/bin", **inherited}
    flags = ["--range=2,4:6", "--marker=kernel:embed", "--run=a, b"]
    printed = stepprof("env", "--format=srun", *flags, env=inherited)
    (option,) = printed.stdout.splitlines()
    caller = {"LD_LIBRARY_PATH": LIBRARY.parent / "sim", "SIM_LOG": None, **inherited}
    variables = slurm_environment(option, caller)
    assert variables["KEPT"] == "a,b"
    assert variables["LD_PRELOAD"].endswith(inherited.get("LD_PRELOAD", ""))
    job = run(training(7), preload=None, env=variables)
    assert [list(trace.passes) for trace in job.traces.values()] == [[2], [4, 5]]
    assert (job.out / "a, b").is_dir()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--range=5:3"], "--range=5:3 is not valid"),
        (["--warmup=x"], "--warmup=x is not valid"),
        (["--format=srun", "--library=/a,b/libstepprof.so"], "--export cannot carry"),
        (["--format=srun", "--run=it's"], "--export cannot carry"),
        (["--format=env-file", "--run=a\nb"], "cannot hold the newline in PROFILE_STEP_RUN"),
        (["--format=ray", "--run=\udcff"], "PROFILE_STEP_RUN, which is not UTF-8"),
    ],
)
def test_what_cannot_be_carried_is_refused_with_no_output(stepprof, flags, cause):
    job = stepprof("env", "--watch", *flags, status=2)
    assert cause in job.stderr
    assert job.stdout == ""


def test_advice_goes_to_stderr(stepprof, tmp_path):
    job = stepprof("env", "--range=3", "--tool=ncu", preload=memory_saver(tmp_path, "0.0.9"))
    assert "warning: LD_PRELOAD holds torch_memory_saver 0.0.9" in job.stderr
    assert "ncu --profile-from-start off" in job.stderr
    assert all(line.startswith("export ") for line in job.stdout.splitlines())
