"""What the suppressor does while it is not sure where the echo is, or whether there is one.

before the first lock    whatever follows loud playback is taken for its echo
as a turn begins         the echo may come earlier or later than it did, until the estimate fits
after a jump or a move   the same
after a barge-in         queued playback may never sound
"""

from rtlms.arrays import Floats
from rtlms.canceller.fit import misfit
from rtlms.canceller.sizes import HOP
from rtlms.canceller.state import (
    ERROR,
    ESTIMATE,
    FITTED_ESTIMATE,
    FITTED_REFERENCE,
    MIC,
    NOISE,
    REFERENCE,
    RESIDUAL,
    TINY,
    UNPLACED,
    VOICE_HZ,
    Record,
)
from rtlms.dsp.jit import kernel

#: Playback is loud from -50 dB of full scale on, and its echo may come so much later.
LOUD, ECHO_DELAY = 1e-5, HOP.count(1)
#: An echo would have been found after so much loud playback, or so much sound in the microphone.
PLAYED, HEARD = HOP.count(2), HOP.count(0.9)
#: The microphone sounds when this share of the voice's bins are so many times the noise.
SOUNDING_SHARE, ABOVE_NOISE = 0.2, 10.0
#: The estimate fits if its gain is above this by so many standard errors.
FIT, FIT_SIGMAS = 0.6, 2.0
FITTED_FADE = HOP.fade(5)
#: A hop counts if its echo should be so many times the noise, and this share of its recent peak.
AUDIBLE, LOUD_SHARE, PEAK_FADE = 10.0, 0.03, HOP.fade(5)
#: A turn's delay is in doubt until the estimate has fitted for so long, or at most for so long.
SURE, DOUBT = HOP.count(0.05), HOP.count(1.5)
#: So it is after such a misfit, where the filter usually leaves under this share.
BROKEN, STEADY_SHARE = 0.25, 0.01
#: Playback is not heard if the microphone has under this share of its echo over so long, or if the
#: estimate has not fitted for so long and someone has talked meanwhile.
UNHEARD_SHARE, HEARD_RATE, UNFIT = 0.1, HOP.rate(0.1), HOP.count(0.6)
#: The ERLE is taken over so much of the echo alone, once there is that much.
ALONE_FADE, ALONE, NOBODY = HOP.fade(3), HOP.count(0.3), 0.1
#: The share of the microphone that the filter usually leaves starts here. It spans so long.
FIRST_LEFT, LEFT_RATE = 0.1, HOP.rate(0.5)


@kernel(inline=True)
def is_searching(now: Record) -> bool:
    return bool(now.played_hops < PLAYED and now.heard_hops < HEARD)


@kernel(inline=True, reorder=True)
def cover_first_sound(played: float, s: Floats, now: Record) -> None:
    """`played` is the reference's power. Faint playback is taken to come back as loud as it is."""
    now.quiet_hops = 0 if played > LOUD else now.quiet_hops + 1
    now.blind = now.quiet_hops < ECHO_DELAY
    first, last = int(VOICE_HZ[0] / now.bin_hz), min(int(VOICE_HZ[1] / now.bin_hz), s.shape[1])
    sounding = 0.0
    for k in range(first, last):
        sounding += s[MIC, k] / (s[MIC, k] + ABOVE_NOISE * s[NOISE, k] + TINY)
    now.played_hops += now.quiet_hops == 0
    now.heard_hops += now.blind and sounding > SOUNDING_SHARE * (last - first)
    for k in range(s.shape[1]):
        s[RESIDUAL, k] += s[UNPLACED, k]


@kernel(inline=True, reorder=True)
def follow_turn(s: Floats, now: Record) -> None:
    """Compare the microphone with the echo that it had whenever the estimate fitted."""
    fits = now.fit - FIT_SIGMAS * now.fit_error > FIT
    broken = now.left_share < STEADY_SHARE and misfit(now) > BROKEN and now.unfit_hops < SURE
    if broken and not (now.active or now.doubt_left):  # what passed for a talker was this
        now.doubt_left, now.doubt_wait, now.doubt_fits, now.talk = DOUBT, 0, 0, 0
    expected = mic = error = noise = 0.0
    for k in range(s.shape[1]):
        if fits:
            s[FITTED_ESTIMATE, k] = FITTED_FADE * s[FITTED_ESTIMATE, k] + s[ESTIMATE, k]
            s[FITTED_REFERENCE, k] = FITTED_FADE * s[FITTED_REFERENCE, k] + s[REFERENCE, k]
        coupling = s[FITTED_ESTIMATE, k] / (s[FITTED_REFERENCE, k] + TINY)
        expected, noise = expected + coupling * s[REFERENCE, k], noise + s[NOISE, k]
        mic, error = mic + s[MIC, k], error + s[ERROR, k]
        if now.doubt_left:
            s[RESIDUAL, k] += coupling * s[UNPLACED, k]
    now.expected_peak = max(expected, PEAK_FADE * now.expected_peak)
    loud = mic > 0 and expected > max(AUDIBLE * noise, LOUD_SHARE * now.expected_peak)
    now.unfit_hops = 0 if fits else now.unfit_hops + loud
    now.interrupted = now.unfit_hops > 0 and (now.interrupted > 0 or now.active > 0)
    if loud:
        now.heard_share += HEARD_RATE * (min(mic / expected, 1.0) - now.heard_share)
    if now.doubt_wait:
        now.doubt_wait -= 1
    elif now.doubt_left:
        now.doubt_fits = now.doubt_fits + 1 if fits else 0
        over = now.doubt_fits >= SURE or now.heard_share < UNHEARD_SHARE
        now.doubt_left = 0 if over else now.doubt_left - loud
    if fits and now.talk < NOBODY:
        now.alone_mic = ALONE_FADE * now.alone_mic + mic
        now.alone_error, now.alone_hops = ALONE_FADE * now.alone_error + error, now.alone_hops + 1
    if now.last_left and now.talk < NOBODY:  # a hop later, when a talker has shown
        now.left_share += LEFT_RATE * (now.last_left - now.left_share)
    now.last_left = min(max(error - 2 * noise, TINY) / mic, 1.0) if loud else 0.0
