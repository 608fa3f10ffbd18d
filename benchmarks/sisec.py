"""SiSEC's recordings: NAME_mix files beside the images of their sources, NAME_sim_J."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile as sf


def recordings(folder: Path, names: str = "*") -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """The name, the mixture (M, N) and the images (Q, M, N) of each that matches `names`."""
    for file in sorted(folder.glob(f"{names}_mix.*")):
        name = file.stem.removesuffix("_mix")
        images = [sf.read(each)[0].T for each in sorted(folder.glob(f"{name}_sim_*"))]
        yield name, sf.read(file)[0].T, np.array(images)
