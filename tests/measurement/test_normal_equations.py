"""The operators of the measured path, against plain matrices."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import toeplitz

from rtlms.dsp.mdct import imdct, mdct
from rtlms.measurement.measured.grid import Grid
from rtlms.measurement.measured.regressors import Regressors
from rtlms.measurement.measured.solver import NormalEquations

quickly = settings(derandomize=True, max_examples=20, deadline=None)
SHAPES = {"references": st.integers(1, 3), "taps": st.integers(1, 70), "hops": st.integers(8, 30)}


def problem(references, taps, hops):
    """A reference that is silent while its echo would not be heard whole, and its matrix."""
    grid, rng = Grid(1000, taps), np.random.default_rng(taps)
    reference = rng.standard_normal((references, hops * grid.hop)).astype(np.float32)
    reference = np.pad(np.cumsum(reference, axis=0), ((0, 0), (grid.taps + 2 * grid.hop,) * 2))
    matrix = np.hstack([toeplitz(x[grid.taps :], x[grid.taps : 0 : -1]) for x in reference])
    return grid, Regressors(grid, reference), matrix, rng.standard_normal((references, grid.taps))


@quickly
@given(hop=st.integers(1, 40), frames=st.integers(1, 9))
def test_the_mdct_is_orthonormal(hop, frames):
    identity = np.eye(2 * hop * frames)
    basis = mdct(identity, 2 * hop)
    np.testing.assert_allclose(imdct(basis), identity, atol=1e-12)
    np.testing.assert_allclose(
        (flat := basis.reshape(identity.shape)) @ flat.T, identity, atol=1e-12
    )


@quickly
@given(**SHAPES)
def test_the_products_are_those_of_the_matrix(references, taps, hops):
    grid, regressors, matrix, path = problem(references, taps, hops)
    echo = regressors.echo(cells := mdct(path, grid.group))
    np.testing.assert_allclose(grid.signal(echo[None])[0], matrix @ path.ravel(), atol=1e-3)
    normal = matrix.T @ (matrix @ path.ravel())
    information = regressors.information(np.ones(echo.shape, np.float32))
    for product in regressors.correlate(echo), information.times(cells):
        np.testing.assert_allclose(imdct(product).ravel(), normal, atol=1e-4 * np.abs(normal).max())


@quickly
@given(**SHAPES)
def test_the_solution_is_the_penalised_least_squares_one(references, taps, hops):
    grid, regressors, matrix, path = problem(references, taps, hops)
    echo, cells = regressors.echo(mdct(path, grid.group)), mdct(path, grid.group)
    variance = np.broadcast_to(0.5 ** np.arange(cells.shape[1])[:, None], cells.shape)
    equations = NormalEquations(regressors.information(np.ones(echo.shape, np.float32)), variance)
    step, _ = equations.solve(gradient := regressors.correlate(echo))
    columns = mdct(matrix.reshape(len(matrix), references, -1), grid.group).reshape(matrix.shape)
    hessian = columns.T @ columns + np.diag(1 / variance.ravel())
    wrong = step.ravel() - np.linalg.solve(hessian, gradient.ravel())
    assert wrong @ hessian @ wrong < 0.02 * step.size  # the noise in it would be about its size
