"""Which frames can testify to what: the echo alone, double talk, the talker alone, or nobody."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter, minimum_filter1d

from rtlms.analysis.masks import Mask, bridged, widened
from rtlms.arrays import Floats
from rtlms.measurement.audit.frames import FRAME, Powers
from rtlms.measurement.audit.observer import Context
from rtlms.settings import MAX_DELAY_MS

#: One faint word would outweigh all the echo that a good canceller leaves. So this near to a
#: talker, any trace of a residual is theirs. Double talk goes on through a pause this short.
GUARD, TALKSPURT_PAUSE = FRAME.count(0.2), FRAME.count(1)
#: A trace is so many times the noise and, in the echo's cells, that share of the echo.
TRACE, TRACE_SHARE = 2.0, 0.01
#: A residual of so many times its model is a sound from the near end, if it is no talk.
BURST = 8.0
#: The far end plays within this share of its peak power. A canceller may stay shut so long after.
PLAYING_SHARE, HANGOVER = 3e-3, FRAME.count(0.6)
#: Until the echo is known, what follows the reference by up to this may be echo.
LONGEST_DELAY = FRAME.count(MAX_DELAY_MS / 1000)
#: A sound is clear from so many times the noise on, and within this share of the peak around it.
ABOVE_NOISE, CLEAR_SHARE, PEAK_SPAN = 8.0, 0.01, FRAME.count(20)
#: The echo has ended under this share of its peak.
FAINT_ECHO = 3e-4
#: A talker whom the detector missed has this share of the echo around them, for most of so long.
BESIDE_ECHO, LEAST_WORD = 0.02, FRAME.count(0.14)
#: A talker who never pauses lifts the detector's noise. It rises by no more than this in so long.
NOISE_RISE, NOISE_SPAN = 10.0, FRAME.count(40)
#: A talker is clear with this share of the residual in cells that the echo leaves free, and with
#: that share of the echo's peak. Distortion lies where the echo does, and is fainter.
OWN_CELLS, TALKER_SHARE = 0.3, 3e-3


class Activity(NamedTuple):
    alone: Mask  # the echo sounds alone
    both: Mask
    talk: Mask  # the near end sounds, or pauses between words
    clear_echo: Mask
    clear_talker: Mask
    far_quiet: Mask


def peaks(power: Floats) -> Floats:
    return np.asarray(maximum_filter1d(power, PEAK_SPAN))


def find_activity(
    context: Context, powers: Powers, loudest: float, has_echo: bool, has_talker: bool
) -> Activity:
    """`loudest` is the reference's greatest power. Without any echo, double talk is the talker
    while the reference plays.

    The detector learns a talker who speaks from the start as echo. So in a call that `has_talker`,
    a residual that keeps clear of the echo's cells counts as talk too.
    """
    playing = context.played > PLAYING_SHARE * loudest
    unknown = has_echo & (context.modelled == 0) & widened(playing, GUARD, LONGEST_DELAY)
    valid = (context.valid > 0) & ~unknown
    talking, echo_peak = context.talk > 0, peaks(powers.echo)
    noise = context.noise
    if has_talker:
        least = minimum_filter1d(np.where(noise > 0, noise, np.inf), NOISE_SPAN)
        noise = np.minimum(noise, NOISE_RISE * least)
        around = np.maximum(
            ABOVE_NOISE * noise, BESIDE_ECHO * maximum_filter1d(powers.echo, 2 * GUARD)
        )
        free = powers.residual_cells > np.maximum(around, 2 * OWN_CELLS * powers.residual)
        talking |= median_filter(free & (context.clipped == 0) & valid, LEAST_WORD)
    trace = powers.residual > TRACE * noise + TRACE_SHARE * powers.echo
    trace |= powers.residual_cells > TRACE * noise
    echo = (context.echo > 0) & (powers.echo > FAINT_ECHO * echo_peak)
    talk = widened(talking, GUARD, GUARD) & trace
    talk |= bridged(talk & echo, TALKSPURT_PAUSE)
    burst = (context.surprise > BURST) & (powers.kept > powers.output / 2)
    talker = talking & ~widened(context.clipped > 0, GUARD, GUARD)
    talker &= powers.residual_cells > OWN_CELLS * powers.residual
    talker &= powers.residual > np.maximum(ABOVE_NOISE * noise, TALKER_SHARE * echo_peak)
    talker &= powers.residual > CLEAR_SHARE * peaks(powers.residual * talker)
    clear_echo = powers.echo > np.maximum(ABOVE_NOISE * noise, CLEAR_SHARE / 3 * echo_peak)
    return Activity(
        alone=valid & echo & ~talk & ~widened(burst & (context.clipped == 0), 2, 2),
        both=valid & talking & (echo if has_echo else playing),
        talk=talk,
        clear_echo=valid & clear_echo,
        clear_talker=valid & talker,
        far_quiet=valid & ~widened((context.echo > 0) | playing, GUARD, HANGOVER),
    )
