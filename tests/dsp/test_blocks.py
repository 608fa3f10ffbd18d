import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import correlate1d
from threadpoolctl import threadpool_info, threadpool_limits

from ubss.dsp import blocks as module
from ubss.dsp.blocks import Blocks, map_blocks

LENGTHS = st.lists(st.integers(0, 90), min_size=1, max_size=12).filter(sum)


def smooth(x):
    return correlate1d(x, [1.0, 2, 3, 4, 5], mode="constant")


@settings(max_examples=100)
@given(LENGTHS, st.integers(1, 7), st.integers(1, 5), st.booleans())
def test_a_filter_gives_the_same_in_any_blocks_and_in_time(lengths, step, steps, live):
    x = np.random.default_rng(0).standard_normal((2, sum(lengths)))
    blocks, found = Blocks(step * steps, step, 2, 2), []

    def chunks():
        buffer = np.empty((2, 90))
        for stop, length in zip(np.cumsum(lengths), lengths, strict=True):
            buffer[:, :length] = x[:, stop - length : stop]
            yield buffer[:, :length] if live else x[:, stop - length : stop]
            assert not live or sum(each.shape[1] for each in found) >= stop - blocks.latency

    for block in map_blocks(smooth, chunks(), blocks, live=live):
        found.append(block)
    np.testing.assert_allclose(np.hstack(found), smooth(x))


def test_threads_keep_the_order(monkeypatch, rng):
    monkeypatch.setattr(module, "count_threads", lambda: 3)
    x = rng.standard_normal((2, 5000))
    found = map_blocks(smooth, np.array_split(x, 7, axis=1), Blocks(64, 1, 2, 2), live=False)
    np.testing.assert_allclose(np.hstack([*found]), smooth(x))


def test_blas_keeps_to_one_thread_while_blocks_share_the_cores(monkeypatch):
    monkeypatch.setattr(module, "count_threads", lambda: 2)

    def threads(x):
        counts = [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]
        return np.full_like(x, max(counts))

    with threadpool_limits(2, "blas"):
        assert np.all(
            np.hstack([*map_blocks(threads, [np.ones((1, 9))], Blocks(3), live=False)]) == 1
        )
        assert threads(np.ones(1)) == 2


def test_work_that_shares_the_cores_starts_no_threads_of_its_own(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert list(module.map_on_cores(lambda _: module.count_threads(), range(5))) == [1] * 5
