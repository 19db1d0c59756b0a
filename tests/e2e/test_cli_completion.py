"""Presses Tab in real shells."""

import os
import pty
import select
import shutil
import subprocess

import pytest
from commands import FLAGS, SUBCOMMANDS, write_script
from harness import BUILD

SHARE = BUILD / "share"
SCRIPT = SHARE / "bash-completion/completions/stepprof"
PACKAGE = "/usr/share/bash-completion/bash_completion"

# Each makes Ctrl-T write the line as it stands to a file, and clear it.
BASH = 'bind -x \'"\\C-t": echo "$READLINE_LINE" >>../lines; READLINE_LINE=\''
ZSH = "bindkey -e; keep() { print -r -- $BUFFER >>../lines; BUFFER= }; zle -N keep; bindkey ^T keep"
FISH = "bind \\ct 'commandline >>../lines; commandline \"\"'"
ZSH_COMPLETION = "autoload compinit; compinit -u -D"
SHELLS = {
    "bash": ("bash --norc", f"source {SCRIPT}; {BASH}"),
    "bash-completion": ("bash --norc", f"source {PACKAGE}; source {SCRIPT}; {BASH}"),
    "zsh": ("zsh -f", f"fpath+={SHARE}/zsh/site-functions; {ZSH_COMPLETION}; {ZSH}"),
    "zsh-sourced": ("zsh -f", f"{ZSH_COMPLETION}; source <(stepprof completion zsh); {ZSH}"),
    "fish": ("fish --no-config", f"source {SHARE}/fish/vendor_completions.d/stepprof.fish; {FISH}"),
}

# What is typed after "stepprof ", and what Tab adds.
CASES = [
    ("doc", "tor "),
    ("--vers", "ion "),
    ("help comp", "letion "),
    ("completion z", "sh "),
    ("run --discr", "ete "),
    ("run --tool ns", "ys "),
    ("run --tool=ns", "ys "),
    ("run --range 3:5 --watch --log d", "ebug "),
    ("run --range=3:5 --marker nv", "tx:"),
    ("plan --marker sync:d", "evice "),
    ("env --format sr", "un "),
    ("recover somet", "hing.txt "),
    ("doctor --output some", "where/"),
    ("doctor --cupti somet", "hing.txt "),
    ("run --range somet", ""),
    ("run --range 3:5 -- trai", "ner-of-models "),
    ("run --range 3:5 trai", "ner-of-models "),
    ("run --range 3:5 -- trainer-of-models somet", "hing.txt "),
    ("run --range=3:5 trainer-of-models --discr", ""),
]


def type_into(command, keys, folder, env):
    terminal, other_end = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), other_end)
    shell = subprocess.Popen(["setsid", "--ctty", *command], cwd=folder, env=env, **streams)
    try:
        for text, is_done in keys:
            os.write(terminal, text.encode())
            for _ in range(3000):
                if is_done():
                    break
                if select.select([terminal], [], [], 0.02)[0]:
                    os.read(terminal, 65536)
            assert is_done(), text
    finally:
        shell.kill()
        shell.wait()
        os.close(terminal)
        os.close(other_end)


@pytest.mark.parametrize("name", SHELLS)
def test_tab_completes_commands_flags_values_and_the_wrapped_command(tmp_path, name):
    command, setup = SHELLS[name]
    if not shutil.which(command.split()[0]) or (PACKAGE in setup and not os.path.exists(PACKAGE)):
        pytest.skip(f"{name} is not installed")
    folder = tmp_path / "work"
    (folder / "somewhere").mkdir(parents=True)
    (folder / "something.txt").touch()
    write_script(tmp_path / "bin/trainer-of-models", "#!/bin/sh\n")
    env = {"HOME": tmp_path, "TERM": "dumb", "PATH": f"{tmp_path}/bin:{BUILD}:/usr/bin:/bin"}
    lines = tmp_path / "lines"
    lines.touch()

    def has_lines(count):
        return lambda: lines.read_text().count("\n") >= count

    keys = [(f"{setup}; touch ../ready\n", (tmp_path / "ready").exists)]
    # The @ shows whether Tab left a space.
    keys += [(f"stepprof {typed}\t@\x14", has_lines(n)) for n, (typed, _) in enumerate(CASES, 1)]
    type_into(command.split(), keys, folder, env)
    assert lines.read_text().splitlines() == [f"stepprof {a}{b}@" for a, b in CASES]


@pytest.mark.parametrize(
    ("shell", "path"),
    [
        ("bash", "bash-completion/completions/stepprof"),
        ("zsh", "zsh/site-functions/_stepprof"),
        ("fish", "fish/vendor_completions.d/stepprof.fish"),
    ],
)
def test_the_installed_script_has_every_subcommand_and_setting(stepprof, shell, path):
    text = stepprof("completion", shell).stdout
    assert text == (SHARE / path).read_text()
    for word in [*SUBCOMMANDS, *FLAGS]:
        assert (word.replace("--", "-l ") if shell == "fish" else word) in text
