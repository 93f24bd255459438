"""The peer: WebRTC's AEC3, as LiveKit's `AudioProcessingModule` runs it."""

import numpy as np
from livekit import rtc

from rtlms.arrays import Floats

FRAMES_A_SECOND = 100
FULL_SCALE = 32768


def process(
    reference: Floats,
    mic: Floats,
    samplerate: int,
    *,
    echo_cancellation: bool = True,
    noise_suppression: bool = False,
    auto_gain_control: bool = False,
) -> Floats:
    """The output for 16-bit frames of 10 ms. It is told nothing, and its latency stays in.

    The signals are (frames,), equally long, with a full scale of 1.
    """
    module = rtc.AudioProcessingModule(
        echo_cancellation=echo_cancellation,
        noise_suppression=noise_suppression,
        auto_gain_control=auto_gain_control,
    )
    size = samplerate // FRAMES_A_SECOND
    far, near = (
        np.clip(np.round(np.pad(signal, (0, -len(mic) % size)) * FULL_SCALE), -32768, 32767)
        .astype(np.int16)
        .reshape(-1, size)
        for signal in (reference, mic)
    )
    for played, heard in zip(far, near, strict=True):
        module.process_reverse_stream(rtc.AudioFrame(played.tobytes(), samplerate, 1, size))
        frame = rtc.AudioFrame(heard.tobytes(), samplerate, 1, size)
        module.process_stream(frame)
        heard[:] = frame.data
    return near.ravel()[: len(mic)] / FULL_SCALE
