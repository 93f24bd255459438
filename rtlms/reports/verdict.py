"""A run's result in one sentence, with the figures behind it. It speaks of the worst microphone."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from rtlms.reports.audit_wording import removed_text
from rtlms.reports.wording import (
    FAIR_ERLE_DB,
    GOOD_ERLE_DB,
    SHARE_WORDS,
    counted,
    delay_text,
    erle_text,
    has_echo,
    swept_db,
    without_talker,
)
from rtlms.runs.encoding import plain
from rtlms.snapshot import Snapshot

Grade = Literal["poor", "fair", "good"]
_GRADES: tuple[Grade, ...] = "poor", "fair", "good"


class Verdict(NamedTuple):
    grade: Grade
    headline: str
    details: str = ""


def judge(snapshot: Snapshot, whole_run: bool) -> Verdict:
    """Of the user's canceller if there is one, or else of the echo path."""
    codes = {finding.code for finding in snapshot.findings if finding.active}
    mics = plain(snapshot.mics)
    audits = [_of_canceller(mic) for mic in mics if mic["processed"]]
    if audits and "swapped" not in codes:
        return min(audits, key=lambda verdict: _GRADES.index(verdict.grade))
    echoes = [mic for mic in mics if has_echo(mic)]
    if not echoes or "swapped" in codes:
        why = "The findings say why." * bool(snapshot.findings)
        return Verdict("poor", "No echo path was identified.", why)
    details = " ".join(_path_details(echoes, whole_run))
    return _of_path(echoes, len(mics), codes, whole_run)._replace(details=details)


def _of_canceller(mic: Mapping[str, Any]) -> Verdict:
    audit = mic["processed"]
    erle_db, cuts = audit["erle_db"], audit["cut_count"] > 0
    later_db = erle_db if audit["converged_erle_db"] is None else audit["converged_erle_db"]
    grade: Grade = "poor"
    if any("start" not in leak["causes"] for leak in audit["leaks"]):
        headline = f"Echo leaks through your canceller{', and it cuts the talker' * cuts}."
    elif audit["half_duplex"]:
        headline = "Your canceller works half-duplex: nobody can interrupt."
    elif cuts:
        grade, headline = "fair", "Your canceller cuts some of the talker's words."
    elif audit["leaks"]:
        grade, headline = "fair", "Echo leaks through your canceller until it has converged."
    elif erle_db is None and not has_echo(mic) and audit["latency_ms"] is not None:
        grade, headline = "good", "This call has no echo for your canceller to remove."
    elif erle_db is None:
        return Verdict("fair", "Your canceller could not be judged.", audit["withheld"]["erle_db"])
    elif later_db < GOOD_ERLE_DB:
        grade, headline = (
            "fair",
            "Your canceller lets no clear echo through, but some sound remains.",
        )
    else:
        grade, headline = "good", "Your canceller works."
    return Verdict(grade, headline, " ".join(_canceller_details(audit)))


def _canceller_details(audit: Mapping[str, Any]) -> Iterator[str]:
    if audit["erle_db"] is not None:
        ours = audit["linear_erle_db"]
        beside = "" if ours is None else f", and a linear filter {ours:z.1f} dB"
        yield f"Where the echo sounds alone, it removes {removed_text(audit['erle_db'])}{beside}."
    if audit["leak_count"]:
        yield f"It has {counted(audit['leak_count'], 'leak')}, lasting {audit['leak_s']:.1f} s."
    if audit["talker_loss_db"] is not None:
        yield f"In double talk it takes {removed_text(audit['talker_loss_db'])} from the talker."


def _of_path(mics: list[dict[str, Any]], count: int, codes: set[str], whole_run: bool) -> Verdict:
    removed = (swept_db(mic) if mic["erle_db"] is None else mic["erle_db"] for mic in mics)
    erles = [each for each in removed if each is not None]
    if missing := count - len(mics):
        return Verdict("poor", f"No echo was found in {missing} of {count} microphones.")
    if len(erles) < len(mics):
        return Verdict("poor", "An echo was found, but how much is removed could not be measured.")
    if min(erles) < FAIR_ERLE_DB:
        remains = "remains" if whole_run else "remained at the end"
        return Verdict("poor", f"An echo was found, but much of the sound {remains}.")
    if any(mic["delay_ms"] is None for mic in mics):
        return Verdict("fair", "An echo was found, but this reference cannot tell its path.")
    if min(erles) < GOOD_ERLE_DB:
        return Verdict("fair", "The echo path is identified, but some sound remains.")
    if "tail_too_short" in codes:
        return Verdict("fair", "The echo path is identified as far as the tail reaches.")
    return Verdict("good", "The echo path is well identified.")


def _path_details(mics: list[dict[str, Any]], whole_run: bool) -> Iterator[str]:
    if delays := sorted(mic["delay_ms"] for mic in mics if mic["delay_ms"] is not None):
        span = " to ".join(dict.fromkeys(f"{delay:z.2f}" for delay in (delays[0], delays[-1])))
        yield f"The delay is {delay_text(mics[0]) if len(mics) == 1 else f'{span} ms'}."
    if explained := [each for each in map(swept_db, mics) if each is not None]:
        yield f"The measured path explains {min(explained):z.1f} dB of the sweep's recording."
    if not (measured := [mic for mic in mics if mic["erle_db"] is not None]):
        return
    worst = min(measured, key=lambda mic: mic["erle_db"])
    amount = "at least " * (len(measured) > 1) + erle_text(worst)
    if not whole_run:
        yield f"In the last seconds, the filter removed {amount} of the microphone's sound."
        return
    yield f"Where the echo sounds alone, the filter removes {amount}."
    for key, share in without_talker(worst["shares"]).items():
        if worst["erle_db"] < GOOD_ERLE_DB and share > 0.5:
            yield f"What remains there is mostly {SHARE_WORDS.get(key, key)}."
