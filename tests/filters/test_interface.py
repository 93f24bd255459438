"""What every filter offers, for the published ones and for one written in plain Python."""

import copy
import pickle

import numpy as np
import pytest

from rtlms.errors import UsageError
from rtlms.filters import GRZA, LMS, NLMS, RZA, VPGRZA, AdaptiveFilter, DivergenceError
from tests.filters.cases import NAMES, make, signals


class PythonLMS(AdaptiveFilter):
    def __init__(self, taps, mu=0.01, **common):
        super().__init__(taps, **common)
        self.mu = mu

    def adapt(self, reference, mic):
        for error, u in zip(mic, self.regressors(reference), strict=True):
            error -= np.tensordot(self.w, u)
            self.w += self.mu * np.multiply.outer(error, u)
        return mic


@pytest.fixture(params=[*NAMES, "python"])
def new(request):
    if request.param == "python":
        return lambda **more: PythonLMS(23, **more)
    return lambda **more: make(request.param, 23, references=2, **more)


@pytest.mark.parametrize(
    ("reference", "mic", "weights"),
    [((), (), ()), ((), (3,), (3,)), ((2,), (), (2,)), ((2,), (3,), (3, 2)), ((1,), (1,), (1, 1))],
)
def test_shapes_follow_the_inputs(new, reference, mic, weights):
    adaptive = new()
    assert adaptive.weights.shape == (23,)
    for frames in 0, 1, 9, 1, 0:
        error = adaptive.process(np.ones((frames, *reference)), np.ones((frames, *mic)))
        assert error.shape == (frames, *mic)
        assert adaptive.weights.shape == (*weights, 23)


def test_single_samples_of_any_kind_equal_a_block(new):
    reference, mic = np.random.default_rng(0).integers(-2, 3, size=(2, 60))
    kinds = [float, int, np.float32, np.int16, np.atleast_1d, np.atleast_2d, lambda v: [v]]
    adaptive = new()
    error = [adaptive.process(*map(kinds[n % 7], (reference[n], mic[n]))).item() for n in range(60)]
    np.testing.assert_array_equal(error, new().process(reference, mic))


def test_the_callers_arrays_are_left_alone(new):
    reference, mic, _ = signals(50, 23, 2, 2)
    mic = mic.astype(np.float32)
    before, reference.flags.writeable = mic.copy(), False
    adaptive = new()
    error = adaptive.process(np.asfortranarray(reference), mic)
    adaptive.weights[...] = 0
    np.testing.assert_array_equal(mic, before)
    np.testing.assert_array_equal(error, new().process(reference, mic))
    assert adaptive.weights.any()


def test_a_frozen_filter_convolves_and_keeps_its_weights(new):
    reference, mic, path = signals(300, 23, 2, 3)
    adaptive = new(weights=path)
    adaptive.freeze()
    assert adaptive.process(reference, mic).std() == pytest.approx(0.01, rel=0.1)
    np.testing.assert_allclose(adaptive.weights, path, atol=1e-6)


def test_a_frozen_run_fills_the_delay_line_and_assigned_weights_take_over(new):
    reference, mic, path = signals(300, 23, 2, 3)
    adaptive = new()
    adaptive.frozen = True
    adaptive.process(reference[:100], mic[:100])
    adaptive.weights, adaptive.frozen = path, False
    assert np.abs(adaptive.process(reference[100:], mic[100:])).max() < 0.1


def test_reset_and_copies_repeat_the_run(new):
    reference, mic, path = signals(200, 23, 2, 2)
    adaptive = new(weights=path / 2)
    first = adaptive.process(reference, mic)
    copies = copy.deepcopy(adaptive), pickle.loads(pickle.dumps(adaptive))
    second = adaptive.process(reference, mic)
    for each in copies:
        np.testing.assert_array_equal(each.process(reference, mic), second)
    adaptive.reset()
    np.testing.assert_array_equal(adaptive.process(reference, mic), first)


@pytest.mark.parametrize("true_taps", [10, 23, 40])
def test_the_trace_is_the_state_after_each_stretch(new, true_taps):
    reference, mic, path = signals(95, true_taps, 2, 2)
    trace, adaptive = new().trace(reference, mic, path, every=30), new()
    assert trace.frames.tolist() == [30, 60, 90, 95]
    for row, start in enumerate(range(0, 95, 30)):
        error = adaptive.process(reference[start : start + 30], mic[start : start + 30])
        deviation = np.zeros((2, 2, 40))
        deviation[..., :23] = adaptive.weights
        deviation[..., :true_taps] -= path
        np.testing.assert_array_equal(trace.error[start : start + 30], error)
        np.testing.assert_allclose(trace.msd[row], (deviation**2).sum(axis=(1, 2)))
        np.testing.assert_array_equal(trace.support[row], (adaptive.weights != 0).sum(axis=(1, 2)))
        np.testing.assert_array_equal(
            (trace.mu[row], trace.rho[row]), adaptive.step_and_attraction()
        )


