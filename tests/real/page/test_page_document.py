"""The page as a whole: what it may load and run, and how it adapts to its reader."""

import pytest
from traces import Trace

from . import samples
from .canvas import Canvas

HOSTILE = [
    "</script><script>alert(1)</script>",
    "<!--<script>",
    "<img src=x onerror=alert(1)>",
    "line\u2028break",
    "__proto__",
    "constructor",
    "&amp; \"'`${alert(1)} \\u003c @DATA@",
]


@pytest.fixture
def page(html, tmp_path):
    return html(samples.ranks(tmp_path / "ranks", 4, late=2))


def test_names_stay_text(show, tmp_path):
    trace = Trace()
    trace.step(1, 0, 1000 * len(HOSTILE))
    for index, name in enumerate(HOSTILE):
        at = 1000 * index
        trace.range(name, at, 900)
        trace.python(f"/{index}/{name}.py", 1, name, at + 10, 800)
        trace.launch(name, at + 20, at + 30, 900 - index)
    tab = show(trace.save(tmp_path / "<img src=y onerror=alert(2)>.json"))

    for table in (".totals.kernels", ".totals.ranges"):
        tab(f"{table} .more").click()
        assert sorted(tab(f"{table} .name").all_text_contents()) == sorted(HOSTILE)
    assert set(HOSTILE) < set(tab(".boxes button").all_text_contents())
    for index, name in enumerate(HOSTILE):
        tab(".totals.kernels .name").nth(index).click()
        assert name in tab(".details").text_content()
    Canvas(tab).point_at("compute")
    assert tab("#tooltip .title").text_content() in HOSTILE
    assert "<img src=y onerror=alert(2)>" in tab.text(".source")
    assert tab("img").count() == 0
    assert tab("script:not([type='application/json'])").count() == 1


def test_the_policy_stops_what_is_added_to_the_file(page, browse):
    beside = page.with_name("beside.css")
    beside.write_text("body { opacity: 0.5 }")
    added = "<script>document.body.id = 'ran'</script><link rel=stylesheet href=beside.css>"
    page.write_text(page.read_text().replace("</body>", f"{added}</body>"))
    tab = browse(page)

    assert tab("#ran").count() == 0
    assert tab("body").evaluate("body => getComputedStyle(body).opacity") == "1"
    assert len([text for text in tab.complaints if "Content Security Policy" in text]) == 2
    tab.complaints, tab.requests = [], [tab.address]


def test_without_scripts_it_says_what_to_do(page, browse):
    tab = browse(page, java_script_enabled=False)

    assert "stepprof report" in tab.text("#not-drawn")
    assert tab("#not-drawn").is_visible()
    assert not tab("main").is_visible()


def test_a_file_that_was_cut_short_says_so(page, browse):
    page.write_bytes(page.read_bytes()[:-400])
    tab = browse(page)

    assert tab("#not-drawn").is_visible()
    assert "cut short" in tab.text("#not-drawn")
    tab.complaints = []


def test_it_follows_the_systems_theme_until_the_reader_chooses(page, browse):
    def lightness(tab):
        colour = tab("body").evaluate("body => getComputedStyle(body).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0])

    light, dark = browse(page), browse(page, color_scheme="dark")
    assert lightness(dark) < 50 < 200 < lightness(light)
    assert Canvas(dark).picture() != Canvas(light).picture()

    light("#theme").click()
    assert lightness(light) == lightness(dark)
    assert Canvas(dark).picture() == Canvas(light).picture()


def test_it_fits_a_phone(page, browse):
    tab = browse(page, width=360, height=740)

    assert tab.page.evaluate("document.documentElement.scrollWidth") == 360
    assert Canvas(tab).widest("compute")["width"] > 20


def test_the_keyboard_reaches_every_section_and_moves_in_the_heat_map(page, browse):
    tab = browse(page)
    reached = []
    for _ in range(60):
        tab.page.keyboard.press("Tab")
        reached.append(tab.page.evaluate("document.activeElement.closest('section')?.id"))
    assert {"step-times", "breakdown", "ranks", "timeline", "flame"} <= set(reached)

    tab(".heat-frame button").first.focus()
    for key in ("ArrowDown", "ArrowDown", "ArrowRight"):
        tab.page.keyboard.press(key)
    assert tab(":focus").get_attribute("aria-label").startswith("rank 2, straggler, step 6")
    assert tab.text("#tooltip .title") == "rank 2, straggler"
