"""Each fallible call of the library fails in turn. No harm is done, and no loss goes unsaid."""

import os
import re

import pytest
from harness import ROOT

from sweep import sites
from sweep.runner import Runner, choose_cases, in_parallel
from sweep.scenarios import ON_EVERY_VERSION, SCENARIOS, cupti_versions

FULL = os.environ.get("SWEEP") == "full"
LEAST_LINES_REACHED = 0.85
# A few sites are reached only when threads happen to meet in one order.
LEAST_SITES_STRUCK = 0.95


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    sites.calls(), sites.hidden_spans()  # once, and not by every worker
    return Runner(tmp_path_factory.mktemp("sweep"))


def sweep(runner, cases):
    """Returns the results in which the fault fired."""

    def strike(case):
        result = runner.strike(*case)
        if result.problems:
            print(f"\n{result}", end="", flush=True)
        return result

    results = in_parallel(strike, cases)
    failures = [each for each in results if each.problems]
    if failures:
        pytest.fail(f"{len(failures)} cases fail, such as {failures[0]}", pytrace=False)
    struck = [each for each in results if each.struck]
    planned, hit = ({each.fault.site for each in group} for group in (results, struck))
    print(f"\n{len(struck)} of {len(results)} faults fired, at {len(hit)} of {len(planned)} sites")
    assert len(hit) >= LEAST_SITES_STRUCK * len(planned), "\n".join(map(str, planned - hit))
    return struck


def test_every_call_fails_in_turn(runner):
    struck = sweep(runner, choose_cases(in_parallel(runner.record, SCENARIOS), FULL))
    fallible = sites.fallible_lines()
    missed = fallible - sites.lines_on(line for each in struck for line in each.struck)
    print(f"{len(fallible) - len(missed)} of {len(fallible)} fallible source lines failed; not:")
    print(" ".join(sorted(missed)))
    assert len(missed) <= (1 - LEAST_LINES_REACHED) * len(fallible)


def depends_on_version(site):
    return site.kind == "cupti" or any("cupti_buffers.c" in name for name in site.names)


@pytest.mark.parametrize("version", cupti_versions())
def test_every_cupti_call_fails_in_turn(runner, version):
    baselines = in_parallel(runner.record, [each.on(version) for each in ON_EVERY_VERSION])
    struck = sweep(runner, choose_cases(baselines, FULL, depends_on_version))
    table = (ROOT / "shim/collect/cupti_api.h").read_text()
    used = {f"cupti{name}" for name in re.findall(r"^ +X\((\w+)\)", table, re.MULTILINE)}
    assert {each.fault.site.function for each in struck if each.fault.site.kind == "cupti"} == used
