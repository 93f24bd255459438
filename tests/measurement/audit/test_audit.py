"""The audit's figures, against the known parts of each call."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import istft, stft

from rtlms.analysis.masks import runs
from rtlms.errors import UsageError
from rtlms.identifier import Identifier
from rtlms.measurement.audit import audit as audit_module
from rtlms.runs.encoding import plain
from scenes import conversations as scene
from scenes.calls import RATE, identify

pytestmark = pytest.mark.filterwarnings("error")


@cache
def conversation(turns="far far both near", seed=3):
    return scene.converse(seed, turns, rates=(RATE,), turn_s=(3.0, 3.5))


def judge(call, output, mic=None, **options):
    return identify(call.reference, call.mic if mic is None else mic, processed=output, **options)


def spans(stretches):
    return np.array([(each.start_s, each.end_s) for each in stretches])


def suppress_noise(call, signal):
    """Takes up to 15 dB from each cell that is near the noise."""
    cells, noise = (stft(each, nperseg=256)[2] for each in (signal, call.noise))
    floor = np.mean(np.abs(noise) ** 2, axis=1, keepdims=True)
    gain = np.maximum(1 - 3 * floor / (np.abs(cells) ** 2 + 1e-30), scene.level(-15))
    return istft(cells * gain, nperseg=256)[1][: len(signal)]


@pytest.mark.parametrize(("latency_ms", "gain_db"), [(0, 0), (12.5, -20), (1500, 9), (-200, -6)])
def test_latency_and_gain_are_found_and_change_no_figure(latency_ms, gain_db):
    call = conversation()
    output = scene.attenuated(call, 25)
    stored = scene.delayed(output, round(latency_ms * RATE / 1000)) * scene.level(gain_db)
    result = judge(call, stored)
    assert result.audit.latency_ms == pytest.approx(latency_ms, abs=0.1)
    assert result.audit.gain_db == pytest.approx(gain_db, abs=0.3)
    assert result.audit.erle_db == pytest.approx(call.erle_db(output), abs=0.5)
    assert result.audit.talker_loss_db == pytest.approx(0, abs=0.5)
    level_db = 10 * np.log10(np.mean(call.echo[call.during("far") & call.echo_sounds()] ** 2))
    assert result.audit.echo_db == pytest.approx(level_db - 25 + gain_db, abs=1.5)
    assert result.codes == {"double_talk"}


def test_the_processed_signals_own_clock_and_a_step_in_its_latency_are_followed():
    call = conversation()
    output = scene.attenuated(call, 25)
    drifting = judge(call, scene.on_another_clock(output, -150)).audit
    assert drifting.drift_ppm == pytest.approx(-150, abs=5)
    stepped = judge(call, np.where(call.between(0, 4), output, scene.delayed(output, 400))).audit
    assert stepped.latency_ms == pytest.approx(50, abs=0.1)
    for audit in drifting, stepped:
        assert (audit.erle_db, audit.leaks) == (pytest.approx(call.erle_db(output), abs=0.7), ())


@pytest.mark.parametrize("seed", [3, 4, 5])
def test_planted_leaks_are_found_alone_and_in_double_talk(seed):
    call = conversation("far far both far near", seed)
    planted = scene.plan_leaks(call, seed)
    result = judge(call, scene.attenuated(call, 40) + scene.leaked(call, planted))
    leaks = result.audit.leaks
    np.testing.assert_allclose(spans(leaks), [each[1:3] for each in planted], atol=0.2)
    np.testing.assert_allclose([e.erle_db for e in leaks], [each[3] for each in planted], atol=2)
    assert all(each[0] == "both" or not e.causes for e, each in zip(leaks, planted, strict=True))
    assert result.audit.between_leaks_erle_db > 28
    assert result.times("echo_leak") == pytest.approx([leaks[0].start_s])


@pytest.mark.parametrize("behind", ["suppressor", "gain", "both", "hiss", "narrow band"])
def test_what_follows_a_canceller_neither_makes_a_leak_nor_hides_one(behind):
    call = conversation()
    output = scene.attenuated(call, 35) + scene.leaked(call, [("far", 4.0, 5.0, 6)])
    if behind in ("suppressor", "both"):
        output = suppress_noise(call, output)
    if behind in ("gain", "both"):
        output = scene.automatic_gain(output, RATE)
    if behind == "hiss":
        output = output + np.random.default_rng(0).normal(0, 5 * call.noise.std(), len(output))
    if behind == "narrow band":
        output = soxr.resample(soxr.resample(output, RATE, 5000), 5000, RATE)
    result = judge(call, output)
    sounding = np.flatnonzero(call.between(4, 5) & call.echo_sounds(-10))[[0, -1]] / RATE
    np.testing.assert_allclose(spans(result.audit.leaks), [sounding], atol=0.2)
    assert "talker_cut" not in result.codes


def test_a_leak_at_the_start_is_its_convergence():
    call = conversation()
    result = judge(call, scene.attenuated(call, 30) + scene.leaked(call, [("far", 0, 2.0, 3)]))
    [leak], first_s = result.audit.leaks, call.echo_sounds().argmax() / RATE
    assert (leak.start_s, leak.causes) == (pytest.approx(first_s, abs=0.2), ("start",))
    assert result.audit.converged_s == pytest.approx(leak.end_s - first_s, abs=0.3)
    assert result.audit.converged_erle_db > 26 > 10 > result.audit.erle_db


@pytest.mark.parametrize("cause", ["delay_jump", "path_moved", "clipping", "drift"])
def test_a_leak_names_what_coincided_with_it(cause):
    """The canceller knows the echo as it was before the change."""
    call = conversation("far far far far")
    later, known, limit = call.between(7, 99), call.echo, np.inf
    if cause == "clipping":
        call = replace(call, reference=call.reference * np.where(call.between(7, 9), 8, 1))
        known = 0.5 * scene.delayed(call.reference, 300)
        limit = 1.1 * np.abs(known[: 7 * RATE]).max()
    echo = {
        "delay_jump": np.where(later, scene.delayed(known, 240), known),
        "path_moved": np.where(later, np.diff(known, prepend=0) - scene.delayed(known, 9), known),
        "drift": scene.on_another_clock(known, 100),
    }.get(cause, known)
    mic = np.clip(echo + call.noise, -limit, limit)
    result = judge(call, mic - known, mic)
    worst = max(result.audit.leaks, key=lambda leak: leak.energy)
    assert worst.causes == (cause,)
    assert cause == "drift" or 6.9 < worst.start_s < 9


def test_the_microphone_itself_removes_nothing_and_never_converges():
    call = conversation()
    result = judge(call, call.mic)
    assert (result.audit.erle_db, result.audit.converged_s) == (pytest.approx(0, abs=0.3), None)
    assert result.audit.linear_erle_db > 6
    assert "never converged" in result.message("echo_leak")


@pytest.mark.parametrize("echo", [1, 0])
@pytest.mark.parametrize("depth_db", [8, 30, 400])
def test_a_mute_is_half_duplex_and_ducking_only_a_loss(depth_db, echo):
    call = replace(conversation(), echo=echo * conversation().echo)
    result = judge(call, scene.half_duplex(call, depth_db))
    assert min(result.audit.talker_loss_db, 100) == pytest.approx(min(depth_db, 100), abs=1)
    assert result.audit.half_duplex == ("talker_cut" in result.codes) == (depth_db > 20)
    assert (result.audit.erle_db is None) == (not echo)


def test_one_cut_word_is_found():
    call = conversation()
    words = runs(call.during("both") & (call.power(call.talk, 0.2) > 0.1 * np.mean(call.talk**2)))
    start = max(words, key=lambda each: each[1] - each[0])[0] / RATE + 0.1
    output = scene.attenuated(call, 35) * np.where(call.between(start, start + 0.6), 0.03, 1)
    audit = judge(call, output).audit
    np.testing.assert_allclose(spans(audit.cuts), [(start, start + 0.6)], atol=0.2)
    assert not audit.half_duplex
    assert audit.talker_loss_db == pytest.approx(call.talker_loss_db(output), abs=1)


@pytest.mark.parametrize("echo", [1, 0])
def test_a_long_monologue_before_the_far_end_speaks_shows_the_gain_and_is_no_double_talk(echo):
    call = conversation("near near near near near near both")
    dither = np.random.default_rng(0).normal(0, 1e-5, len(call.echo))
    output = 0.02 * scene.half_duplex(call := replace(call, echo=echo * call.echo), 30)
    audit = judge(replace(call, reference=call.reference + dither), output).audit
    assert (audit.gain_db, audit.talker_loss_db) == pytest.approx((-34, 30), abs=1)


def test_a_noise_suppressor_is_no_gain_where_nobody_talks():
    call = conversation("far far")
    output = suppress_noise(call, scene.attenuated(call, 20))
    audit = judge(call, output).audit
    assert audit.erle_db == pytest.approx(call.erle_db(output), abs=1)
    assert audit.talker_loss_db is None
    assert "double talk" in audit.withheld["talker_loss_db"]


@pytest.mark.parametrize("gain", [0, 1])
def test_silence_or_another_call_is_not_judged(gain):
    call = conversation()
    result = judge(call, gain * conversation("both both both both both", 9).mic[: len(call.mic)])
    assert result.codes == {"double_talk", "processed_unrelated"}
    assert (result.audit.erle_db, result.audit.talker_loss_db, result.audit.cuts) == (
        None,
        None,
        (),
    )


def test_samples_that_are_lacking_say_nothing_of_the_canceller():
    call = conversation("far far far")
    output = np.where(call.between(5, 99), np.nan, scene.attenuated(call, 20))
    output[RATE] = np.inf
    result = judge(call, output)
    assert result.audit.erle_db == pytest.approx(20, abs=0.7)
    assert result.rows[-1].processed_db is None


def test_each_microphone_has_its_own_and_blocks_of_any_size_give_one_result():
    call = conversation("far both")
    mics = np.c_[call.mic, call.mic, call.mic]
    outputs = np.c_[scene.attenuated(call, 20), call.mic]
    whole, pieces = (judge(call, outputs, mics, block=block) for block in (None, 333))
    audits = [mic.processed for mic in whole.snapshot.mics]
    assert [each and round(each.erle_db) for each in audits] == [20, 0, None]
    assert (pieces.snapshot.mics, pieces.rows) == (whole.snapshot.mics, whole.rows)
    assert [each.mic for each in whole.snapshot.findings if each.code == "echo_leak"] == [2]


@pytest.mark.slow
def test_closing_old_frames_keeps_the_result(monkeypatch):
    call = conversation("far both near far far both far far near far", 6)
    leaks = [("far", 12.0, 21.0, 5), *scene.plan_leaks(call, 6)[-2:]]
    output = 0.5 * (scene.attenuated(call, 35) + scene.leaked(call, leaks))
    whole = judge(call, output).audit
    monkeypatch.setattr(audit_module, "OPEN", 1200)
    closed = judge(call, output).audit
    np.testing.assert_allclose(spans(closed.leaks), spans(whole.leaks), atol=0.1)
    for name in "erle_db", "talker_loss_db", "gain_db", "echo_db", "leak_s", "converged_s":
        assert getattr(closed, name) == pytest.approx(getattr(whole, name), abs=0.3)


def test_a_reset_forgets_the_audit_and_a_wrong_shape_loses_nothing():
    call, identifier = conversation("far far"), Identifier(RATE, processed=1)
    for output in None, call.mic[:-1]:
        with pytest.raises(UsageError, match="processed signal"):
            identifier.process(call.reference, call.mic, output)
    identifier.process(call.reference, call.mic, call.mic)
    assert "echo_leak" in {each.code for each in identifier.snapshot().findings}
    identifier.reset()
    identifier.skip(RATE // 3)
    identifier.process(call.reference, call.mic, scene.attenuated(call, 25))
    identifier.flush()
    snapshot = identifier.snapshot()
    assert "echo_leak" not in {each.code for each in snapshot.findings}
    assert snapshot.mics[0].processed.erle_db == pytest.approx(25, abs=1.5)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    rate=st.sampled_from([1000, 8000, 11025, 44100]),
    seconds=st.floats(0, 1.6),
    scales=st.tuples(
        *[st.sampled_from([0, 1e-3, 1, 32768])] * 2, st.sampled_from([0, 1e-12, 1, 1e11])
    ),
)
def test_any_short_stream_gives_finite_figures_or_reasons(rate, seconds, scales):
    sound = np.random.default_rng(1).normal(0, 0.1, round(seconds * rate) + 1)
    signals = [scale * scene.delayed(sound, 20 * n) for n, scale in enumerate(scales)]
    audit = identify(*signals[:2], rate=rate, processed=signals[2]).audit
    for name, value in vars(audit).items():
        assert (plain(value) is None) == (value is None)
        if name in ("latency_ms", "gain_db", "erle_db", "talker_loss_db"):
            assert (value is None) == (name in audit.withheld)
