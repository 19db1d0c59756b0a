"""The file that `stepprof report --html` writes. tests/real/page draws it in a browser."""

import os
import pty
import re
import subprocess

import pytest
from commands import STEPPROF
from harness import SLOWDOWN, strict_json
from traces import Trace

SIGNATURE = "<!DOCTYPE html><!-- stepprof report -->"


@pytest.fixture
def trace(tmp_path):
    trace = Trace()
    trace.step(1, 0, 1000)
    trace.python("/src/train.py", 7, "main", 0, 1000)
    trace.launch("</script><!--", 10, 20, 100)
    trace.launch("é" * 5000, 30, 120, 100)
    return trace.save(tmp_path / "trace.json")


def embedded(page):
    found = re.findall(r'<script type="application/json" id="([\w-]+)">([^<]*)</script>', page)
    return {name: strict_json(text.encode()) for name, text in found}


def test_it_holds_the_json_report_and_the_traces_names_escaped(stepprof, trace):
    data = embedded(stepprof("report", "--html", trace).stdout)

    assert data["report"] == strict_json(stepprof("report", "--json", trace).stdout.encode())
    (entry,) = data["contents"]["traces"]
    timeline, flame = data[entry["id"]]["timeline"], data[entry["id"]]["flame"]
    assert {"</script><!--", "é" * 1024 + "...", "/src/train.py"} < set(timeline["names"])
    assert [node[1] for node in flame["nodes"][:2]] == ["All GPU work", "main (train.py:7)"]


def test_it_replaces_an_earlier_page_but_no_other_file(stepprof, trace, tmp_path):
    page = tmp_path / "page.html"
    for _ in range(2):
        assert f"wrote {page}" in stepprof("report", "--html", "-o", page, trace).stderr
    assert page.read_text().startswith(SIGNATURE)

    page.write_text("<!DOCTYPE html>mine")
    assert "--force" in stepprof("report", "--html", "-o", page, trace, status=1).stderr
    assert page.read_text() == "<!DOCTYPE html>mine"


def test_on_a_terminal_it_goes_to_a_file(trace, tmp_path):
    controller, terminal = pty.openpty()
    command = [STEPPROF, "report", "--html", trace]
    try:
        subprocess.run(command, cwd=tmp_path, stdout=terminal, check=True, timeout=60 * SLOWDOWN)
    finally:
        os.close(terminal)
        os.close(controller)
    assert (tmp_path / "stepprof-report.html").read_text().startswith(SIGNATURE)


@pytest.mark.parametrize(
    ("mistake", "advice"), [("--json", "choose one of"), ("out.html", "--html -o out.html")]
)
def test_a_mistaken_command_line_gets_advice(stepprof, trace, mistake, advice):
    assert advice in stepprof("report", "--html", mistake, trace, status=2).stderr
