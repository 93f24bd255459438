"""The rules that weigh evidence, on powers whose cause is known."""

from types import SimpleNamespace

import numpy as np
import pytest

from rtlms.measurement.diagnosis import diagnose
from rtlms.measurement.ledger import Entry
from rtlms.measurement.presence import Presence
from rtlms.tracking.interval import INTERVAL, Levels

BANDS = 12


@pytest.mark.parametrize(
    ("gains", "gated"),
    [([0.01] * BANDS, True), ([0.01] * 4 + [1.0] * 8, False), ([1.0] * BANDS, False)],
    ids=["all bands fall", "the estimate is wrong in some", "none fall"],
)
def test_a_gate_lowers_the_whole_microphone(gains, gated):
    presence, flat, samples = Presence(0, BANDS), np.ones(BANDS), np.ones((1, 8))
    for index in range(60):
        heard = flat * (gains if index % 10 == 9 else 1.0)
        now = SimpleNamespace(
            start=8 * index,
            stop=8 * index + 8,
            gap=False,
            scores=True,
            mic_levels=[Levels(heard.sum())],
            residual_powers=[0.0],
            echo=samples,
            present=samples,
        )
        presence.dips.learn(bands := np.array([flat, flat, flat, heard]))
        presence.update(now, bands)
    assert presence.gated is gated


@pytest.mark.parametrize(("alone_s", "erle_db"), [(0.4, None), (3.0, pytest.approx(30))])
def test_an_erle_between_talk_needs_enough_of_the_echo_alone(alone_s, erle_db):
    count = INTERVAL.count(alone_s)
    sums = Entry(alone=count, mic=count, residual=1e-3 * count, talker=50.0)
    diagnosis = diagnose(sums, tail=0.0, loudest_talk=1.0, gated=False, stepping=False)
    assert (diagnosis.erle_db, diagnosis.named) == (erle_db, {"talker"})
