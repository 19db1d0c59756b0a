"""What each section of the page says."""

import json
import re

import pytest
from harness import ROOT, script
from reports import process_line, step_line, write_ledger
from traces import Trace

from . import samples
from .canvas import Canvas

SECTIONS = ["Findings", "Step times", "Breakdown", "Ranks", "Timeline", "Flame graph"]
REAL_TRACES = ROOT.parent / "shared/traces"


@pytest.fixture
def trace(tmp_path):
    return samples.blocked_by_item().save(tmp_path / "trace.json")


def rows_of(tab, table):
    return [row.split("\t") for row in tab(f"{table} tbody tr").all_inner_texts()]


def cells_of(tab, table):
    return [[cell.strip() for cell in row] for row in rows_of(tab, table)]


def test_findings_come_first_with_evidence_apart_from_remedy(show, stepprof, trace):
    (window,) = json.loads(stepprof("report", "--json", trace).stdout)["windows"]
    tab = show(trace)

    assert tab("h2").all_inner_texts() == SECTIONS
    assert not tab("#not-drawn").is_visible()
    assert window["findings"]
    assert tab(".finding h3").all_inner_texts() == [each["headline"] for each in window["findings"]]
    measured, remedy = tab(".finding").first.locator(".columns p").all_inner_texts()
    assert window["findings"][0]["evidence"][1:] in measured
    assert window["findings"][0]["remedy"][1:] in remedy


def test_the_breakdown_has_the_traces_figures(show, trace):
    tab = show(trace)

    parts = {name: figures for name, *figures in cells_of(tab, "#breakdown .split")}
    assert parts["compute"] == ["4.00 ms", "40%"]
    assert parts["copies"] == ["500 µs", "5.0%"]
    assert parts["wall time"] == ["10.0 ms", "100%"]
    assert tab(".figures dd").all_inner_texts() == ["10.0 ms", "45%", "3"]
    assert cells_of(tab, ".totals.kernels") == [
        ["matmul", "3", "9.00 ms", "3.00 ms"],
        ["softmax", "3", "3.00 ms", "1.00 ms"],
    ]
    assert cells_of(tab, ".totals.copies")[0][1:] == ["3", "1.50 ms", "10.0 GB/s"]
    assert cells_of(tab, ".totals.syncs")[0][0].split() == ["train.py:88", "cudaStreamSynchronize"]
    assert cells_of(tab, ".totals.ranges") == [["forward", "3", "1.20 ms", "9.00 ms"]]
    bar = tab(".step-bars .parts").first
    share = bar.locator("i").first.bounding_box()["width"] / bar.bounding_box()["width"]
    assert share == pytest.approx(0.4, abs=0.01)


def test_windows_are_marked_among_the_steps_and_can_be_switched(run, show):
    loop = (
        "repeat 6 { push step launch early sync pop } repeat 9 { push step launch late sync pop }"
    )
    tab = show(run(script(loop), MARKER="nvtx:step", RANGE="3:5,10:13").out)

    def marked(kind):
        labels = tab(f".plot .{kind}").evaluate_all("all => all.map(bar => bar.ariaLabel)")
        return [int(re.match(r"Step (\d+):", label)[1]) for label in labels]

    assert marked("captured") == [3, 4, 10, 11, 12]
    assert marked("current") == [10, 11, 12]
    assert [row[:2] for row in cells_of(tab, ".totals.kernels")] == [["late", "3"]]

    tab.page.get_by_label("Window", exact=True).select_option(index=0)
    assert "3 to 4" in tab.text("h1")
    assert [row[:2] for row in cells_of(tab, ".totals.kernels")] == [["early", "2"]]
    assert tab(".boxes button").last.inner_text() == "early"

    tab(".plot .captured").last.click()
    assert marked("current") == [10, 11, 12]


def test_a_change_of_pace_is_marked_and_said(show, tmp_path):
    steps = (step_line(n, 100 if n < 120 else 125) for n in range(1, 301))
    tab = show(write_ledger(tmp_path / "run/rank0.node.7.jsonl", process_line(), *steps).parent)
    assert tab(".plot .changed").get_attribute("aria-label") == "Step 120: 125 ms"
    assert "From about step 120, steps take 25% longer" in tab.text(".pace-change")


