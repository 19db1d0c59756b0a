"""The Python package, laid out as in the wheel. tests/real/install/ has pip do that."""

import copy
import importlib
import json
import os
import shutil
import signal
import subprocess
import sys
import types
from pathlib import Path

import pytest
from harness import BUILD, LIBRARY, ROOT, TRAIN_LAUNCHES, training

PACKAGES = "lib/python3.11/site-packages"
SYNC = "RAY_LOG_SYNC_FREQUENCY"

pytestmark = pytest.mark.filterwarnings("error")


def lay_out(prefix, packages=PACKAGES):
    package = shutil.copytree(ROOT / "scripts/python/stepprof", prefix / packages / "stepprof")
    for source, target in [
        (LIBRARY, package / "lib/libstepprof.so"),
        (BUILD / "stepprof", package / "bin/stepprof"),
        (BUILD / "launcher", prefix / "bin/stepprof"),
    ]:
        target.parent.mkdir(exist_ok=True)
        shutil.copy(source, target)
    version = subprocess.check_output([BUILD / "stepprof", "--version"], text=True).split()[1]
    (package.parent / f"stepprof-{version}.dist-info").mkdir()
    return package


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    lay_out(folder)
    return folder


@pytest.fixture
def stepprof(prefix, monkeypatch):
    for name in list(os.environ):
        if name.startswith("PROFILE_STEP_") or name in ("LD_PRELOAD", SYNC):
            monkeypatch.delenv(name)
    monkeypatch.syspath_prepend(prefix / PACKAGES)
    return importlib.import_module("stepprof")


def variables(stepprof, own=None, **settings):
    return stepprof.runtime_env({"env_vars": own}, **settings)["env_vars"]


def test_library_path_is_the_commands_and_importing_does_not_load_it(stepprof, prefix):
    printed = subprocess.check_output([prefix / "bin/stepprof", "lib"], text=True)
    assert printed == f"{stepprof.library_path()}\n"
    assert stepprof.library_path() not in Path("/proc/self/maps").read_text()


def test_the_sources_alone_say_how_to_install(run):
    command = [sys.executable, "-B", "-c", "import stepprof; stepprof.library_path()"]
    job = run(command, status=1, preload=None, env={"PYTHONPATH": ROOT / "scripts/python"})
    assert "libstepprof.so is missing. Install stepprof with pip" in job.stderr


def test_a_new_runtime_env_profiles_a_job(stepprof, run):
    environment = stepprof.runtime_env(range="3:5", marker="sync")
    assert environment == {
        "env_vars": {
            "LD_PRELOAD": stepprof.library_path(),
            "PROFILE_STEP_RANGE": "3:5",
            "PROFILE_STEP_MARKER": "sync",
            SYNC: "20",
        }
    }
    job = run(training(6), preload=None, env=environment["env_vars"])
    assert job.trace.passes == {3: TRAIN_LAUNCHES, 4: TRAIN_LAUNCHES}


def test_merging_keeps_the_users_entries_and_leaves_the_argument_alone(stepprof):
    base = {"pip": ["numpy"], "env_vars": {"NCCL_DEBUG": "WARN", "LD_PRELOAD": "libm.so.6"}}
    before = copy.deepcopy(base)

    merged = stepprof.runtime_env(base, range="10:13")

    assert base == before
    assert merged["pip"] == ["numpy"]
    assert merged["env_vars"]["NCCL_DEBUG"] == "WARN"
    assert merged["env_vars"]["LD_PRELOAD"] == f"{stepprof.library_path()}:libm.so.6"
    assert stepprof.runtime_env(merged, range="10:13") == merged


def test_any_mapping_is_taken_even_one_that_holds_a_module(stepprof):
    merged = stepprof.runtime_env(types.MappingProxyType({"py_modules": [json]}), range=3)
    assert (type(merged), merged["py_modules"]) == (dict, [json])


def test_the_workers_preloads_are_not_loaded_here(stepprof, tmp_path):
    (tmp_path / "fatal.c").write_text("__attribute__((constructor)) void f() { __builtin_trap(); }")
    fatal = tmp_path / "libfatal.so"
    subprocess.run(["cc", "-shared", tmp_path / "fatal.c", "-o", fatal], check=True)
    preload = variables(stepprof, {"LD_PRELOAD": str(fatal)}, range=3)["LD_PRELOAD"]
    assert preload == f"{stepprof.library_path()}:{fatal}"


def test_keywords_beat_the_base_which_beats_this_process(stepprof, monkeypatch):
    for name in ("RANGE", "EVERY", "WARMUP", "FIRST"):
        monkeypatch.setenv(f"PROFILE_STEP_{name}", "7")
    monkeypatch.setenv("A_SECRET", "stays here")
    own = {"PROFILE_STEP_EVERY": "8", "PROFILE_STEP_WARMUP": "8"}

    assert variables(stepprof, own, warmup=9, range=None, first="") == {
        "PROFILE_STEP_RANGE": "7",
        "PROFILE_STEP_EVERY": "8",
        "PROFILE_STEP_WARMUP": "9",
        "PROFILE_STEP_FIRST": "",
        "LD_PRELOAD": stepprof.library_path(),
        SYNC: "20",
    }


