"""The measures by which the tests of several modules judge an estimate."""

import numpy as np

import ubss


def sdr(reference, estimate, permute=False):
    """The mean SDR in dB, which forgives a gain and no filter."""
    return ubss.bss_eval(reference, estimate, filter_length=1, permute=permute).sdr.mean()


def nmse(sources, estimate):
    """Each source's error in dB, which forgives nothing."""
    return 10 * np.log10(np.sum((sources - estimate) ** 2, axis=1) / np.sum(sources**2, axis=1))


def worst_degrees(true, found):
    """The largest angle from a true column to the nearest found one. The counts must agree."""
    assert found.shape == true.shape, f"found {found.shape} for {true.shape}"
    true, found = (each / np.linalg.norm(each, axis=0) for each in (true, found))
    return np.degrees(np.arccos(min(1, np.abs(true.T @ found).max(axis=1).min())))
