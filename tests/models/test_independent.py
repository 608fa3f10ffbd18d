import numpy as np

from ubss.models.independent.scores import FITTED, sample_scores
from ubss.models.independent.views import Views


def test_scores_reach_the_fisher_information_of_known_densities(rng):
    laws = [rng.normal(size=200_000), rng.logistic(size=200_000), rng.standard_t(5, 200_000)]
    y, information = np.float32([law / law.std() for law in laws]), np.ones(3)
    for _ in range(3):
        sample_scores(y, information, FITTED)
    np.testing.assert_allclose(information, [1, np.pi**2 / 9, 5 / 4], rtol=0.02)


def test_the_spectra_are_the_modified_cosine_transform(rng):
    views = Views.of(rng.standard_normal((2, 600)))
    length = views.spectra.shape[2]
    n, k = np.arange(2 * length) + 0.5, np.arange(length)[:, None] + 0.5
    basis = np.sin(np.pi * n / (2 * length)) * np.cos(np.pi / length * (n + length / 2) * k)
    expected = views.samples[:, length : 3 * length] @ basis.T * np.sqrt(2 / length)
    np.testing.assert_allclose(views.spectra[:, 1], expected, atol=1e-4)
