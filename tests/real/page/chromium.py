"""Drives the system's Chromium through Playwright. Both run with no network but loopback."""

import contextlib
import os
import shlex
import shutil
import sys
from unittest import mock

import pytest
from commands import write_script
from parts import part

# Playwright already turns off updates, sync, metrics and crash reports, and talks over pipes.
QUIET = ["--no-pings", "--disable-domain-reliability", "--host-resolver-rules=MAP * ~NOTFOUND"]
TIMEOUT_MS = 60_000


@contextlib.contextmanager
def started(folder, prefix):
    """`prefix` is the loopback_only fixture's. `folder` stands in for the home folder."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    package = part("playwright")
    sys.path.append(str(package))
    from playwright.sync_api import sync_playwright

    node = shlex.join([*prefix, str(package / "playwright/driver/node")])
    variables = {
        "PLAYWRIGHT_NODEJS_PATH": str(
            write_script(folder / "node", f'#!/bin/sh\nexec {node} "$@"\n')
        ),
        "PLAYWRIGHT_SKIP_BROWSER_DOWNLOAD": "1",
        "HOME": str(folder),
    }
    with mock.patch.dict(os.environ, variables):
        playwright = sync_playwright().start()
    try:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET, timeout=TIMEOUT_MS)
    finally:
        playwright.stop()


class Tab:
    """A page that is open, with all that it has complained of or asked for."""

    def __init__(self, browser, path, width=1280, height=900, **options):
        self.context = browser.new_context(viewport={"width": width, "height": height}, **options)
        self.context.set_default_timeout(TIMEOUT_MS)
        self.page = page = self.context.new_page()
        self.complaints, self.requests = [], []
        page.on("console", lambda message: self.complaints.append(message.text))
        page.on("pageerror", lambda error: self.complaints.append(str(error)))
        page.on("dialog", lambda dialog: (self.complaints.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: self.requests.append(request.url))
        self.address = path.as_uri()
        page.goto(self.address)

    def __call__(self, selector):
        return self.page.locator(selector)

    def text(self, selector):
        return self(selector).inner_text()

    def button(self, section, name):
        return self(section).get_by_role("button", name=name, exact=True)

    def settle(self):
        """Returns once what is due has been drawn."""
        frames = "done => requestAnimationFrame(() => requestAnimationFrame(done))"
        self.page.evaluate(f"new Promise({frames})")

    def close(self):
        self.context.close()
