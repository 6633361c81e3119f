"""The runs of one contender on one workload, and how figures are written in Markdown."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from check import FAILED, Finding


@dataclass
class Run:
    seconds: float
    with_start_up: float
    megabytes: float
    round_trips: int = 0


@dataclass
class Result:
    runs: list[Run] = field(default_factory=list)
    finding: Finding = field(default_factory=Finding)
    peer: bool = False

    def __bool__(self) -> bool:
        return bool(self.runs) and self.finding.mark != FAILED

    @property
    def seconds(self) -> float:
        return statistics.median(run.seconds for run in self.runs)

    @property
    def with_start_up(self) -> float:
        return statistics.median(run.with_start_up for run in self.runs)

    @property
    def megabytes(self) -> float:
        return max(run.megabytes for run in self.runs)

    def show(self, figure: str) -> str:
        """`figure` names a property. Empty if the contender has no way to do the job."""
        if not self:
            return self.finding.mark
        value = getattr(self, figure)
        if figure == "megabytes":
            return f"{value:.0f}"
        return f"{value:.{2 if value >= 0.1 else 3}f} {self.finding.mark}".strip()


Results = dict[tuple[str, str], Result]  # By the names of the workload and the contender.
Verdict = tuple[str, str, str, str]


def at_most(what: str, value: float, bound: float, unit: str = "x") -> Verdict:
    return _verdict(what, f"at most {bound:g}{unit}", value, unit, value <= bound)


def at_least(what: str, value: float, bound: float) -> Verdict:
    return _verdict(what, f"at least {bound:g}x", value, "x", value >= bound)


def _verdict(what: str, target: str, value: float, unit: str, met: bool) -> Verdict:
    reached = f"{value:.{2 if unit == 'x' else 0}f}{unit}"
    return what, target, reached, "met" if met else "**missed**"


def verdict_table(verdicts: Iterable[Verdict]) -> str:
    return table(["Measure", "Target", "Reached", "Verdict"], verdicts)


def findings(results: Results) -> str:
    return "\n".join(
        f"- {contender} on {workload}: {result.finding.mark} {result.finding.detail}"
        for (workload, contender), result in results.items()
        if result.finding.mark
    )


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = [header, *rows]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)
