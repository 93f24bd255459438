"""Another program's impulse response, as a snapshot with a microphone for each channel."""

from contextlib import closing
from pathlib import Path

import numpy as np

from rtlms.analysis.noise_floor import added_noise
from rtlms.analysis.traces import is_impulsive
from rtlms.errors import UsageError
from rtlms.settings import MAX_MICS, MAX_TAIL_MS, Settings
from rtlms.snapshot import SILENCE_DB, MicState, Snapshot
from rtlms.sources.files.reader import AudioReader

#: A longer file is a recording. Of a shorter one, the longest tail is read.
MAX_FILE_S = 60
#: So much is kept before the first tap that comes within 20 dB of its channel's peak.
LEAD_S, ONSET_SHARE = 0.012, 0.1


def read_response(path: Path) -> Snapshot:
    """Its first sample has lag 0. Its error is the noise that it ends in."""
    with closing(AudioReader(path)) as reader:
        rate, limit = reader.samplerate, MAX_FILE_S * reader.samplerate
        if reader.channels > MAX_MICS:
            raise UsageError(
                f"{path} has {reader.channels} channels, past the limit of {MAX_MICS}.\n"
                "Save them as several files."
            )
        taps = reader.read(limit + 1).T if (reader.frames or 0) <= limit else None
    if taps is not None and not (np.isfinite(taps).all() and taps.any()):
        what = "only silence" if np.isfinite(taps).all() else "samples that are no numbers"
        raise UsageError(f"{path} holds {what}.\nExport the impulse response again.")
    if taps is None or taps.shape[1] > limit or not any(is_impulsive(each, rate) for each in taps):
        raise UsageError(
            f"{path} is no impulse response, which dies away from a pulse within {MAX_FILE_S} s.\n"
            "For a recording, run rtlms replay first."
        )
    sizes = np.abs(taps)
    loud = (sizes > ONSET_SHARE * sizes.max(axis=1, keepdims=True)).any(axis=0)
    first = max(int(loud.argmax()) - round(LEAD_S * rate), 0)
    last = int(np.flatnonzero(taps.any(axis=0))[-1])
    taps = taps[:, first : last + 1][:, : int(MAX_TAIL_MS * rate / 1000)]
    taps = np.pad(taps, ((0, 0), (0, max(round(2 * LEAD_S * rate) - taps.shape[1], 0))))
    response_error, octave_error = map(
        np.array, zip(*(added_noise(each, rate) for each in taps), strict=True)
    )
    delays = 1000 * (first + np.abs(taps).argmax(axis=1)) / rate
    return Snapshot(
        samplerate=rate,
        frames=0,
        settings=Settings(tail_ms=1000 * taps.shape[1] / rate),
        path=taps[:, None],
        ir_offset_samples=first,
        response_error=response_error,
        active_groups=np.ones((len(taps), 1, 1), bool),
        group_size=taps.shape[1],
        drift_ppm=None,
        dropped_frames=0,
        reference_db=(SILENCE_DB,),
        reference_peak_db=(SILENCE_DB,),
        mics=tuple(
            MicState(ms, None, SILENCE_DB, SILENCE_DB, SILENCE_DB, False) for ms in delays.tolist()
        ),
        findings=(),
        octave_error=octave_error[:, None],
    )
