"""Counts this process's launches, and their verdicts."""

from collections import Counter

from tiletest._library import Session
from tiletest._report import Report

_LAUNCHES, _FOR_RACES = "launches", "launches checked for races"

tally: Counter[str] = Counter()


def note(session: Session, report: Report) -> None:
    tally[_LAUNCHES] += 1
    if session.looks_for("race"):
        tally[_FOR_RACES] += 1
    for verdict in report.verdicts:
        tally[f"{verdict.backend} ({verdict.executor}) {verdict.verdict}"] += 1


def summary(counts: Counter[str]) -> str:
    launches = counts[_LAUNCHES]
    verdicts = sorted(counts.keys() - {_LAUNCHES, _FOR_RACES})
    return "; ".join(
        [f"{launches} launch{'' if launches == 1 else 'es'}"]
        + [f"{verdict}: {counts[verdict]}" for verdict in verdicts]
    )


def race_summary(counts: Counter[str]) -> str:
    checked, launches = counts[_FOR_RACES], counts[_LAUNCHES]
    if checked == launches:
        return "races were looked for in every launch"
    if checked == 0:
        return "races were not looked for; --strict does that"
    return f"races were looked for in {checked} of {launches} launches"