@pytest.mark.parametrize(("count", "cells_each"), [(4, 3), (64, 1), (1024, 1)])
def test_the_heat_map_marks_the_straggler_and_a_missing_rank(show, tmp_path, count, cells_each):
    late = count - 2
    tab = show(samples.ranks(tmp_path / "ranks", count, late, missing=[1]))

    assert tab(".heat-frame button").count() == count * cells_each
    for kind, label in (
        ("late", rf"rank {late}, straggler.*: 990 µs"),
        ("missing", "rank 1.*: missing"),
    ):
        cells = tab(f".heat-frame button.{kind}")
        assert cells.count() == cells_each
        assert re.fullmatch(label, cells.first.get_attribute("aria-label"))
    colour = "cell => getComputedStyle(cell).backgroundColor"
    usual, straggler = tab(".heat-frame button").first, tab(".heat-frame button.late").first
    assert usual.evaluate(colour) != straggler.evaluate(colour)
    assert "1 rank missing: 1" in tab.text("#ranks")

    tab("#ranks").get_by_label("Show").select_option("Compute")
    assert usual.evaluate(colour) == straggler.evaluate(colour)
    assert straggler.get_attribute("aria-label").endswith("4.98 ms")


def test_of_many_ranks_it_holds_the_straggler_and_another_or_those_asked_for(show, tmp_path):
    folder = samples.ranks(tmp_path / "ranks", 12, late=7)
    tab = show(folder)

    assert tab("#timeline .chooser option").all_inner_texts() == ["rank 7 (straggler)", "rank 0"]
    assert "2 of the 12 ranks" in tab.text("#timeline .chooser")
    assert "work_of_7" in tab.text("#flame")
    tab(".heat-frame button").first.click()
    canvas = Canvas(tab)
    canvas.point_at("compute")
    assert "work_of_0" in tab.text("#tooltip")

    chosen = show(folder, "--ranks=3-5")("#timeline .chooser option").all_inner_texts()
    assert sorted(chosen) == ["rank 3", "rank 4", "rank 5"]


def test_a_section_with_no_data_says_why(show, run, tmp_path):
    host_only = Trace()
    host_only.range("idle", 0, 100)
    tab = show(host_only.save(tmp_path / "host.json"))
    assert "No step was timed" in tab.text("#step-times")
    assert "one process" in tab.text("#ranks")
    assert "no GPU work" in tab.text("#flame")
    assert "No claim is made" in tab.text("#findings")
    assert Canvas(tab).widest("range")["width"] > 1000

    tab = show(run(script("repeat 3 { launch a sync }"), MARKER="sync", RANGE="50:60").out)
    assert tab(".empty").all_inner_texts() == ["No window was captured."] * 5
    assert tab(".plot [role=img]").count() == 3


def test_a_run_whose_trace_is_gone_still_has_its_ledgers_figures(show, run):
    job = run(script("repeat 8 { launch a_500us sync }"), MARKER="sync", RANGE="3:5")
    job.trace.path.unlink()
    tab = show(job.out)

    part, time, _ = cells_of(tab, "#breakdown .split")[0]
    assert (part, int(time.removesuffix(" µs"))) == ("compute", pytest.approx(500, rel=0.1))
    assert tab("#timeline .empty").count() == 1


@pytest.mark.skipif(not REAL_TRACES.is_dir(), reason="PyTorch's traces from real GPUs are not here")
@pytest.mark.parametrize("name", ["resnet50_v100_w0.pt.trace.json.gz", "dlrm"])
def test_pytorchs_traces_from_real_gpus_are_drawn(show, name):
    tab = show(REAL_TRACES / name)

    assert tab(".finding").count() > 0
    tab(".totals.kernels .name").first.click()
    assert tab.text(".totals.kernels .name >> nth=0")[:15] in tab.text(".details .title")
    assert max(Canvas(tab).widest(colour)["width"] for colour in ("compute", "comm_exposed")) > 10
    assert tab(".boxes button").count() > 20
