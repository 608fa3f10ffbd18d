"""One look for every figure: IEEE widths, and one style per method that survives greyscale."""

from collections.abc import Iterable
from itertools import cycle, product
from typing import Any

COLUMN, PAGE = 3.5, 7.16  # inches

RC: dict[Any, Any] = {
    "font.family": "serif",
    "font.serif": ["STIXGeneral", "DejaVu Serif"],
    "font.size": 8,
    "axes.titlesize": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "axes.linewidth": 0.5,
    "axes.labelpad": 2,
    "grid.color": "0.9",
    "grid.linewidth": 0.4,
    "lines.linewidth": 0.9,
    "lines.markersize": 3.2,
    "lines.markeredgewidth": 0.6,
    **{f"{axis}tick.major.{k}": v for axis in "xy" for k, v in (("size", 2), ("pad", 2))},
    **{f"{axis}tick.major.width": 0.5 for axis in "xy"},
    "pdf.fonttype": 42,  # IEEE refuses Type 3
    "text.parse_math": False,  # a dollar in a label is a dollar
    "text.usetex": False,
}

# Okabe and Ito's colours. Marker, fill and dashes alone tell the methods of a figure apart.
_BLUE, _SKY, _GREEN, _ORANGE = "#0072b2", "#56b4e9", "#009e73", "#e69f00"
_RED, _PINK, _GREY = "#d55e00", "#cc79a7", "#777777"
_STYLES = {  # colour, dashes, marker, filled
    "ar_kalman": (_BLUE, "-", "o", True),
    "ar_kalman_true": (_SKY, "--", "o", False),
    "ar_kalman_unrepaired": (_RED, ":", "X", False),
    "mln": (_ORANGE, "-.", "s", False),
    "mln_stft": (_ORANGE, "-", "s", True),
    "disjoint": (_GREEN, ":", "^", False),
    "nondisjoint": (_PINK, "--", "v", True),
    "pseudo_inverse": (_GREY, ":", "x", True),
    "ar_ml": (_RED, "-", "D", True),
    "ar_ml_refined": (_RED, "-.", "d", False),
    "ar_ml_blind": (_RED, "--", "D", False),
    "local_gaussian": (_RED, "-", "P", True),
    "local_gaussian_refined": (_RED, "-.", "X", False),
    "local_gaussian_blind": (_RED, "--", "P", False),
    "bernoulli_gaussian": (_RED, "-", "*", True),
    "bernoulli_gaussian_blind": (_RED, "--", "*", False),
    "auto": ("black", "-", "h", True),
    "auto_blind": ("black", "--", "h", False),
    "mdl": (_GREY, ":", "<", False),
    "mdl_tuned": (_SKY, "-.", ">", True),
    "mdl_known_count": (_BLUE, "-.", "<", True),
    "single_source": (_GREEN, "-", "p", True),
    "second_order": (_PINK, "-.", "p", False),
    "smoother_true": ("black", "--", "+", True),
    "wiener_true": ("black", "-.", "+", True),
    "cramer_rao": ("black", "--", "", True),
}


def styles(methods: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Keywords of `plot` by method. Users' methods take spare styles, in the order given."""
    spare = cycle(
        product(
            ["-", "--", ":"], zip(["black", "#882255", "#332288", "#117733"], "1234", strict=True)
        )
    )
    chosen = {}
    for method in methods:
        if method in _STYLES:
            colour, dashes, marker, filled = _STYLES[method]
        else:
            (dashes, (colour, marker)), filled = next(spare), True
        chosen[method] = {
            "color": colour,
            "linestyle": dashes,
            "marker": marker,
            "markerfacecolor": colour if filled else "white",
            "markersize": {"*": 5.5, "P": 4.2, "X": 4.2, "+": 4.5}.get(marker, 3.0)
            * (1 if filled else 1.25),
            "zorder": 2.2
            if filled
            else 2.1,  # where curves coincide, the open marker rings the other
        } | ({"markersize": 7, "markeredgewidth": 1} if marker.isdigit() else {})
    return chosen
