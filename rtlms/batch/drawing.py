"""A pair's spectrograms are drawn while it is replayed, as a batch keeps no residual."""

from rtlms.arrays import Floats
from rtlms.reports.sounds import Pictures
from rtlms.worker.listener import Listener


class DrawnPictures(Pictures, Listener):
    def audio(self, mic: Floats, residual: Floats) -> None:
        self.add("mic", mic)
        self.add("residual", residual)

    def processed_audio(self, processed: Floats) -> None:
        self.add("processed", processed)
