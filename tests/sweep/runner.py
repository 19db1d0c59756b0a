"""Finds the call sites by runs with no fault, chooses the cases, and runs them."""

from __future__ import annotations

import itertools
import os
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from sweep.faults import WAYS, Fault
from sweep.oracle import INCIDENTS, Outcome, falsehoods, harm, is_cupti_stuck, play, unexplained
from sweep.scenarios import Scenario
from sweep.sites import count_sites, site_of

# Most of a run is spent asleep.
WORKERS = 4 * len(os.sched_getaffinity(0))
# Each try lengthens a scenario's pauses by one of these, in case the machine is loaded.
SLOWNESS = (1, 2, 8, 32)


class Baseline(NamedTuple):
    scenario: Scenario
    alone: Outcome
    clean: Outcome
    sites: Counter  # how often every recording reached each


class Result(NamedTuple):
    scenario: Scenario
    fault: Fault
    struck: list[str]  # the injector's lines; none if the fault did not fire
    problems: list[str]
    folder: str

    def __str__(self):
        return f"{self.scenario.name}: {self.fault}: {'; '.join(self.problems)} (see {self.folder})"


def in_parallel(function, items):
    with ThreadPoolExecutor(WORKERS) as pool:
        return list(pool.map(function, items))


def kernel_counts(outcome):
    return {
        name: sum(count for key, count in content.items() if key[0] == "kernel")
        for name, content in outcome.contents.items()
    }


class Runner:
    def __init__(self, folder):
        self.numbers = itertools.count()
        self.folder = folder

    def new_folder(self):
        return self.folder / str(next(self.numbers))

    def record(self, scenario):
        alone = play(scenario, self.new_folder(), library=None)
        assert alone.status == scenario.status, (scenario.name, alone.stderr)
        runs = []
        for slowness in (1, *SLOWNESS, *SLOWNESS[-1:] * 2):
            run = play(scenario.slowed(slowness), self.new_folder())
            assert not list(harm(run, alone)), (scenario.name, run.stderr)
            # On a loaded machine, one of the library's own deadlines can cost it a window.
            reached = {line.split()[0] for line in run.calls}
            is_whole = kernel_counts(run) == scenario.windows and scenario.awaits <= reached
            if is_whole and (not scenario.stalled or run.saved == set(INCIDENTS)):
                runs.append(run)
            if len(runs) == 2:
                sites = count_sites(runs[0].calls) & count_sites(runs[1].calls)
                return Baseline(scenario, alone, runs[0], sites)
        raise AssertionError(f"{scenario.name} gave {kernel_counts(run)}\n{run.stderr}")

    def strike(self, baseline, fault):
        """Harm and falsehood count at once. A miss or a missing reason may be down to timing."""
        scenario, alone, clean, _ = baseline
        for slowness in SLOWNESS:
            folder = self.new_folder()
            run = play(scenario.slowed(slowness), folder, fault.env)
            # A function that appends to a text may also push to an array, which is another site.
            fired = run.calls and site_of(run.calls[0]) == fault.site
            stuck = is_cupti_stuck(run, scenario, fault)
            certain = [*harm(run, alone, stuck), *falsehoods(run, clean)]
            problems = certain or list(unexplained(run, clean, fault))
            if not problems:
                shutil.rmtree(folder)
            if certain or (fired and not problems):
                break
            # How often a thread of ours comes by can depend on the time that it is given.
            if not fired:
                fault = fault._replace(nth=(fault.nth + 1) // 2)
        struck = sorted(set(run.calls)) if fired else []
        return Result(scenario, fault, struck, problems, str(folder))


def faults_at(site, count, full):
    """A later call finds more at stake than the first: a file begun, a window open."""
    calls = {1, 2, (count + 1) // 2, count} if full else {1, count}
    return [Fault(site, n, way) for n in sorted(calls) if n <= count for way in WAYS[site.kind]]


def choose_cases(baselines, full, wanted=lambda site: True):
    """
    Each site fails in every way, in the first scenario that reaches it. In the others, unless
    `full`, each caller only meets one failure of each kind, once.
    """
    cases, seen = [], set()
    for baseline in baselines:
        callers = set()
        for site, count in baseline.sites.items():
            caller = site.kind, site.names[-1]
            if full or site not in seen:
                faults = faults_at(site, count, full)
            else:
                faults = [] if caller in callers else [Fault(site, 1, WAYS[site.kind][0])]
            callers.add(caller)
            if wanted(site):
                cases += [(baseline, each) for each in faults if baseline.scenario.bears(each.way)]
        seen |= set(baseline.sites)
    return cases
