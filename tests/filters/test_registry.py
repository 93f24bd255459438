"""Filters by name, the user's own, and parameters scaled to the signal."""

import inspect
import subprocess
import sys

import numpy as np
import pytest
from scipy.signal import lfilter

from rtlms.errors import UsageError
from rtlms.filters import DivergenceError, registry
from rtlms.filters.catalogue import BUILT_IN
from rtlms.filters.registry import create_filter, describe, filter_class, load_algorithm
from rtlms.settings import Settings
from tests.filters.test_interface import PythonLMS

PUBLISHED = [name for name in BUILT_IN if registry.is_published(name)]
RATE, BLOCK = 8000, 200


@pytest.fixture(autouse=True)
def nothing_added(monkeypatch):
    monkeypatch.setattr(registry, "_added", {})


def test_the_names_load_without_numpy():
    code = (
        "import sys, rtlms.filters.registry as r; r.describe('grza'); exit('numpy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_catalogue_agrees_with_the_class(name):
    keywords = set(inspect.signature(filter_class(name)).parameters)
    assert describe(name).grouped == ("group_size" in keywords)
    assert set(describe(name).parameters) == keywords - registry._NOT_PARAMETERS


def test_unknown_names_and_parameters_are_answered_with_the_known_ones():
    with pytest.raises(UsageError, match=r"no algorithm 'rls'.\n.*vp-grza"):
        load_algorithm("rls")
    with pytest.raises(UsageError, match=r"no parameter lam.\nIt takes mu, rho, eps"):
        create_filter(Settings("grza", parameters={"lam": 1}), RATE)


def test_a_registered_filter_gets_its_taps_and_parameters():
    registry.register("mine", PythonLMS)
    adaptive = create_filter(Settings("mine", tail_ms=4, parameters={"mu": 0.25}), RATE)
    assert (type(adaptive), adaptive.taps, adaptive.mu) == (PythonLMS, 32, 0.25)
    assert registry.algorithms()[-1] == "mine"


def test_a_file_runs_only_when_the_user_names_it(tmp_path):
    file, mark = tmp_path / "my filter.py", tmp_path / "ran"
    file.write_text(
        f"open({str(mark)!r}, 'w').close()\nfrom tests.filters.test_interface import PythonLMS"
    )
    settings = Settings(f"{file}:PythonLMS")
    with pytest.raises(UsageError, match="only when you name it"):
        create_filter(settings, RATE)
    assert not mark.exists()
    assert load_algorithm(settings.algorithm) == settings.algorithm
    assert isinstance(create_filter(settings, RATE), PythonLMS)


@pytest.mark.parametrize(
    ("text", "message"),
    [(None, "FileNotFound"), ("def", "SyntaxError"), ("", "no attribute"), ("A = 1", "no filter")],
)
def test_a_bad_file_is_named(tmp_path, text, message):
    if text is not None:
        (tmp_path / "f.py").write_text(text)
    with pytest.raises(UsageError, match=message):
        load_algorithm(f"{tmp_path / 'f.py'}:A")


def voice(rng, seconds):
    """Strongly coloured noise in bursts of very different levels."""
    levels = np.repeat(10 ** rng.uniform(-2, 0, seconds * 8), RATE // 8)
    return lfilter([1], [1, -1.2, 0.5], rng.normal(size=seconds * RATE)) * levels


def scene():
    """A near-silent second, far-end talk, double talk in second 5, and a silent reference in 7."""
    rng = np.random.default_rng(1)
    reference = voice(rng, 9)
    reference[:RATE] *= 1e-6
    reference[7 * RATE : 8 * RATE] = 0
    path = np.r_[np.zeros(40), rng.normal(size=150) * 0.97 ** np.arange(150)] / 8
    near = voice(rng, 9) * np.repeat([0, 0, 0, 0, 0, 1, 0, 1, 0], RATE)
    near += 1e-3 * rng.normal(size=near.size)
    return reference[:, None], (lfilter(path, 1, reference) + near)[:, None]


def reduction_db(settings, reference, mic):
    """Of the microphone's energy, second by second."""
    adaptive = create_filter(settings, RATE)
    blocks = (slice(i, i + BLOCK) for i in range(0, len(mic), BLOCK))
    error = np.concatenate([adaptive.process(reference[b], mic[b]) for b in blocks]).astype(float)
    mic_energy, left = (np.square(s).reshape(-1, RATE, s.shape[1]).sum(1) for s in (mic, error))
    return 10 * np.log10(mic_energy / left)


@pytest.mark.parametrize("name", PUBLISHED)
def test_scaled_defaults_cancel_at_any_level_and_never_add_noise(name):
    reference, mic = scene()
    settings = Settings(name, tail_ms=32)
    usual = reduction_db(settings, reference, mic)
    assert usual.min() > -1
    assert usual[[4, 8]].min() > 10
    for reference_scale, mic_scale in 2.0 ** np.array([[-10, 0], [15, 0], [0, -10], [-10, 15]]):
        scaled = reduction_db(settings, reference * reference_scale, mic * mic_scale)
        np.testing.assert_allclose(scaled, usual, atol=0.5)


@pytest.mark.parametrize("name", PUBLISHED)
def test_scaled_defaults_survive_a_dead_microphone_beside_a_live_one(name):
    reference, mic = scene()
    with np.errstate(invalid="ignore"):
        both = reduction_db(Settings(name, tail_ms=32), reference, mic * [1, 0])
    assert both[4, 0] > 10


def test_the_users_own_step_is_kept_even_where_it_diverges():
    with pytest.raises(DivergenceError, match="GRZA diverged"):
        reduction_db(Settings("grza", tail_ms=32, parameters={"mu": 1.0}), *scene())
