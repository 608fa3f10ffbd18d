"""One pass of the learned prior's network over one source, in ONNX Runtime.

The network is defined and trained in the repository's ``training`` folder.
"""

import os
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

BINS = 512  # the lowest bins, which the network sees
WEIGHTS = Path(__file__).with_name("weights")
_LOADING = Lock()


class Network:
    """The pass in the file `path`. It runs on one thread, so results do not depend on the cores.

    Attributes
    ----------
    taper : it sees the estimates through the root of Hann's window to this power.
    """

    def __init__(self, path: Path) -> None:
        runtime = _runtime()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        # The export has optimised the graph.
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_mem_pattern = False
        options.enable_cpu_mem_arena = False  # its buffers would pass between the cores' caches
        self._session = runtime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self.taper = float(self._session.get_modelmeta().custom_metadata_map["taper"])

    def run(
        self, spectra: np.ndarray, means: np.ndarray, powers: list[np.ndarray], state: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A source's prior variances (T, F) and means (..., T, F), and the next pass's `state`.

        The arguments are those of ``training.network.Pass``, with F up to `BINS`, complex spectra
        (..., T, F), and None for the first state.
        """
        n_frames, n_bins = spectra.shape[-2:]

        def padded(*planes: np.ndarray) -> np.ndarray:
            values = np.zeros((1, len(planes), *planes[0].shape[:-1], BINS), np.float32)
            for place, plane in zip(values[0], planes, strict=True):
                place[..., :n_bins] = plane
            return values

        if state is None:
            size = self._session.get_inputs()[-1].shape[2:]
            state = np.zeros((1, n_frames, *size), np.float32)
        inputs = {"powers": padded(*powers), "state": state}
        for name, values in ("spectra", spectra), ("means", means):
            values = values.reshape(-1, n_frames, n_bins)
            inputs[name] = padded(values.real, values.imag)
        variances, parts, state = self._session.run(None, inputs)
        centres = np.empty_like(spectra)
        centres.real, centres.imag = parts[0, ..., :n_bins].reshape(2, *spectra.shape)
        return variances[0, :, :n_bins], centres, state


def load(kind: str, number: int) -> Network:
    """Pass `number`, from 1, for mixtures of this `kind`: "panned" or "room"."""
    with _LOADING:  # blocks side by side would each load it
        return _load(WEIGHTS / f"{kind}_{number}.onnx")


_load = cache(Network)


def _runtime() -> Any:
    # Its builds report their use to Microsoft, unless this is set before they load.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime as runtime  # slow to import

    return runtime
