"""`stepprof view`: opening the page, and serving it."""

import http.client
import os
import re
import shutil
import signal
import socket
import sys
from pathlib import Path

import pytest
from commands import STEPPROF, write_script
from harness import wait_for
from traces import Trace

PYTHON = os.path.realpath(sys.executable)
SIGNATURE = b"<!DOCTYPE html><!-- stepprof report -->"


class Desk:
    """A machine whose only programs are those that a test installs."""

    def __init__(self, folder, start):
        self.start, self.bin, self.temporary = start, folder / "bin", folder / "tmp"
        self.bin.mkdir()
        self.temporary.mkdir()
        trace = Trace()
        trace.launch("the_kernel", 0, 10, 100)
        self.trace = trace.save(folder / "trace.json")

    def install(self, name, program):
        (self.bin / name).symlink_to(program)

    def fake(self, name, body):
        write_script(self.bin / name, f"#!/bin/sh\n{body}\n")

    def view(self, *arguments, **variables):
        env = {"PATH": self.bin, "TMPDIR": self.temporary, "USER": "me", **variables}
        return self.start([STEPPROF, "view", self.trace, *arguments], preload=None, env=env)

    def serve(self, *arguments, **variables):
        job = self.view(*arguments, **variables)
        wait_for(lambda: job.stdout.endswith("\n") or job.process.poll() is not None)
        found = re.fullmatch(r"http://127\.0\.0\.1:(\d+)(/[0-9a-f]{32}\.html)\n", job.stdout)
        assert found, job.stderr
        return job, int(found[1]), found[2]

    @property
    def leftovers(self):
        return list(self.temporary.iterdir())


@pytest.fixture
def bare(tmp_path, start):
    return Desk(tmp_path, start)


@pytest.fixture
def desk(bare):
    bare.install("python3", PYTHON)
    return bare


def get(port, path):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request("GET", path)
    response = connection.getresponse()
    return response.status, response.getheader("Content-Type"), response.read()


def listeners(port):
    """The addresses that listen on it, as the kernel writes them."""
    tables = [Path("/proc/net", name) for name in ("tcp", "tcp6")]
    rows = [
        row.split() for table in tables if table.exists() for row in table.read_text().splitlines()
    ]
    return [
        row[1].split(":")[0] for row in rows if row[1].endswith(f":{port:04X}") and row[3] == "0A"
    ]


def children(job):
    pid = job.process.pid
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


@pytest.mark.parametrize("server", ["python3", "busybox"])
def test_with_no_display_it_serves_only_the_report_on_loopback(bare, server):
    program = PYTHON if server == "python3" else shutil.which(server)
    if not program:
        pytest.skip("busybox is not installed")
    bare.install(server, program)
    job, port, path = bare.serve()

    status, kind, body = get(port, path)
    assert (status, kind) == (200, "text/html")
    assert body.startswith(SIGNATURE) and b"the_kernel" in body
    assert f"ssh -L {port}:127.0.0.1:{port} -N me@{socket.gethostname()}" in job.stderr
    assert listeners(port) == ["0100007F"]

    for other in ("/", "/./", "/index.html", "/trace.json", "/../../trace.json"):
        body = get(port, other)[2]
        assert path[1:].encode() not in body and b"the_kernel" not in body
    (folder,) = bare.leftovers
    assert folder.stat().st_mode & 0o077 == 0
    for child in children(job):
        assert path[1:] not in Path(f"/proc/{child}/cmdline").read_text()


@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_server_and_folder_go_when_it_does(desk, ending):
    number = signal.Signals[ending]
    if signal.getsignal(number) == signal.SIG_IGN:
        pytest.skip(f"the tests were started with {ending} ignored")
    job, port, _ = desk.serve()
    job.process.send_signal(number)
    job.wait(-number)

    if ending == "SIGKILL":
        wait_for(lambda: not listeners(port) and not desk.leftovers)
    assert not listeners(port)
    assert not desk.leftovers


def test_it_ends_if_its_server_does(desk):
    job, _, _ = desk.serve()
    (server,) = [pid for pid in children(job) if os.readlink(f"/proc/{pid}/exe") == PYTHON]
    os.kill(server, signal.SIGKILL)

    assert "the server, python3, has stopped: Killed" in job.wait(1).stderr
    assert not desk.leftovers


def test_the_users_python_modules_are_not_imported(desk, tmp_path):
    write_script(tmp_path / "modules/socket.py", "raise SystemExit('shadowed')")
    _, port, path = desk.serve(PYTHONPATH=tmp_path / "modules")

    assert get(port, path)[0] == 200


def test_a_chosen_port_is_used_or_refused(desk):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        refused = desk.view(f"--port={port}").wait(1)
    assert f"cannot listen on port {port}: Address already in use" in refused.stderr
    assert not desk.leftovers

    assert desk.serve(f"--port={port}", DISPLAY=":0")[1] == port


@pytest.mark.parametrize("port", ["0", "65536", "http", ""])
def test_a_bad_port_is_refused(desk, port):
    assert "--port" in desk.view(f"--port={port}").wait(2).stderr


def test_with_no_server_it_says_to_copy_the_file(bare):
    assert "neither is on PATH. Write the page to a file" in bare.view().wait(1).stderr

    bare.fake("python3", "echo 'pyenv: no such version' >&2; exit 1")
    job = bare.view().wait(1)
    assert "python3 could not serve the page: pyenv: no such version" in job.stderr
    assert "stepprof report --html" in job.stderr
    assert not bare.leftovers


def test_bad_input_starts_nothing_and_leaves_nothing(desk):
    desk.trace.write_text("not a trace")
    job = desk.view().wait(1)

    assert "trace.json" in job.stderr and job.stdout == ""
    wait_for(lambda: not desk.leftovers)


@pytest.mark.parametrize(
    ("variables", "opener"),
    [
        ({"DISPLAY": ":0"}, "xdg-open PAGE"),
        ({"WAYLAND_DISPLAY": "wayland-0", "BROWSER": "firefox"}, "firefox PAGE"),
        ({"DISPLAY": ":0", "BROWSER": "absent:firefox --url=%s --new"}, "firefox --url=PAGE --new"),
    ],
)
def test_with_a_display_it_opens_the_page_and_keeps_it(desk, variables, opener):
    for name in ("xdg-open", "firefox"):
        desk.fake(name, f'echo {name} "$@" >opened.tmp; /bin/mv opened.tmp opened')
    job = desk.view(**variables).wait()

    page = Path(job.stdout.strip())
    wait_for((job.folder / "opened").exists)
    assert (job.folder / "opened").read_text() == opener.replace("PAGE", str(page)) + "\n"
    assert page.read_bytes().startswith(SIGNATURE)


def test_it_serves_if_no_browser_opens_or_if_told_to(desk):
    job, _, _ = desk.serve(DISPLAY=":0")
    assert "xdg-open was not found" in job.stderr

    desk.fake("xdg-open", "echo >opened")
    job, _, _ = desk.serve("--serve", DISPLAY=":0")
    assert not (job.folder / "opened").exists()
