"""`stepprof report` on traces that stepprof recorded on a real H100 (see tests/h100/README.md)."""

import pytest
from harness import ROOT
from reports import MS_NS, only_window

TRACES = ROOT / "tests/h100"
# The kind of each fault, and the line that was marked "# the fault" when its program ran.
FAULTS = {
    "allocation": ("allocation", 18),
    "blocking_item": ("blocking_sync", 18),
    "pageable_copies": ("pageable_copies", 12),
    "slow_input": ("input_bound", 22),
}


def report(stepprof, name):
    return only_window(stepprof("report", "--json", TRACES / name))


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_ranks_first_on_its_line(stepprof, name):
    kind, line = FAULTS[name]
    first = report(stepprof, f"{name}.pt.trace.json.gz")["findings"][0]
    assert (first["kind"], first["line"]) == (kind, f"{name}.py:{line}")


def test_a_healthy_program_gets_no_finding(stepprof):
    assert report(stepprof, "healthy.pt.trace.json.gz")["findings"] == []


def test_the_rank_that_sleeps_is_the_straggler_and_its_host_is_at_fault(stepprof):
    window = report(stepprof, "ddp")
    straggler = window["straggler"]
    assert (straggler["verdict"], straggler["ranks"], straggler["fault"]) == ("found", [1], "host")
    assert straggler["cost_ns"] == pytest.approx(40 * MS_NS, rel=0.1)
    assert window["findings"][0]["kind"] == "straggler"
