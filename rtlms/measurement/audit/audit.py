from rtlms.dsp.buffer import Excerpt
from rtlms.measurement.measurement import Measurement
from rtlms.snapshot import Processed
from rtlms.tracking.interval import Interval


class Audit:
    def __init__(self, samplerate: int, mic: int, run: Measurement) -> None:
        pass

    def add(self, now: Interval, output: Excerpt) -> None:
        pass

    def result(self) -> Processed:
        return Processed()
