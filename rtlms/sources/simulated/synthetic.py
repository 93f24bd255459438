"""Seeded rooms, lines, voices and music, for the demo, the tests and the benchmarks.

The same arguments always give the same float32 samples. Only NumPy is used, so the demo starts
quickly.
"""

import functools
import itertools

import numpy as np

from rtlms.analysis.arrivals import SPEED_OF_SOUND_M_S
from rtlms.arrays import Floats

#: The root mean square of `speech` and `music`: -26 dB, which leaves room for their peaks.
LEVEL = 0.05

#: Amplitude falls by 60 dB in this many time constants.
_TIME_CONSTANTS_IN_T60 = 3 * np.log(10)
#: A loudspeaker sends this share of its forward amplitude to the walls.
_OFF_AXIS_GAIN = 0.5
#: Single reflections give way to the diffuse tail over this span after the direct sound.
_MIXING_S = (0.006, 0.030)
_PLANE_WAVES = 12
_SINC_HALF_WIDTH = 12

#: The first three formants of six vowels of a low voice, in Hz.
_VOWELS_HZ = np.array(
    [
        (720, 1150, 2500),
        (520, 1850, 2500),
        (290, 2250, 2950),
        (540, 880, 2450),
        (320, 900, 2300),
        (480, 1400, 2400),
    ]
)
_FORMANT_WIDTHS_HZ = (90, 120, 170, 250)


def convolve(signal: Floats, response: Floats) -> Floats:
    """What microphones hear of `signal`, cut to its length.

    A `(taps,)` response gives `(frames,)`, and a `(mics, taps)` one gives `(frames, mics)`.
    """
    size = 1 << (len(signal) + response.shape[-1]).bit_length()
    spectrum = np.fft.rfft(signal.astype(float), size) * np.fft.rfft(response.astype(float), size)
    return np.fft.irfft(spectrum, size)[..., : len(signal)].T.astype(np.float32, order="C")


