"""The frames in which echo leaks, and those in which the talker is cut."""

import numpy as np
from scipy.ndimage import median_filter, minimum_filter1d, uniform_filter1d

from rtlms.analysis.masks import Mask, bridged, runs, widened
from rtlms.arrays import Floats
from rtlms.measurement.audit.activity import Activity, peaks
from rtlms.measurement.audit.frames import FRAME, Powers
from rtlms.measurement.audit.observer import Context

#: Echo leaks when less than the first is removed. Behind a canceller that usually removes much, it
#: leaks when that falls by the last, to under the second.
LEAK_DB, LEAK_AT_MOST_DB, FALL_DB = 15.0, 21.0, 12.0
#: What gets through must be so many times what the talker and the noise account for.
SIGNIFICANT = 3.0
#: A suppressor or a limiter spreads this share of a talker into other cells.
SPILL = 2e-3
#: At some moment of a leak, it must reach this share of the echo's peak.
AUDIBLE = 5e-4
#: The echo's cells must hold this share of its power.
LEAST_CELLS = 0.01
#: A leak has so much evidence. It goes on through a short gap, and through a longer one in which
#: the echo pauses or hides behind the talker.
LEAST_LEAK, SHORT_GAP, PAUSE = FRAME.count(0.2), FRAME.count(0.1), FRAME.count(1.2)
#: Automatic gain is followed over the first time, and what is kept up over the second.
GAIN_SPAN, LASTING = FRAME.count(0.3), FRAME.count(4)
#: It stays the same this near to a talker. A suppressor lowers noise by at most that factor.
NEARBY, DEEPEST = FRAME.count(1), 100.0
#: The output's noise is the least that it is for so long.
FLOOR_SPAN = FRAME.count(2)
#: The noise comes through itself if it does in this share of the frames.
NOISE_PASSES = 0.15
#: A word is cut when it loses the first for so long, and the second over all.
CUT_DB, WHOLE_CUT_DB, LEAST_CUT = 15.0, 10.0, FRAME.count(0.2)


def local_gains(powers: Powers, activity: Activity, gain: float) -> Floats:
    """The run's gain or, where automatic gain has raised it, that of the moment.

    The nearest talker shows that, and so does the noise where it comes through itself. Comfort
    noise and suppressed noise count only by what they keep up, since a leak lifts them too.
    """
    at, known = np.arange(len(powers.coherent_gain)), powers.coherent_gain > 0

    def followed(values: Floats, where: Mask, span: int) -> Floats:
        if np.count_nonzero(where) < GAIN_SPAN:
            return np.zeros(len(at))
        return np.asarray(np.interp(at, at[where], median_filter(values[where], span)))

    quiet, coherent = known & ~activity.talk, powers.coherent
    talker = followed(powers.voice_gain, activity.clear_talker, 3 * GAIN_SPAN)
    noise = followed(powers.coherent_gain * coherent, known, GAIN_SPAN)
    lasting: Floats = np.zeros(len(at))
    if np.count_nonzero(quiet & coherent) > NOISE_PASSES * np.count_nonzero(quiet):
        lasting = followed(powers.cell_gain, quiet, LASTING)
    # Just before and after a talker, the noise shows how much a suppressor takes from it.
    pauses = quiet & coherent & activity.far_quiet & widened(activity.clear_talker, NEARBY, NEARBY)
    if np.count_nonzero(pauses) >= GAIN_SPAN / 2:
        lasting *= np.clip(np.median(talker[pauses] / powers.coherent_gain[pauses]), 1, DEEPEST)
    return np.asarray(np.max([noise, lasting, talker], axis=0).clip(gain))


def find_leaks(
    context: Context, powers: Powers, activity: Activity, gain: float
) -> tuple[Mask, Floats]:
    """The frames of leaks, and the share of the echo's power that gets through in each frame."""
    gains = local_gains(powers, activity, gain)
    echo, beside, output = (
        uniform_filter1d(each, 3).clip(1e-60)
        for each in (powers.echo_cells, powers.residual_beside, powers.output_beside / gains)
    )
    share, doubt = np.maximum(output - beside, 0) / echo, SIGNIFICANT * beside / echo
    doubt += SPILL * powers.residual / (powers.echo + 1e-60)
    visible = powers.echo_cells > LEAST_CELLS * powers.echo
    # Where the talker fills the echo's cells too, only the waveform tells the two apart.
    masked = ~visible | (doubt > np.maximum(share, 10 ** (-LEAK_AT_MOST_DB / 10)))
    share = np.where(masked, powers.echo_gain / gains, share)
    doubt = np.where(masked, SIGNIFICANT * powers.echo_gain_chance / gains, doubt)
    # With no talker, all that stands above the noise is echo, distorted echo too.
    plain = activity.clear_echo & activity.alone
    heard, noise = powers.mic + 1e-60, np.maximum(context.noise, _floor(context, powers) / gains)
    share = np.where(plain, np.maximum(powers.output / gains - noise, 0) / heard, share)
    doubt = np.where(plain, SIGNIFICANT * noise / heard, doubt)
    judged = activity.clear_echo
    usual = float(np.median(share[judged])) if judged.any() else 1.0
    limit = np.clip(
        usual * 10 ** (FALL_DB / 10), 10 ** (-LEAK_AT_MOST_DB / 10), 10 ** (-LEAK_DB / 10)
    )
    leaking = judged & (share > np.maximum(limit, doubt))
    tight = judged & (np.maximum(share, doubt / SIGNIFICANT) < limit / 2)
    leaks, audible = _stretches(leaking, tight, LEAST_LEAK), AUDIBLE * peaks(powers.echo)
    for start, stop in runs(leaks):
        leaks[start:stop] = (leaking * share * powers.echo > audible)[start:stop].any()
    return leaks, share * judged


def _floor(context: Context, powers: Powers) -> Floats:
    """The output's own noise, as far as the microphone's pauses let it show."""
    mic, output = (minimum_filter1d(each, FLOOR_SPAN) for each in (powers.mic, powers.output))
    return np.asarray(output * np.minimum(SIGNIFICANT * context.noise / (mic + 1e-60), 1))


def find_cuts(powers: Powers, activity: Activity, gain: float) -> Mask:
    cut = powers.kept < 10 ** (-CUT_DB / 10) * gain * powers.residual
    cuts = _stretches(activity.clear_talker & cut, activity.clear_talker & ~cut, LEAST_CUT)
    for span in (slice(*each) for each in runs(cuts)):
        kept, spoken = (
            each[span] @ activity.clear_talker[span] for each in (powers.kept, powers.residual)
        )
        cuts[span] = kept < 10 ** (-WHOLE_CUT_DB / 10) * gain * spoken
    return cuts


def _stretches(failing: Mask, passing: Mask, least: int) -> Mask:
    """Runs of failing frames, joined across frames that testify to neither."""
    joined = bridged(failing, SHORT_GAP)
    for start, stop in runs(joined):
        joined[start:stop] = np.count_nonzero(failing[start:stop]) > 2
    joined = bridged(joined, PAUSE, passing & np.roll(passing, 1))
    for start, stop in runs(joined):
        joined[start:stop] = np.count_nonzero(failing[start:stop]) >= least
    return joined
