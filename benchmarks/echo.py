"""Echo reduction beside SpeexDSP.

    python -m benchmarks.echo [DATA] [--sets 4] [--parts]

DATA is a folder with `speech/`, `music/`, `rirs/`, `g168/` and `pairs/`, laid out as
docs/benchmarks.md says. Without it the scenes are generated. The status is 1 if a target is missed.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import soundfile
import soxr
from joblib import Parallel, delayed
from scipy.linalg import solve_toeplitz
from scipy.signal import correlate, fftconvolve

from benchmarks import speex
from rtlms.identifier import Identifier
from rtlms.settings import DEFAULT_ALGORITHM, Settings
from scenes import standard

PARTS = ("nlms", "grza", "vp-grza")
LEAST_LEAD_DB, MEAN_LEAD_DB = 3, 10


def identify(reference, mic, rate, algorithm=DEFAULT_ALGORITHM):
    """The residual and the last snapshot, with defaults and the delay not told."""
    identifier = Identifier(rate, Settings(algorithm))
    residual = np.concatenate((identifier.process(reference, mic), identifier.flush()))
    return residual, identifier.snapshot()


def least_squares(reference, mic, rate, delay_ms):
    """The residual of the best fixed filter for the whole recording, told the delay."""
    x, taps = (
        speex.delayed(reference, round((delay_ms - 12) * rate / 1000), len(mic)),
        Settings().taps(rate),
    )
    lags, residual = correlate(x, x)[len(x) - 1 :][:taps], mic
    lags[0] *= 1 + 1e-9
    for _ in range(8):  # the Toeplitz equations ignore the recording's end; iterating mends that
        change = solve_toeplitz(lags, correlate(residual, x)[len(x) - 1 :][:taps])
        residual = residual - fftconvolve(x, change)[: len(x)]
    return residual


def reductions(scene, scored, parts):
    """Each method's echo reduction in dB, with every signal behind Speex's DC notch."""
    rate, signals = scene.samplerate, (scene.reference, scene.mic, scene.samplerate)
    echo, near = (speex.notch(each, rate)[scored] for each in (scene.echo, scene.near))

    def score(residual):
        return 20 * np.log10(standard.rms(echo) / standard.rms(residual[scored] - near))

    row = {"SpeexDSP": max(map(score, speex.residuals(*signals, scene.delay_ms)))}
    for name in (DEFAULT_ALGORITHM, *(PARTS if parts else ())):
        row[name] = score(speex.notch(identify(*signals, name)[0], rate))
    if parts:
        row["least squares"] = score(speex.notch(least_squares(*signals, scene.delay_ms), rate))
    return row


def scene_row(folder, number, name, parts):
    scene = standard.make(
        name, standard.recorded(number, folder) if folder else standard.generated(number)
    )
    return reductions(scene, scene.scored, parts)


def pair_row(far, talk, parts):
    """A recorded pair from 3 s on; and with a talker added at the microphone's level at 4 s."""
    (reference, rate), (mic, _) = (
        soundfile.read(each) for each in (far, str(far).replace("_far.", "_mic."))
    )
    reference = speex.delayed(reference, 0, len(mic))
    snapshot = identify(reference, mic, rate)[1]
    drift_ppm = snapshot.drift_ppm or 0.0
    delay_ms = snapshot.mics[0].delay_ms - drift_ppm * len(mic) / rate / 1000
    row = reductions(
        standard.Scene(far.stem, rate, delay_ms, reference, mic, 0 * mic),
        slice(3 * rate, None),
        parts,
    )
    talker = soxr.resample(talk, 16_000, rate)
    talker = speex.delayed(talker * standard.rms(mic) / standard.rms(talker), 4 * rate, len(mic))
    residual, disturbed = identify(reference, mic + talker, rate)
    return row, {
        "talker kept, %": 100 * (residual @ talker) / (talker @ talker),
        "drift, ppm": drift_ppm,
        "drift under the talker": disturbed.drift_ppm or 0.0,
    }


def drift_cost_db():
    """What 100 ppm costs a noise probe that is limited to 0.45 of the rate, from 10 s on."""
    material, scores = standard.generated(0), []
    rate, rng = material.samplerate, np.random.default_rng(0)
    spectrum = np.fft.rfft(rng.normal(0, 0.05, 21 * rate))
    spectrum[round(0.9 * len(spectrum)) :] = 0
    probe = np.fft.irfft(spectrum)
    for ppm in 0, 100:
        echo = standard.drifted(fftconvolve(probe, np.pad(material.room, (1168, 0))), ppm)[
            : 20 * rate
        ]
        near = rng.normal(0, standard.rms(echo) * 10 ** (standard.NOISE_DB / 20), len(echo))
        left = identify(probe[: len(echo)], echo + near, rate)[0] - near
        scores.append(20 * np.log10(standard.rms(echo) / standard.rms(left[10 * rate :])))
    return scores


def show(title, columns, rows):
    """Print a Markdown table. `rows` has a dict for each column."""
    print(f"\n| {title} | {' | '.join(columns)} |\n|---|{'---:|' * len(columns)}")
    for name in rows[0]:
        print(f"| {name} | {' | '.join(f'{row[name]:.1f}' for row in rows)} |", flush=True)


def with_leads(rows):
    for row in rows:
        row["lead over SpeexDSP"] = row[DEFAULT_ALGORITHM] - row["SpeexDSP"]
    mean = {name: np.mean([row[name] for row in rows]) for name in rows[0]}
    return [*rows, mean], min(row["lead over SpeexDSP"] for row in rows), mean["lead over SpeexDSP"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument(
        "--sets", type=int, default=standard.SETS, choices=range(1, standard.SETS + 1)
    )
    parser.add_argument("--parts", action="store_true", help="add the other filters to set 1")
    options, parallel, met = parser.parse_args(), Parallel(-1), []
    for number in range(options.sets):
        parts = options.parts and not number
        jobs = (delayed(scene_row)(options.data, number, name, parts) for name in standard.SCORED)
        rows, least, mean = with_leads(parallel(jobs))
        show(f"set {number + 1}, dB", [*standard.SCORED, "mean"], rows)
        met += [least >= LEAST_LEAD_DB, mean >= MEAN_LEAD_DB]
    if options.data and (pairs := sorted(options.data.glob("pairs/*fst*_far.wav"))):
        talk = standard.recorded(0, options.data).near
        scores, others = zip(
            *parallel(delayed(pair_row)(far, talk, options.parts) for far in pairs), strict=True
        )
        rows, least, mean = with_leads(scores)
        names = [far.stem.removesuffix("_far") for far in pairs]
        show("recorded, dB", [*names, "mean"], rows)
        show("recorded", names, others)
        met += [least >= 0, mean >= 3, min(row["talker kept, %"] for row in others) >= 95]
    still, drifting = drift_cost_db()
    print(f"\nBand-limited noise: {still:.1f} dB without drift, {drifting:.1f} dB with 100 ppm.")
    return not all([*met, drifting >= still - 3])


if __name__ == "__main__":
    sys.exit(main())
