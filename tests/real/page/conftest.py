import pytest

from . import chromium


@pytest.fixture(scope="package")
def browser(tmp_path_factory, loopback_only):
    with chromium.started(tmp_path_factory.mktemp("chromium"), loopback_only) as started:
        yield started


@pytest.fixture
def html(stepprof):
    """Writes the page for these arguments of `stepprof report`, and returns its path."""

    def write(*arguments, **options):
        return (
            stepprof("report", "--html", "-o", "page.html", *arguments, **options).folder
            / "page.html"
        )

    return write


@pytest.fixture
def browse(browser):
    """Opens a file. Whatever a test does there, the page may log nothing and ask for nothing."""
    tabs = []

    def open_file(path, **options):
        tabs.append(chromium.Tab(browser, path, **options))
        return tabs[-1]

    yield open_file
    for tab in tabs:
        tab.close()
        assert tab.complaints == []
        assert tab.requests == [tab.address]


@pytest.fixture
def show(html, browse):
    return lambda *arguments, **options: browse(html(*arguments), **options)
