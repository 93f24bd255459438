"""The list of findings, and the events that mark when each begins and ends."""

from collections.abc import Callable
from dataclasses import asdict, replace

from rtlms.snapshot import Event, Finding


class Findings:
    """Holds at most one finding for each code and microphone, with its latest wording."""

    def __init__(self, emit: Callable[[Event], None]) -> None:
        self._emit = emit
        self._findings: dict[tuple[str, int | None], Finding] = {}

    @property
    def all(self) -> tuple[Finding, ...]:
        return tuple(self._findings.values())

    def is_active(self, code: str, mic: int | None = None) -> bool:
        finding = self._findings.get((code, mic))
        return finding is not None and finding.active

    def begin(self, frame: int, code: str, message: str, mic: int | None = None) -> None:
        """State a finding, or reword one that is still going on."""
        began = not self.is_active(code, mic)
        self._findings[code, mic] = finding = Finding(code, message, mic)
        if began:
            self._emit(Event(frame, "finding", asdict(finding)))

    def end(self, frame: int, code: str, mic: int | None = None) -> None:
        """It is over, but stays on the list as something that happened."""
        if self.is_active(code, mic):
            self._findings[code, mic] = finding = replace(self._findings[code, mic], active=False)
            self._emit(Event(frame, "finding", asdict(finding)))

    def withdraw(self, frame: int, code: str, mic: int | None = None) -> None:
        """It described a state that no longer holds, so it leaves the list."""
        self.end(frame, code, mic)
        self._findings.pop((code, mic), None)
