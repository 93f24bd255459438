"""The list of findings, and the events that mark when each begins and ends."""

from collections.abc import Callable
from dataclasses import asdict, replace

from rtlms.snapshot import Event, Finding

#: A passing finding ends when it has not happened again for this long.
LINGER_S = 1.0


class Board:
    """Holds at most one finding for each code and microphone, with its latest wording."""

    def __init__(self, samplerate: int, mics: int, emit: Callable[[Event], None]) -> None:
        self._linger, self._mics, self._emit = round(LINGER_S * samplerate), mics, emit
        self._findings: dict[tuple[str, int | None], Finding] = {}
        self._ends: dict[tuple[str, int | None], int] = {}

    @property
    def all(self) -> tuple[Finding, ...]:
        return tuple(self._findings.values())

    def name(self, mic: int) -> str:
        """What a message calls a microphone, counted from 1."""
        return "the microphone" if self._mics == 1 else f"microphone {mic}"

    def is_active(self, code: str, mic: int | None = None) -> bool:
        finding = self._findings.get((code, mic))
        return finding is not None and finding.active

    def happen(
        self, frame: int, until: int, code: str, message: str, mic: int | None = None
    ) -> None:
        """Something passing, which stays on the list when it is over."""
        self._begin(frame, Finding(code, message, mic))
        self._ends[code, mic] = until + self._linger

    def state(self, frame: int, code: str, message: str | None, mic: int | None = None) -> None:
        """Something that holds or, with no message, does not, and then leaves the list."""
        if message:
            self._begin(frame, Finding(code, message, mic))
        elif (code, mic) in self._findings:
            self._end(frame, (code, mic))
            del self._findings[code, mic]
            self._ends.pop((code, mic), None)

    def withdraw(self, frame: int, codes: tuple[str, ...]) -> None:
        """Take these off the list, for every microphone."""
        for finding in self.all:
            if finding.code in codes:
                self.state(frame, finding.code, None, finding.mic)

    def expire(self, frame: int) -> None:
        for key in [key for key, end in self._ends.items() if end <= frame]:
            self._end(frame, key)
            del self._ends[key]

    def _begin(self, frame: int, finding: Finding) -> None:
        began = not self.is_active(finding.code, finding.mic)
        self._findings[finding.code, finding.mic] = finding
        if began:
            self._emit(Event(frame, "finding", asdict(finding)))

    def _end(self, frame: int, key: tuple[str, int | None]) -> None:
        if self._findings[key].active:
            self._findings[key] = finding = replace(self._findings[key], active=False)
            self._emit(Event(frame, "finding", asdict(finding)))
