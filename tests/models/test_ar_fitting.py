import numpy as np
import pytest
from scipy.optimize import approx_fprime

from ubss.models.ar.cross_spectrum import Bands, periodogram
from ubss.models.ar.fitting import Fitter, Prior
from ubss.models.ar.lattice import Model, first_guess
from ubss.signals.mixing import random_mixing


def spectra(model, omega):
    """From the polynomials, with no lattice."""
    coefficients, variances = model.ar()
    turns = np.exp(-1j * np.outer(np.arange(1, model.order + 1), omega))
    return variances[:, None] / np.abs(1 - coefficients @ turns) ** 2


def covariances(model, omega):
    mixed = np.einsum("mq,qb,nq->bmn", model.mixing, spectra(model, omega), model.mixing)
    return mixed + np.diag(np.exp(model.noise))


@pytest.fixture
def model(rng):
    return Model(rng.normal(0, 0.6, (4, 4)), rng.normal(-2, 0.3, 3), random_mixing(rng, 3, 4, 30))


def exact_bands(model, count):
    omega = (np.arange(32) + 0.5) * np.pi / 32
    return Bands(omega, count, covariances(model, omega))


def test_lattice_spectra_equal_those_of_the_polynomials(model):
    bands = exact_bands(model, 1.0)
    np.testing.assert_allclose(model.spectra(bands)[0], spectra(model, bands.omega), rtol=1e-10)


def test_cost_and_hessian_equal_the_dense_formulae(model):
    bands = exact_bands(model, 1e9)
    found = Fitter().fit(bands, model, Prior(), tolerance=np.inf)
    dense = bands.count * (np.linalg.slogdet(bands.spectra)[1] + 3).sum()
    assert found.cost == pytest.approx(dense, rel=1e-7)

    def flat(vector):
        moved = Model(vector[:16].reshape(4, 4), vector[16:], model.mixing)
        return covariances(moved, bands.omega).ravel()

    slopes = approx_fprime(np.append(model.lattice, model.noise), flat).T.reshape(19, 32, 3, 3)
    white = np.linalg.solve(bands.spectra, slopes)
    fisher = np.einsum("pbmn,rbnm->pr", white, white)
    np.testing.assert_allclose(found.hessian / bands.count, fisher, atol=1e-3)


def test_recovers_every_parameter_from_an_exact_spectrum(model, rng):
    bands = exact_bands(model, 1e8)
    rough = model.mixing + rng.normal(0, 0.03, (3, 4))
    found = Fitter().fit(bands, first_guess(bands, rough, 3), Prior(columns=rough)).model
    for part, true in zip(found, model, strict=True):
        np.testing.assert_allclose(part, true, atol=1e-3)


def test_first_guess_is_stable_on_few_samples(rng):
    bands = periodogram(rng.standard_normal((6, 32)))
    for row in first_guess(bands, random_mixing(rng, 6, 8), 8).ar()[0]:
        assert np.abs(np.roots([1, *-row])).max() < 1


def test_the_work_is_bounded_and_a_cut_is_reported(model):
    bands = exact_bands(model, 1e8)
    start = first_guess(bands, model.mixing, 3)
    ample, scant = Fitter(), Fitter(share=1e-5)
    assert ample.report(ample.fit(bands, start, Prior()))["converged"]
    assert not scant.report(scant.fit(bands, start, Prior()))["converged"]
    assert scant.steps < ample.steps / 2