def test_companions_come_only_with_profiling_and_never_over_the_users(stepprof, monkeypatch):
    assert variables(stepprof) == {"LD_PRELOAD": stepprof.library_path()}
    assert variables(stepprof, {SYNC: "5"}, range=3)[SYNC] == "5"
    monkeypatch.setenv(SYNC, "5")
    assert SYNC not in variables(stepprof, range=3)


@pytest.mark.parametrize(
    ("keyword", "value", "text"),
    [
        ("range", range(10, 13), "10:13"),
        ("range", [3, range(5, 7), "10:"], "3,5:7,10:"),
        ("max_mb", 100, "100"),
        ("watch", True, "1"),
        ("watch", False, "0"),
        ("output", Path('/tmp/太郎 "a" b'), '/tmp/太郎 "a" b'),
    ],
)
def test_python_values_become_settings(stepprof, keyword, value, text):
    found = variables(stepprof, **{"range": 3, keyword: value})
    assert found[f"PROFILE_STEP_{keyword.upper()}"] == text


def test_the_library_may_lie_elsewhere_on_the_nodes(stepprof):
    there = "/opt/stepprof/lib/libstepprof.so"
    assert variables(stepprof, range=3, library=there)["LD_PRELOAD"] == there


@pytest.mark.parametrize(
    ("own", "settings", "message"),
    [
        ({}, {"range": "3-5"}, r"^range=3-5 .* range=3:5"),
        ({}, {"range": 3, "max_mb": "lots"}, r"^max_mb=lots "),
        ({}, {"rnage": "3:5"}, r"^there is no setting rnage\. Did you mean range\?$"),
        ({}, {"help": True}, r"no setting"),
        ({}, {"format": "shell"}, r"format"),
        ({}, {"range": (10, 13)}, r"^range=\(10, 13\) is not valid"),
        ({}, {"range": range(1, 9, 2)}, r"a range with no step"),
        ({"PROFILE_STEP_MARKER": "snyc"}, {"range": 3}, r"^PROFILE_STEP_MARKER=snyc "),
    ],
)
def test_a_bad_setting_is_refused(stepprof, own, settings, message):
    with pytest.raises(stepprof.SettingError, match=message):
        variables(stepprof, own, **settings)


@pytest.mark.parametrize("base", ["10:13", {"env_vars": ["A=1"]}, {"env_vars": {"A": 1}}], ids=str)
def test_what_is_no_runtime_env_is_refused(stepprof, base):
    with pytest.raises(TypeError, match=r"runtime env|env_vars"):
        stepprof.runtime_env(base, range=3)


@pytest.mark.parametrize(
    ("own", "settings", "message"),
    [
        ({"PROFILE_STEP_MARKR": "sync"}, {"range": 3}, "PROFILE_STEP_MARKR"),
        ({}, {"marker": "sync"}, "no steps are chosen"),
    ],
)
def test_doubts_are_warnings_at_the_callers_line(stepprof, own, settings, message):
    with pytest.warns(UserWarning, match=message) as caught:
        variables(stepprof, own, **settings)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    "packages", [".", "lib/python", "lib64/python3.13t/site-packages", "lib/python3/dist-packages"]
)
def test_the_launcher_finds_the_package_in_each_layout_and_through_a_link(tmp_path, run, packages):
    package = lay_out(tmp_path / "env[1]", packages)
    (tmp_path / "link").symlink_to(tmp_path / "env[1]/bin/stepprof")
    assert run([tmp_path / "link", "lib"], preload=None).stdout == f"{package}/lib/libstepprof.so\n"


def test_the_launcher_takes_no_other_version(tmp_path, run):
    (metadata,) = lay_out(tmp_path).parent.glob("*.dist-info")
    metadata.rename(metadata.with_name("stepprof-0.0.1.dist-info"))
    job = run([tmp_path / "bin/stepprof", "lib"], status=127, preload=None)
    assert "Install it again" in job.stderr


def wrapped(prefix, *command):
    return [prefix / "bin/stepprof", "run", "--range", "3:5", "--", *command]


@pytest.mark.parametrize(
    ("script", "status"), [("exit 42", 42), ("kill -TERM $$", -signal.SIGTERM)]
)
def test_the_installed_command_ends_as_the_job_does(prefix, run, script, status):
    job = run(wrapped(prefix, "sh", "-c", f"echo $$; {script}"), status=status, preload=None)
    assert int(job.stdout) == job.process.pid


@pytest.mark.parametrize(
    "change", ["--default-signal", "--ignore-signal=PIPE", "--block-signal=INT"]
)
def test_the_job_gets_the_signal_state_that_the_installed_command_got(prefix, run, change):
    report = ["grep", "^Sig[BI]", "/proc/self/status"]
    direct = run(["env", change, *report], preload=None).stdout
    assert run(["env", change, *wrapped(prefix, *report)], preload=None).stdout == direct
    assert "SigIgn" in direct