def test_the_variable_step_falls_as_the_filter_converges():
    reference, mic, _ = signals(3000, 35)
    adaptive = VPGRZA(35, 5, 0.01, 1e-4, 1.0)
    trace = adaptive.trace(reference[:, 0], mic[:, 0])
    assert trace.msd is None
    assert trace.mu.shape == (3000,)
    assert trace.mu[0] == 0.01
    assert trace.mu[-1] == adaptive.mu < 0.003


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("block", [1, 50, 2000])
@pytest.mark.parametrize("name", ["LMS", "NLMS", "ZA", "RZA", "GZA", "GRZA", "OLBI", "GSLMS"])
def test_too_large_a_step_is_named_and_nothing_infinite_comes_out(name, block):
    reference, mic, _ = signals(2000, 23, mics=1 if block == 1 else 2)
    adaptive = make(name, 23, **{"delta" if name in ("OLBI", "GSLMS") else "mu": 3.0})

    def run():
        for start in range(0, 2000, block):
            error = adaptive.process(reference[start : start + block], mic[start : start + block])
            assert np.isfinite(error).all()

    with pytest.raises(DivergenceError, match=f"{name} diverged.*\n.*step size"):
        run()
    adaptive.reset()
    assert np.isfinite(adaptive.process(reference[:2], mic[:2])).all()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_sample_is_refused_and_loses_nothing(bad):
    reference, mic, _ = signals(50, 23)
    adaptive, clean = LMS(23, 0.01), LMS(23, 0.01)
    adaptive.process(reference, mic), clean.process(reference, mic)
    with pytest.raises(UsageError, match="Frame 2 "):
        adaptive.process([0, 1, 2], [0, 1, bad])
    with pytest.raises(UsageError, match="Frame 0 "):
        adaptive.process(bad, 1.0)
    np.testing.assert_array_equal(adaptive.process(reference, mic), clean.process(reference, mic))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LMS(0, 0.1), "taps is 0"),
        (lambda: LMS(3.5, 0.1), "taps is 3.5"),
        (lambda: LMS(8, -0.1), "mu is -0.1"),
        (lambda: LMS(8, np.nan), "mu is nan"),
        (lambda: LMS(8, 0.1, dtype=np.int16), "float32 or float64"),
        (lambda: LMS(8, 0.1, weights=np.ones(7)), "8 taps"),
        (lambda: LMS(8, 0.1, weights=np.ones((3, 8))).process([1], [1]), "does not fit"),
        (lambda: NLMS(8, 0.1, delta=0), "delta is 0"),
        (lambda: RZA(8, 0.1, 0.1, eps=0), "eps is 0"),
        (lambda: GRZA(8, 0, 0.1, 0.1), "group_size is 0"),
        (lambda: LMS(8, 0.1).process(np.ones(5), np.ones(6)), "equally many frames"),
        (lambda: LMS(8, 0.1).process(np.ones((2, 2, 2)), np.ones(8)), "frames, channels"),
        (lambda: LMS(8, 0.1).process(np.ones(4) * 1j, np.ones(4)), "complex"),
    ],
)
@pytest.mark.filterwarnings("ignore:Casting complex")
def test_bad_input_is_named(call, message):
    with pytest.raises(UsageError, match=message):
        call()


def test_a_change_in_the_channel_count_is_refused():
    adaptive = LMS(8, 0.1)
    adaptive.process(np.ones(4), np.ones((4, 2)))
    with pytest.raises(UsageError, match="the first had 1 and 2"):
        adaptive.process(np.ones(4), np.ones(4))


def test_a_parameter_can_change_in_mid_stream_for_each_microphone():
    reference, mic, _ = signals(100, 23, mics=2)
    adaptive = LMS(23, 0.0)
    adaptive.process(reference, mic)
    adaptive.mu = [0.0, 0.01]
    adaptive.process(reference, mic)
    assert adaptive.weights.any(axis=(1, 2)).tolist() == [False, True]


def test_a_filter_that_forgets_to_return_its_error_is_told():
    class Forgetful(PythonLMS):
        def adapt(self, reference, mic):
            super().adapt(reference, mic)

    with pytest.raises(UsageError, match=r"Forgetful\.adapt did not return"):
        Forgetful(4).process(np.ones(3), np.ones(3))
