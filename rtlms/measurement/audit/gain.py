"""The gain that the processed signal has apart from all cancelling.

A talker who speaks alone shows it. Without one, a canceller's own attenuation looks like a gain,
and so does a noise suppressor's. A gain below 1 then needs two kinds of sound that agree on it, or
noise that comes through more evenly than through any suppressor.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import minimum_filter1d

from rtlms.analysis.masks import Mask
from rtlms.arrays import Floats
from rtlms.dsp.decibels import decibels
from rtlms.measurement.audit.activity import Activity
from rtlms.measurement.audit.frames import FRAME, Powers

#: A kind of sound shows a gain after so long of it. So much of each is kept.
LEAST, KEPT = FRAME.count(0.3), FRAME.count(60)
#: What a canceller attenuates now and then, it passes whole in this quantile of the frames.
OPEN_QUANTILE = 0.8
#: Gains this close agree. One that is lower than the last is a canceller that never opens.
AGREE_DB, LOWEST_DB = 2.0, -18.0
#: A talker alone who comes out fainter than this is muted.
SHUT_DB = -110.0
#: Noise alone shows a gain if it keeps within the first of it, and a suppressor would take more.
EVEN_DB, MILDEST_SUPPRESSION_DB = 0.5, -9.0
#: The most that it ever lets pass is what it keeps up for so long.
OPEN_FOR = FRAME.count(0.1)


class Gains(NamedTuple):
    """The output over the input in dB, in frames of each kind."""

    talker_alone: Floats = np.zeros(0)
    double_talk: Floats = np.zeros(0)
    noise: Floats = np.zeros(0)
    echo: Floats = np.zeros(0)

    def followed_by(self, later: "Gains") -> "Gains":
        return Gains(*(np.r_[a, b][-KEPT:] for a, b in zip(self, later, strict=True)))

    def gain_db(self) -> float | None:
        if len(self.talker_alone) >= LEAST and (alone := np.median(self.talker_alone)) > SHUT_DB:
            return float(alone)
        (usual_talker, talker), (usual_noise, noise), (_, echo) = (
            np.quantile(each, (0.5, OPEN_QUANTILE)).tolist()
            if len(each) >= LEAST
            else [-np.inf] * 2
            for each in self[1:]
        )
        best: float = max(talker, noise)
        if talker > 2 * AGREE_DB:
            return best
        if best > -AGREE_DB:  # the quantile is lifted a little by the echo that comes through
            return float(max(usual_talker, usual_noise, 0.0))
        most_noise, most_echo = _most(self.noise), _most(self.echo)
        if max(most_noise, most_echo) > -AGREE_DB:  # at some time it passes all
            return None
        seconded = [min(talker, noise), echo, most_echo, *[most_noise] * (talker > noise)]
        if best > max(LOWEST_DB, most_noise - AGREE_DB) and any(
            abs(each - best) < AGREE_DB for each in seconded
        ):
            return best
        top = self.noise[self.noise > most_noise - 2 * AGREE_DB]
        if (
            most_noise > MILDEST_SUPPRESSION_DB
            and np.subtract(*np.quantile(top, (0.75, 0.25))) < EVEN_DB
        ):
            return float(np.median(top))
        return None


def _most(gains: Floats) -> float:
    return float(minimum_filter1d(gains, OPEN_FOR).max()) if len(gains) >= OPEN_FOR else -np.inf


def observe_gains(powers: Powers, activity: Activity, frames: Mask) -> Gains:
    talker, talking = decibels(powers.voice_gain), frames & activity.clear_talker
    return Gains(
        talker[talking & activity.far_quiet],
        talker[talking & ~activity.far_quiet],
        decibels(powers.coherent_gain[frames & ~activity.talk & powers.coherent]),
        decibels(powers.output / (powers.mic + 1e-60))[
            frames & activity.clear_echo & activity.alone
        ],
    )
