"""Runs the stepprof command, and builds the small programs and libraries that its tests need."""

import re
import subprocess

from harness import BUILD, ROOT

STEPPROF = BUILD / "stepprof"
NOT_STARTED = 125
SETTINGS = re.findall(
    r'^    \{"(\w+)", parse_\w+,', (ROOT / "shim/settings/settings.c").read_text(), re.M
)
FLAGS = [f"--{name.lower().replace('_', '-')}" for name in SETTINGS]
SUBCOMMANDS = re.findall(
    r"^SP_COMMAND\((\w+)\)", (ROOT / "shim/cli/commands.def").read_text(), re.M
)


def compile_c(target, source, *flags):
    target.parent.mkdir(parents=True, exist_ok=True)
    command = ["cc", "-w", "-x", "c", "-", "-o", target, *flags]
    subprocess.run(command, input=source, text=True, check=True)
    return target


def compile_library(target, source=""):
    return compile_c(target, source, "-shared", "-fPIC")


def write_script(target, text):
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(text)
    target.chmod(0o755)
    return target


def memory_saver(folder, version):
    """The files by which that package is known. Returns its preload."""
    (folder / f"torch_memory_saver-{version}.dist-info").mkdir(parents=True)
    return compile_library(folder / "torch_memory_saver_hook_mode_preload.abi3.so")


def variables_in(text):
    """From the output of `env -0`."""
    return dict(entry.split("=", 1) for entry in text.split("\0") if entry)
