"""The timeline and the flame graph, under a mouse and a keyboard."""

import pytest

from . import samples
from .canvas import Canvas


@pytest.fixture
def tab(show, tmp_path):
    trace = samples.blocked_by_item()
    samples.counter(trace, "Power (W)", [(0, 312), (29_000, 100)])
    samples.counter(trace, "Throttle reasons", [(0, 0x24), (10_000, 0x1)])
    return show(trace.save(tmp_path / "trace.json"))


@pytest.fixture
def canvas(tab):
    return Canvas(tab)


def test_wheel_buttons_and_keys_zoom(tab, canvas):
    whole, width = canvas.picture(), canvas.widest("compute")["width"]
    assert canvas.extent.startswith("30.0 ms")
    assert width == pytest.approx((canvas.element.bounding_box()["width"] - 168) / 10, abs=4)

    canvas.point_at("compute")
    canvas.mouse.wheel(0, -173)
    tab("#timeline .extent").filter(has_text="15.0 ms").wait_for()
    assert canvas.widest("compute")["width"] == pytest.approx(2 * width, abs=8)
    tab.button("#timeline", "Show all").click()
    assert canvas.picture() == whole

    tab.button("#timeline", "Zoom in").click()
    by_button = canvas.picture()
    assert by_button != whole
    canvas.element.press("0")
    assert canvas.picture() == whole
    canvas.element.press("w")
    assert canvas.picture() == by_button
    canvas.element.press("d")
    assert canvas.picture() != by_button


def test_dragging_pans_and_with_shift_zooms_to_a_range(tab, canvas):
    tab("#timeline").get_by_label("Step", exact=True).select_option("6")
    before = canvas.widest("compute")
    x, y = canvas.point_at("compute")
    canvas.mouse.down()
    canvas.mouse.move(x + 200, y, steps=4)
    canvas.mouse.up()
    assert canvas.widest("compute")["left"] == pytest.approx(before["left"] + 200, abs=2)
    assert not tab(".details").is_visible()

    tab.page.keyboard.down("Shift")
    canvas.mouse.down()
    canvas.mouse.move(x + 250, y, steps=4)
    canvas.mouse.up()
    assert canvas.widest("compute")["width"] > 1000


def test_hovering_outlines_a_kernel_and_gives_its_python_stack(tab, canvas):
    plain = canvas.picture()
    canvas.point_at("compute")

    assert canvas.picture() != plain
    assert tab.text("#tooltip .title") == "matmul"
    assert "3.00 ms" in tab.text("#tooltip")
    stack = ["linear linear.py:125", "forward model.py:12", "main train.py:30"]
    assert tab("#tooltip li").all_inner_texts() == stack
    assert tab("#tooltip li.own").all_inner_texts() == stack[1:]
    canvas.mouse.move(0, 0)
    assert not tab("#tooltip").is_visible()
    assert canvas.picture() == plain


def test_counters_give_their_values(tab, canvas):
    canvas.point_at("accent")
    assert tab.text("#tooltip").split("\n") == ["Power (W)", "312"]
    canvas.point_at("sync")
    assert tab.text("#tooltip").split("\n") == ["Throttle reasons", "power cap, heat"]
    assert canvas.widest("sync")["width"] < canvas.widest("accent")["width"] / 2


def test_a_kernel_leads_to_its_launch_and_back(tab, canvas):
    canvas.click("compute")
    assert "cudaLaunchKernel, 460 µs earlier" in tab.text(".details")
    tab.button(".details", "Go to its launch").click()
    assert tab.text(".details .title") == "cudaLaunchKernel"
    tab.button(".details", "Go to its GPU work").click()
    assert tab.text(".details .title") == "matmul"

    tab.page.keyboard.press("ArrowRight")
    assert tab.text(".details .title") == "softmax"
    tab.page.keyboard.press("f")
    assert canvas.extent.startswith("1.67 ms")
    tab.page.keyboard.press("Escape")
    assert not tab(".details").is_visible()