def room_response(
    samplerate: int,
    length_s: float = 0.2,
    *,
    t60_s: float = 0.4,
    distance_m: float = 1.0,
    mics: int = 1,
    spacing_m: float = 0.15,
    loudspeaker_shift_m: float = 0.0,
    seed: int = 0,
) -> Floats:
    """The paths from a loudspeaker to a row of microphones in a box-shaped room: `(mics, taps)`.

    Lag 0 is the instant of playing. The first microphone is `distance_m` in front of the
    loudspeaker and the others stand beside it. `seed` picks the room, so two calls that differ only
    in `distance_m` are one room with the microphones moved, and two that differ only in
    `loudspeaker_shift_m` (sideways) are a stereo pair. The direct sound has a gain of 0.3 at 1 m.
    """
    rng = np.random.default_rng(seed)
    size_m = rng.uniform((5.5, 4.0, 2.6), (7.0, 5.0, 3.2))
    home = rng.uniform((0.7, 1.2, 0.8), (1.3, 1.8, 1.2))
    loudspeaker = home + np.array([0, loudspeaker_shift_m, 0])
    time_s = np.arange(round(length_s * samplerate)) / samplerate
    size = 1 << (len(time_s) + samplerate // 10).bit_length()
    hz = np.fft.rfftfreq(size, 1 / samplerate)

    # The diffuse field is noise from many directions, so it changes gradually with position.
    directions = rng.standard_normal((_PLANE_WAVES, 2, 3))
    directions /= np.linalg.norm(directions, axis=-1, keepdims=True)
    waves = np.fft.rfft(rng.standard_normal((_PLANE_WAVES, size), dtype=np.float32))
    # Image sources arrive with an energy of 4 pi c / V a second, before the walls' losses.
    density = 4 * np.pi * SPEED_OF_SOUND_M_S / size_m.prod() / samplerate / _PLANE_WAVES
    envelope = np.sqrt(density) * np.exp(-_TIME_CONSTANTS_IN_T60 * time_s / t60_s)

    paths = np.empty((mics, len(time_s)))
    for index in range(mics):
        mic = home + np.array([distance_m, index * spacing_m, 0])
        lags_s = (directions[:, 0] @ mic + directions[:, 1] @ loudspeaker) / SPEED_OF_SOUND_M_S
        phase = (2 * np.pi * np.outer(lags_s, hz)).astype(np.float32)
        diffuse = np.fft.irfft((waves * (np.cos(phase) - 1j * np.sin(phase))).sum(axis=0))
        direct_s = np.linalg.norm(mic - loudspeaker) / SPEED_OF_SOUND_M_S
        mixed = np.interp(time_s - direct_s, _MIXING_S, (0, 1))
        images = _image_sources(size_m, loudspeaker, mic, t60_s, samplerate, len(time_s))
        tail = _OFF_AXIS_GAIN * envelope * diffuse[: len(time_s)]
        paths[index] = np.sqrt(1 - mixed) * images + np.sqrt(mixed) * tail
    spectrum = 0.3 * np.fft.rfft(paths, size) * _high_pass(hz, 70)
    return np.fft.irfft(spectrum)[:, : len(time_s)].astype(np.float32)


def _image_sources(
    size_m: Floats, source: Floats, mic: Floats, t60_s: float, samplerate: int, taps: int
) -> Floats:
    """The direct sound and up to two bounces along each axis, each at its exact time."""
    cells = np.array(list(itertools.product(range(-2, 3), repeat=3)))
    images = cells * size_m + np.where(cells % 2, size_m - source, source)
    metres = np.maximum(np.linalg.norm(images - mic, axis=1), 0.05)
    arrival_s = metres / SPEED_OF_SOUND_M_S
    reflected = _OFF_AXIS_GAIN * np.exp(-_TIME_CONSTANTS_IN_T60 * arrival_s / t60_s)
    gains = np.where(cells.any(axis=1), reflected, 1) / metres
    lags = arrival_s[:, None] * samplerate
    index = np.ceil(lags).astype(int) + np.arange(-_SINC_HALF_WIDTH, _SINC_HALF_WIDTH)
    window = np.cos(np.pi / 2 * (index - lags) / _SINC_HALF_WIDTH) ** 2
    pulses = gains[:, None] * np.sinc(index - lags) * window
    inside = (index >= 0) & (index < taps)
    return np.bincount(index[inside], pulses[inside], taps).astype(float)


def _high_pass(hz: Floats, corner_hz: float) -> np.typing.NDArray[np.complex128]:
    """A causal second-order Butterworth response."""
    s = 1j * hz / corner_hz
    return np.asarray(s**2 / (s**2 + np.sqrt(2) * s + 1))


def line_response(samplerate: int, length_s: float = 0.016, *, seed: int = 0) -> Floats:
    """A telephone hybrid's echo, `(taps,)`: 2 ms of zeros, then 6 ms of ringing, then zeros.

    It returns 10 dB less than it is sent.
    """
    rng = np.random.default_rng(seed)
    time_s = np.arange(round(length_s * samplerate)) / samplerate - 0.002
    hz, decay_s, gain = rng.uniform((300, 0.0003, -1), (3400, 0.0016, 1), (6, 3)).T[..., None]
    ringing = gain * np.exp(-np.abs(time_s) / decay_s) * np.sin(2 * np.pi * hz * time_s)
    path = ringing.sum(axis=0) * ((time_s >= 0) & (time_s < 0.008))
    band = np.fft.rfftfreq(8 * len(path), 1 / samplerate) < 3400
    gain_in_band = np.sqrt(np.mean(np.abs(np.fft.rfft(path, 8 * len(path))[band]) ** 2))
    return np.asarray(path * 10 ** (-10 / 20) / gain_in_band, np.float32)


def speech(samplerate: int, duration_s: float, *, seed: int = 0) -> Floats:
    """Wordless talk, `(frames,)`: pitch pulses and hiss through moving formants, with pauses.

    `seed` picks both the voice and what it says. The pauses hold noise 55 dB down.
    """
    rng = np.random.default_rng(seed)
    frames, hop = round(duration_s * samplerate), 1 << int(np.log2(0.016 * samplerate))
    pitch_hz = rng.uniform(90, 230)
    knots = _syllables(rng, duration_s)
    hops = frames // hop + 2
    voicing, hiss, hiss_hz, intonation, *formants = (
        np.interp(np.arange(hops) * hop / samplerate, knots[0], column) for column in knots[1:]
    )

    jitter = 1 + 0.01 * rng.standard_normal(hops)
    pitch = np.interp(np.arange(frames) / hop, np.arange(hops), pitch_hz * intonation * jitter)
    half_phase = np.pi * (np.cumsum(pitch) / samplerate % 1) + 1e-9
    harmonics = int(min(0.45 * samplerate, 7000) / pitch.max(initial=pitch_hz))
    # The sum of that many equal cosines, in closed form.
    pulses = (np.sin((2 * harmonics + 1) * half_phase) / np.sin(half_phase) - 1) / 2
    noise = rng.standard_normal(frames)

    hz = np.fft.rfftfreq(2 * hop, 1 / samplerate).astype(np.float32)
    tract_scale = (pitch_hz / 110) ** 0.25  # higher voices have shorter throats
    vowel = (voicing[:, None] * _high_pass(hz, 80) / (1 + 1j * hz / 200)).astype(np.complex64)
    for centre, width in zip([*formants, np.full(hops, 3500)], _FORMANT_WIDTHS_HZ, strict=True):
        pole = (tract_scale * centre[:, None]).astype(np.float32)
        vowel *= pole**2 / (pole**2 - hz**2 + 1j * hz * width)
    fricative = hiss[:, None] * hz / (hz + 1000) / (1 + ((hz - hiss_hz[:, None]) / 1800) ** 2)
    breath = 0.04 * np.sqrt(samplerate / 16000)

    window = np.sin(np.pi * (np.arange(2 * hop) + 0.5) / (2 * hop)).astype(np.float32)
    padded = np.zeros((2, (hops + 1) * hop), np.float32)
    padded[:, hop : hop + frames] = pulses + 8 * breath * noise, 25 * breath * noise
    blocks = np.lib.stride_tricks.sliding_window_view(padded, 2 * hop, axis=1)[:, ::hop]
    voiced, unvoiced = np.fft.rfft(blocks * window)
    shaped = np.fft.irfft(voiced * vowel + unvoiced * fricative.astype(np.float32)) * window
    sound = (shaped[:-1, hop:] + shaped[1:, :hop]).ravel()[:frames]
    return _levelled(sound, rng)


def _syllables(rng: np.random.Generator, duration_s: float) -> Floats:
    """Rows of time, voicing, hiss, the hiss's frequency, relative pitch and three formants."""
    knots: list[tuple[float, ...]] = []
    time_s = 0.02
    while not knots or time_s < duration_s:
        count = rng.integers(4, 13)
        for position in range(count):
            stress, hiss_hz = rng.uniform(0.35, 1), rng.uniform(2500, 6500)
            pitch = (1.15 - 0.3 * position / count) * rng.uniform(0.92, 1.08)
            first, second = _VOWELS_HZ[rng.integers(len(_VOWELS_HZ), size=2)]
            glide = first + rng.uniform(0, 0.7) * (second - first)
            knots.append((time_s, 0, 0, hiss_hz, pitch, *first))
            if rng.random() < 0.5:
                knots.append((time_s + 0.02, 0, stress, hiss_hz, pitch, *first))
                time_s += rng.uniform(0.04, 0.11)
                knots.append((time_s, 0, stress, hiss_hz, pitch, *first))
            knots.append((time_s + 0.03, stress, 0, hiss_hz, pitch, *first))
            time_s += rng.uniform(0.09, 0.22)
            pitch *= rng.uniform(0.88, 1.1)
            knots.append((time_s, 0.6 * stress, 0, hiss_hz, pitch, *glide))
            knots.append((time_s + 0.04, 0, 0, hiss_hz, pitch, *glide))
            time_s += rng.uniform(0.041, 0.07)
        time_s += rng.uniform(0.2, 0.6)
    return np.array(knots).T


def music(samplerate: int, duration_s: float, *, seed: int = 0) -> Floats:
    """A small band, `(frames,)`: bass, held chords, a tune, a kick drum and a hi-hat.

    Nearly all of its energy lies in a few low tones, which makes it the hardest reference.
    """
    rng = np.random.default_rng(seed)
    frames, step = round(duration_s * samplerate), round(rng.uniform(0.22, 0.32) * samplerate)
    key = rng.integers(33, 42)
    scale = key + np.add.outer(12 * np.arange(6), [0, 2, 4, 5, 7, 9, 11]).ravel()
    time_s = (np.arange(8 * step) / samplerate).astype(np.float32)
    fade = np.minimum(1, np.minimum(time_s / 0.004, time_s[::-1] / 0.05))

    @functools.cache
    def note(degree: int, decay_s: float) -> Floats:
        hz = 440 * 2 ** (float(scale[degree] - 69) / 12)
        partials = [k for k in range(1, 9) if k * hz < 0.45 * samplerate]
        tone = sum(
            np.sin(2 * np.pi * k * hz * time_s + k * k) * np.exp(-time_s * k**0.5 / decay_s) / k
            for k in partials
        )
        return np.asarray(tone * fade)

    kick = np.sin(2 * np.pi * (50 * time_s - 2 * np.exp(-time_s / 0.03))) * np.exp(-time_s / 0.08)
    sound = np.zeros(frames + len(time_s), np.float32)
    for beat, start in enumerate(range(0, frames, step)):
        span = sound[start : start + len(time_s)]
        if beat % 8 == 0:
            root = int(rng.choice([0, 1, 3, 4, 5]))
            span += 0.3 * sum(note(root + 14 + third, 1.5) for third in (0, 2, 4))
        if beat % 2 == 0:
            span += 0.8 * note(root + int(rng.choice([0, 4, 7])), 0.4) + (beat % 4 == 0) * kick
        if rng.random() < 0.7:
            span += rng.uniform(0.2, 0.45) * note(int(rng.integers(21, 31)), 0.3)
        hat = np.diff(rng.standard_normal(step + 1)) * np.exp(-time_s[:step] / 0.025)
        span[:step] += rng.uniform(0.03, 0.1) * hat
    return _levelled(sound[:frames], rng)


def _levelled(sound: Floats, rng: np.random.Generator) -> Floats:
    """Bring a sound to `LEVEL` and give it a recording's noise floor."""
    rms = np.sqrt(np.sum(np.square(sound, dtype=float)) / max(len(sound), 1)) or 1.0
    floor = 10 ** (-55 / 20) * rng.standard_normal(len(sound), dtype=np.float32)
    return np.asarray(LEVEL * (sound / rms + floor), np.float32)
