"""Makes the README's picture, for `make readme-picture`. Test runs do not collect this file."""

import os
from pathlib import Path

import pytest
from harness import ROOT

pytest_plugins = ["pytorch.conftest"]

SHOWN = ["#summary", "#findings", "#breakdown", "#timeline", "#flame"]
# To fit a README, it leaves out the other sections, and the tables under the breakdown.
TRIM = """shown => {
    for (const part of document.querySelectorAll('main > *, .pairs, .hint, .notes, .source'))
        part.style.display = part.matches(shown) ? '' : 'none';
}"""


def simulate(start_python):
    """The simulator's counters are constant, so they are left out."""
    program = str(Path(__file__).with_name("train.py"))
    job = start_python(program, RANGE="20:23", COLLECT="-gpu", SIM_KERNEL_NS=600_000)
    return job.wait(timeout=300).out


@pytest.mark.parametrize("build", ["cuda13"])
def test_make_the_picture(show, start_python):
    given = os.environ.get("RUN")
    tab = show(Path(given).resolve() if given else simulate(start_python), width=1200)
    tab.page.evaluate(TRIM, ",".join(SHOWN))
    tab.settle()
    tab.page.screenshot(path=ROOT / "docs/page.png", full_page=True)
