import numpy as np
import pytest

from rtlms.sources.simulated.paper import INPUT_VARS, SYSTEMS, PaperSystem


def read(source, *lengths):
    blocks = [source.read(length) for length in lengths]
    return (
        np.concatenate([getattr(b, name)[:, 0] for b in blocks]) for name in ("reference", "mic")
    )


@pytest.mark.parametrize("signal", INPUT_VARS)
@pytest.mark.parametrize("system", SYSTEMS)
def test_the_microphone_hears_the_system_with_the_papers_noise_30_db_down(system, signal):
    source = PaperSystem(system, signal)
    played, heard = read(source, 3, 7000, 5000, 8000)
    noise = heard - np.convolve(played, SYSTEMS[system])[: len(played)]
    assert 1000 * played.var() == pytest.approx(INPUT_VARS[signal], rel=0.05)
    assert 1000 * noise.var() == pytest.approx(0.01, rel=0.05)
    np.testing.assert_array_equal(source.true_path.path[0, 0], SYSTEMS[system])
