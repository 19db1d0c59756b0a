"""What every section of the benchmark is given, and what it gives back."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Plan:
    build: Path
    quick: bool  # one short run of each case, at the usual size, and no peer


@dataclass(frozen=True)
class Figure:
    """One measure against its target. A peer is measured in the same run."""

    measure: str
    value: float
    unit: str
    tenfold: float | None = None  # at ten times the size, in the same unit
    peer: str = ""
    peer_value: float | None = None
    at_most: float | None = None
    at_least: float | None = None
    at_any_size: bool = False  # `at_most` holds for `tenfold` too

    @property
    def verdict(self) -> str:
        if self.at_most is not None:
            worst = max(self.value, self.tenfold or 0) if self.at_any_size else self.value
            return "met" if worst <= self.at_most else "MISSED"
        if self.at_least is not None:
            return "met" if self.value >= self.at_least else "MISSED"
        return ""


HEADINGS = ["Measure", "stepprof", "At 10 times the size", "Peer", "Target", ""]


def amount(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    # Adding 0.0 turns a rounded -0.0 into 0.0.
    digits = f"{value:,.0f}" if abs(value) >= 100 else f"{float(f'{value:.3g}') + 0.0:g}"
    return f"{digits} {unit}".strip()


def row(cells: list[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def table_head() -> str:
    return f"{row(HEADINGS)}\n|---|--:|--:|--:|--:|---|"


def table_row(figure: Figure) -> str:
    """Markdown, as docs/performance.md has it."""
    peer = amount(figure.peer_value, figure.unit)
    target = ""
    if figure.at_most is not None:
        target = "≤ " + amount(figure.at_most, "")
    elif figure.at_least is not None:
        target = "≥ " + amount(figure.at_least, "")
    ours = [amount(value, figure.unit) for value in (figure.value, figure.tenfold)]
    return row([figure.measure, *ours, peer and f"{figure.peer}: {peer}", target, figure.verdict])
