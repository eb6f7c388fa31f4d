import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.optimize import minimize, nnls

from benchmarks.peers import deconvolution as peers
from invasion_core import InvasionError
from invasion_core.deconvolution import simulate, unmix
from invasion_core.deconvolution.solvers import FREE, NON_NEGATIVE, SIMPLEX, side, solve, solve_rows
from tests.deconvolution.measures import matrix


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    k, count = draw(st.integers(1, 12)), draw(st.integers(1, 30))
    known = rng.lognormal(size=(k, count)) if draw(st.booleans()) else rng.normal(size=(k, count))
    flaw = draw(st.sampled_from(["none", "repeated", "zero"]))
    if flaw != "none":
        known[-1] = known[0] * (flaw == "repeated")
    weights = draw(st.sampled_from([None, rng.random((count, 5)), 1.0 * (rng.random((count, 5)) < 0.7)]))
    scale = 10.0 ** draw(st.integers(-8, 8))
    return known * scale, rng.normal(1, 2, (count, 5)) * scale, weights, scale


@given(problems(), st.sampled_from([NON_NEGATIVE, SIMPLEX]))
def test_solutions_are_optimal_and_as_good_as_scipys(problem, constraint):
    known, values, weights, scale = problem
    for column, x in enumerate(solve(side(values, weights), known, constraint).T):
        root = (np.ones(len(values)) if weights is None else np.sqrt(weights[:, column])) / scale
        design, target = known.T * root[:, None], values[:, column] * root
        gradient = design.T @ (design @ x - target)
        if constraint == SIMPLEX:
            assert x.sum() == pytest.approx(1, abs=1e-6)
            gradient -= gradient @ x
        slack = 1e-6 * (1 + np.square(design).sum())
        assert x.min() >= 0 and gradient.min() > -slack and np.abs(gradient[x > 0]).max(initial=0) < slack
        theirs = peers.simplex_least_squares(design, target) if constraint == SIMPLEX else nnls(design, target)[0]
        assert np.square(design @ x - target).sum() <= np.square(design @ theirs - target).sum() + slack


def test_each_constraint_gives_scipys_point():
    rng = np.random.default_rng(0)
    known, values = rng.normal(size=(5, 20)), rng.normal(size=(20, 8))
    np.testing.assert_allclose(solve(side(values, None), known, FREE), np.linalg.lstsq(known.T, values)[0])
    by_rows = solve_rows(values.T, np.ones((8, 20)), known, NON_NEGATIVE)
    for target, positive, shares in zip(values.T, by_rows.T, solve(side(values, None), known, SIMPLEX).T, strict=True):
        np.testing.assert_allclose(positive, nnls(known.T, target)[0], atol=1e-10)
        found = minimize(
            lambda x, target=target: np.square(x @ known - target).sum(),
            np.full(5, 0.2),
            bounds=[(0, 1)] * 5,
            constraints={"type": "eq", "fun": lambda x: x.sum() - 1},
            tol=1e-12,
        )
        np.testing.assert_allclose(shares, found.x, atol=1e-5)


@pytest.mark.parametrize(("k", "count"), [(1, 16), (4, 17), (5, 47), (3, 15_000)])
def test_any_number_of_problems(k, count):
    rng = np.random.default_rng(0)
    known, values = rng.normal(size=(k, 9)), rng.normal(size=(9, count))
    for weights in (None, np.full(values.shape, 2.0)):
        found = solve(side(values, weights), known, FREE)
        np.testing.assert_allclose(found, np.linalg.lstsq(known.T, values)[0], atol=1e-9)


def test_a_failed_solve_is_not_skipped():
    with pytest.raises(InvasionError, match="did not converge"):
        solve(side(np.full((4, 1), np.nan), None), np.eye(4)[:2], NON_NEGATIVE)


@pytest.mark.parametrize("missing", [0, 0.1])
def test_the_published_phases_match_numpy(missing):
    values = matrix(simulate(3, samples=20, modules=30, module_size=1, spikes=0, missing=missing).bulk) * 1e6
    ours = unmix(values, 3, method="published", restarts=3)
    np.testing.assert_allclose(matrix(ours.fractions).T, peers.unmix(values, 3, restarts=3), atol=1e-6)
    assert matrix(ours.profiles).max() > 2**19
