"""One thread reads where another is. tests/real/cpython runs the same on every version."""

import sys

import pytest
from peeks import CHECKS


@pytest.mark.parametrize("check", CHECKS)
def test_a_peek_at_another_thread(run, check):
    check(run, sys.executable)