def test_search_dims_the_rest_and_steps_through_matches(tab, canvas):
    width, query = canvas.widest("compute")["width"], tab("#timeline input")
    query.fill("SOFTMAX")
    assert tab.text("#timeline .tally") == "3 found"
    assert canvas.widest("compute")["width"] == pytest.approx(width / 3, abs=4)

    query.press("Enter")
    query.press("Enter")
    assert tab.text("#timeline .tally") == "2 of 3"
    assert "in step 6" in tab.text(".details")
    for text, found in (("model.py:12", 6), ("model.py:1", 0), ("nothing", 0)):
        query.fill(text)
        assert tab.text("#timeline .tally") == f"{found} found"


def test_a_findings_line_and_a_step_lead_to_the_timeline(tab):
    tab.button("#findings", "Show train.py:30").click()
    assert tab("#timeline input").input_value() == "train.py:30"
    assert "main /home/me/train.py:30" in tab.text(".details")
    assert tab("#timeline").bounding_box()["y"] < 500
    assert tab("#timeline canvas").evaluate("canvas => canvas === document.activeElement")

    tab.button("#breakdown", "Step 6").click()
    assert Canvas(tab).extent == "10.6 ms from 9.7 ms"
    assert tab("#timeline").get_by_label("Step", exact=True).input_value() == "6"


def test_the_flame_graph_is_by_python_stack_and_zooms(tab):
    def shares():
        widths = {
            box.inner_text(): box.bounding_box()["width"] for box in tab(".boxes button").all()
        }
        return {name: round(width / widths["All GPU work"], 2) for name, width in widths.items()}

    assert shares() == {
        "All GPU work": 1,
        "main (train.py:30)": 1,
        "forward (model.py:12)": 0.67,
        "matmul": 0.67,
        "softmax": 0.22,
        "Memcpy HtoD (Pinned -> Device)": 0.11,
    }
    tab.page.get_by_label("Library frames").check()
    assert shares()["linear (linear.py:125)"] == 0.67
    tab("#flame input[type=search]").fill("ma")
    assert tab.text("#flame .tally") == "100% of GPU time"

    tab.button("#flame", "softmax").hover()
    assert "3.00 ms, 22%" in tab.text("#tooltip")
    tab.button("#flame", "softmax").click()
    assert shares() == {"All GPU work": 1, "main (train.py:30)": 1, "softmax": 1}
    for key in ("ArrowUp", "Enter"):
        tab.page.keyboard.press(key)
    assert shares()["softmax"] == 0.22


def test_without_python_the_flame_graph_is_by_range(show, tmp_path):
    trace = samples.blocked_by_item()
    trace.events = [event for event in trace.events if event.get("cat") != "python_function"]
    tab = show(trace.save(tmp_path / "trace.json"))

    assert "forward" in tab(".boxes button").all_inner_texts()
    assert "no Python stacks" in tab.text("#flame")


# Counts what one frame draws. That, unlike a time, is the same on a busy machine.
COUNT_BOXES = """() => {
    const {prototype} = CanvasRenderingContext2D, {fillRect} = prototype;
    window.boxes = 0;
    prototype.fillRect = function(...box) { window.boxes++; fillRect.apply(this, box); };
}"""


def test_a_huge_trace_keeps_whole_steps_and_draws_no_more_than_its_pixels(show, tmp_path):
    tab = show(samples.flood(tmp_path / "flood.json", steps=4, launches=60_000))
    canvas = Canvas(tab)

    assert "the first 3 of 4 steps: 360,000 of 480,000 spans" in tab.text("#timeline .callout")
    assert canvas.extent.startswith("1.80 s")
    tab.settle()
    tab.page.evaluate(COUNT_BOXES)
    canvas.element.press("w")
    tab.settle()
    assert 1000 < tab.page.evaluate("boxes") < 10_000
    for step, found in ((3, "60,000"), (4, "0")):
        tab("#timeline input").fill(f"kernel_of_step_{step}")
        assert tab.text("#timeline .tally") == f"{found} found"
    assert "kernel_of_step_4" in tab.text("#flame")


def test_one_step_that_is_too_large_is_cut_and_said_to_be(show, tmp_path):
    tab = show(samples.flood(tmp_path / "flood.json", steps=1, launches=210_000))

    assert "part of the first step: 400,000 of 420,000 spans" in tab.text("#timeline .callout")
    assert Canvas(tab).extent.startswith("2.00 s")
