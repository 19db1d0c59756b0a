"""`stepprof top` in a real terminal: tmux, with a server of the test's own."""

import os
import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from commands import STEPPROF
from harness import TRAIN_STEP, script, wait_for
from ledgers import Ledger, column, marks, rows

pytestmark = pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")

MINUTE = 60_000
PROMPT = "ready>"


class Terminal:
    """A shell with job control, in 80 columns and 24 lines."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "tmux.conf").write_text("set -g status off\n")
        # Not bash, which would mend the terminal's modes after a signal. The limit ends the server
        # even if the tests are killed.
        shell = f"env PS1='{PROMPT} ' timeout --foreground -s KILL 900 sh -i"
        self.tmux("-f", "tmux.conf", "new-session", "-d", "-x", 80, "-y", 24, shell)
        self.shows(PROMPT)

    def tmux(self, *words):
        # A socket's path has to be short, so it is named from its folder.
        command = ["tmux", "-u", "-S", "./socket", *map(str, words)]
        env = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", "SHELL": "/bin/sh"}
        options = {"cwd": self.folder, "env": env, "encoding": "utf-8", "timeout": 60}
        return subprocess.check_output(command, **options)

    @property
    def screen(self):
        return self.tmux("capture-pane", "-p")

    @property
    def modes(self):
        flags = self.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{wrap_flag}")
        tty = self.tmux("display", "-p", "#{pane_tty}").strip()
        return flags.strip(), subprocess.check_output(["stty", "-g", "-F", tty])

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, line):
        self.press("-l", line)
        self.press("Enter")

    def until(self, condition):
        """Returns the screen, once it meets the condition and is not being drawn."""
        try:
            return wait_for(lambda: condition(seen := self.screen) and seen == self.screen and seen)
        except AssertionError:
            pytest.fail(f"the screen stayed as:\n{self.screen}")

    def shows(self, text):
        return self.until(lambda screen: text in screen)

    def top(self, *arguments, variables=""):
        line = shlex.join(["sh", "-c", 'echo $$ >pid; exec "$@"', "sh", str(STEPPROF), "top"])
        self.type(f"{variables} {line} {shlex.join(arguments)}")
        return self.shows("q quit")

    @property
    def pid(self):
        return int((self.folder / "pid").read_text())

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)


@pytest.fixture
def terminal(tmp_path):
    made = Terminal(tmp_path)
    yield made
    made.tmux("kill-server")


def many(folder, count, slow, silent):
    ledgers = [Ledger(folder, rank, world_size=count) for rank in range(count)]
    for rank, ledger in enumerate(ledgers):
        ledger.steps(20, MINUTE, sync=500 if rank == slow else 20_000 + rank)
    ledgers[silent].dated(3600)
    return ledgers


def ranks(screen):
    return [int(rank) for rank in column(screen, "RANK")]


def test_a_simulated_job_is_followed_to_its_end(terminal, start, tmp_path):
    steps = f"repeat 60 {{ {TRAIN_STEP} in 20 {{ await on }} in 40 {{ await off }} }}"
    job = start(script(steps), WATCH=1, MARKER="sync", OUTPUT=tmp_path / "stepprof-out")
    wait_for(lambda: job.ledger("step"))
    terminal.top()
    screen = terminal.until(lambda seen: column(seen, "STEP") == ["19"] and "90%" in seen)
    assert re.fullmatch("[▁-█]{8,}", rows(screen)[0]["HISTORY"])
    (job.folder / "on").touch()
    terminal.until(lambda seen: column(seen, "STEP") == ["39"])
    (job.folder / "off").touch()
    terminal.until(lambda seen: column(seen, "STATE") == ["ended"] and "step 60" in seen)


@pytest.mark.parametrize("count", [256, 1024])
def test_marked_ranks_stay_in_sight_while_the_others_scroll_and_sort(terminal, tmp_path, count):
    many(tmp_path / "run", count, slow=137, silent=201)
    screen = terminal.top("run")
    assert screen.startswith(f"run  {count:,} ranks: 1 silent, 1 slow, {count - 2:,} running\n")
    assert "Slow: rank 137," in screen and "Silent: rank 201," in screen
    assert list(rows(screen)[0]) == [
        *("MARK", "RANK", "HOST", "PHASE", "STEP", "TIME"),
        *("HISTORY", "SYNC", "GPU", "MEM", "STATE"),
    ]
    page = len(ranks(screen)) - 2
    assert page >= 15 and ranks(screen) == [201, 137, *range(page)]
    for keys, first in [
        (["Down"], [1, 2]),
        (["PageDown"], [page + 1, page + 2]),
        (["k", "F2", "PageUp"], [0, 1]),
        (["End", "j"], [count - page, count - page + 1]),
        (["Home"], [0, 1]),
        (["r"], [count - 1, count - 2]),
        (["s", "s", "s"], [0, 1]),
        (["r"], [count - 1, count - 2]),
    ]:
        terminal.press(*keys)
        screen = terminal.until(lambda seen, first=first: ranks(seen)[2:4] == first)
        assert marks(screen) == {201: "!", 137: ">"}
    terminal.shows(f"sort: sync  r reversed  arrows, PgUp, PgDn: 1-{page} of {count - 2}")


def test_of_many_silent_ranks_the_likeliest_causes_come_first(terminal, tmp_path):
    for rank in range(64):
        ledger = Ledger(tmp_path / "run", rank, role="Policy").steps(20 - (rank == 50))
        ledger.gpu(0 if rank == 40 else 100, after=600)
    for rank in range(2):
        Ledger(tmp_path / "run", rank, pid=7, role="Server").steps(9, MINUTE * (1 + rank))
    screen = terminal.top("run")
    assert ranks(screen)[:2] == [50, 40]
    assert [row["ROLE"] for row in rows(screen) if row["MARK"] == ">"] == ["Server"]


def test_a_hang_comes_and_goes_among_256_ranks(terminal, tmp_path):
    ledgers = [Ledger(tmp_path / "run", r, world_size=256).steps(9, MINUTE) for r in range(256)]
    assert not marks(terminal.top("run"))
    for rank, ledger in enumerate(ledgers):
        ledger.quiet() if rank == 137 else ledger.hang()
    screen = terminal.shows("256 ranks: 1 behind, 255 blocked")
    assert "Fell behind: rank 137," in screen
    assert ranks(screen)[0] == 137 and marks(screen)[137] == "<"
    for ledger in ledgers:
        ledger.resumed().steps(1, MINUTE)
    assert not marks(terminal.shows("256 ranks: 256 running"))


def test_ledgers_that_appear_tear_rotate_and_go_are_followed(terminal, tmp_path):
    def shows_steps(*steps):
        return terminal.until(lambda seen: column(seen, "STEP") == list(steps))

    first = Ledger(tmp_path / "run", 0, world_size=2).steps(3, MINUTE)
    assert column(terminal.top("run"), "STATE") == ["running", "absent"]
    line = first.step_lines([MINUTE])
    first.write(line[:40])
    second = Ledger(tmp_path / "run", 1).steps(2, MINUTE)
    shows_steps("3", "2")
    first.write(line[40:])
    shows_steps("4", "2")
    first.steps(1, 2 * MINUTE).rotate().steps(1, MINUTE)
    assert column(shows_steps("6", "2"), "HISTORY")[0] == "▃▃▃▃█▃"
    # What has been read is not read again.
    second.path.write_text(second.path.read_text().replace('"dur_ns":6', '"dur_ns":9'))
    second.steps(1, MINUTE)
    assert column(shows_steps("6", "3"), "HISTORY")[1] == "▃▃▃"
    second.path.unlink()
    shows_steps("6", "-")


def test_it_fits_whatever_size_the_terminal_takes(terminal, tmp_path):
    many(tmp_path / "run", 256, slow=137, silent=201)
    terminal.top("run")
    terminal.resize(132, 50)
    screen = terminal.until(lambda seen: "q quit" in seen.splitlines()[-1] and len(rows(seen)) > 40)
    assert len(rows(screen)[5]["HISTORY"]) == 20
    terminal.resize(40, 8)
    screen = terminal.until(lambda seen: "256 ranks" in seen and "HISTORY" not in seen)
    assert marks(screen) == {201: "!", 137: ">"}
    terminal.resize(20, 2)
    terminal.until(lambda seen: re.fullmatch(r"256 ranks.*\n! +201 .*silent.*\n", seen))
    terminal.resize(2, 1)
    terminal.until(lambda seen: seen == "25\n")
    terminal.resize(80, 24)
    terminal.until(lambda seen: "HISTORY" in seen and len(marks(seen)) == 2)


@pytest.mark.parametrize("variables", ["", "NO_COLOR=1 LC_ALL=C"])
def test_colour_and_letters_follow_the_environment(terminal, tmp_path, variables):
    many(tmp_path / "run", 4, slow=1, silent=2)
    Ledger(tmp_path / "run", 0, pid=7, role="\x1b[?1049l" + "長い名前" * 9).steps(3, MINUTE)
    screen = terminal.top("run", variables=variables)
    assert screen.isascii() == bool(variables)
    assert screen.count(" running\n") == 4 and terminal.modes[0] == "1 0 0"
    has_colour = re.search(r"\x1b\[(\d+;)*3[13]m", terminal.tmux("capture-pane", "-p", "-e"))
    assert bool(has_colour) != bool(variables)


@pytest.mark.parametrize(("ending", "status"), [("q", 0), ("C-c", 130), (signal.SIGTERM, 143)])
def test_the_terminal_is_left_as_it_was_found(terminal, tmp_path, ending, status):
    Ledger(tmp_path / "run", 0).steps(3, MINUTE)
    terminal.type("echo earlier' 'words")
    terminal.shows("earlier words")
    before = terminal.modes
    assert "earlier words" not in terminal.top("run")
    during = terminal.modes
    assert during[0] != before[0] and during[1] != before[1]
    for _ in range(2):
        terminal.press("C-z")
        terminal.shows("Stopped")
        assert terminal.modes == before
        terminal.type("printf '\\33[H\\33[2J'; echo earlier' 'words; fg")
        terminal.shows("q quit")
        assert terminal.modes == during
    if isinstance(ending, str):
        terminal.press(ending)
    else:
        os.kill(terminal.pid, ending)
    wait_for(lambda: not Path(f"/proc/{terminal.pid}").exists())
    terminal.type("echo status $?")
    assert "earlier words" in terminal.shows(f"status {status}")
    assert terminal.modes == before


def test_once_is_plain_on_a_terminal_too(terminal, tmp_path):
    many(tmp_path / "run", 4, slow=1, silent=2)
    terminal.type(f"{shlex.quote(str(STEPPROF))} top --once run; echo status $?")
    assert "Slow: rank 1," in terminal.shows("status 0")
    assert "\x1b" not in terminal.tmux("capture-pane", "-p", "-e")
