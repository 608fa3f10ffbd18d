"""One record for each method. A method's module is imported when the method is first used."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

_LIU = "Liu, Reju and Khong, IEEE Trans. Signal Processing 62(19), 2014"
_WHITTLE = "Liu, Reju and Khong, 2014; Whittle, 1953; Ablin, Cardoso and Gramfort, 2021"
_LUENGO = "Luengo, Santamaría, Vielva and Pantaleón, on MDL counting and matrix estimation"


@dataclass(frozen=True)
class Method:
    """What a method takes and can do.

    A recovery method is ``f(x, mixing, **keywords)`` and returns a fitted `Separator`. An
    identification method is ``f(x, **keywords)`` and returns an `Identification`.

    Attributes
    ----------
    module : holds the function, under the method's name.
    purpose : the sources that it is for.
    reference : the work that it comes from or builds on.
    takes : what the caller passes on if the method can use it: the keywords of `ubss.fit`;
        "estimated", which says that the matrix was identified and not given; and "distorted", which
        says that the recording is heavily clipped.
    options : the method's own keywords.
    prepared : whether the recording is prepared for it. The papers' methods get it as it is.
    identifier : the identification method that shares its model of the sources.
    blind : whether it finds the mixing itself, and is called with None for the matrix.
    delays : whether it models delays between the sensors. The others refuse them.
    most_sources : the most sources that it separates, given the number of sensors.
    own : a user's function, which has no module and returns its result at once.
    tasks : which of "separate" and "identify" a user's function can be called for, likelier first.
    """

    name: str
    module: str = ""
    purpose: str = ""
    reference: str = ""
    takes: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    prepared: bool = False
    identifier: str = "auto"
    blind: bool = False
    delays: bool = False
    most_sources: Callable[[int], int] | None = None
    own: Callable[..., Any] | None = None
    tasks: tuple[str, ...] = ()

    @property
    def function(self) -> Callable[..., Any]:
        """The method itself."""
        return self.own or getattr(import_module(self.module), self.name)

    def arguments(self, options: dict[str, Any], **offered: Any) -> dict[str, Any]:
        """A call's keywords: `options`, which must be its own, and what it takes of the rest."""
        if "**" not in self.options and (unknown := options.keys() - self.options):
            raise ValueError(
                f"{self.name} has no option {min(unknown)!r}; "
                f"its options are: {', '.join(sorted(self.options)) or 'none'}."
            )
        return options | {name: offered[name] for name in self.takes if name in offered}


def _table(package: str, *records: dict[str, Any]) -> dict[str, Method]:
    return {each["name"]: Method(module=f"{package}.{each['name']}", **each) for each in records}


RECOVERY = _table(
    "ubss.recovery",
    dict(
        name="ar_kalman",
        purpose="autoregressive sources",
        reference=_LIU,
        takes=("noise_var",),
        options=("order", "frame", "ar"),
        most_sources=lambda m: m * (m + 1) // 2,
    ),
    dict(
        name="mln",
        purpose="sparse sources, by the least L1 norm",
        reference=_LIU,
        options=("stft",),
    ),
    dict(
        name="disjoint",
        purpose="one active source at each point",
        reference=_LIU,
        options=("stft",),
    ),
    dict(
        name="nondisjoint",
        purpose="fewer active sources than sensors at each point",
        reference=_LIU,
        options=("stft",),
    ),
    dict(
        name="duet",
        purpose="two channels with a gain and a delay for each source, one active in each bin",
        reference="Rickard, in Blind Speech Separation, Springer, 2007",
        takes=("n_sources", "rate"),
        options=("window", "max_delay"),
        blind=True,
        delays=True,
    ),
    dict(name="pseudo_inverse", purpose="any sources; the floor for the other methods"),
    dict(
        name="ica",
        purpose="non-Gaussian or coloured sources, no more of them than sensors",
        reference="Pham and Garat, 1997; Pham and Cardoso, 2001",
        takes=("n_sources", "refine"),
        options=("iterations", "seed"),
        prepared=True,
        blind=True,
        most_sources=lambda m: m,
    ),
    dict(
        name="ar_ml",
        purpose="stationary coloured sources",
        reference=_WHITTLE,
        takes=("noise_var", "refine"),
        options=("order", "iterations", "seed", "stationary"),
        prepared=True,
        identifier="second_order",
    ),
    dict(
        name="ar_framed",
        purpose="coloured sources whose spectra change",
        reference=_WHITTLE,
        takes=("noise_var", "refine"),
        options=("frame", "order", "iterations"),
        prepared=True,
        identifier="single_source",
    ),
    dict(
        name="local_gaussian",
        purpose="speech and music in a panned mix",
        reference="Duong, Vincent and Gribonval, 2010",
        takes=("noise_var", "refine", "rate"),
        options=("prior", "window", "iterations", "passes"),
        prepared=True,
        identifier="single_source",
    ),
    dict(
        name="full_rank",
        purpose="speech and music with delays or reverberation",
        reference="Duong, Vincent and Gribonval, 2010",
        takes=("n_sources", "noise_var", "rate"),
        options=("window", "iterations", "prior", "passes"),
        prepared=True,
        blind=True,
        delays=True,
    ),
    dict(
        name="bernoulli_gaussian",
        purpose="sources that are sparse in time",
        reference=_LUENGO,
        takes=("noise_var", "refine", "lengths", "estimated"),
        options=("iterations", "seed"),
        prepared=True,
        identifier="bernoulli_gaussian",
    ),
)
IDENTIFICATION = _table(
    "ubss.identification",
    dict(
        name="mdl",
        purpose="sources that are sparse in time",
        reference=_LUENGO,
        takes=("n_sources", "convolutive"),
        options=("noise_var", "lengths", "reading", "size", "lags", "delta_theta"),
    ),
    dict(
        name="bernoulli_gaussian",
        purpose="sources that are sparse in time",
        reference=_LUENGO,
        takes=("n_sources", "convolutive"),
        options=("iterations", "seed"),
        prepared=True,
    ),
    dict(
        name="single_source",
        purpose="speech and music in a panned mix",
        takes=("n_sources", "distorted"),
        prepared=True,
    ),
    dict(
        name="second_order",
        purpose="stationary coloured sources",
        reference=_WHITTLE,
        takes=("n_sources",),
        options=("order", "iterations", "seed"),
        prepared=True,
    ),
)
_OFFERED = ("n_sources", "noise_var", "refine", "convolutive", "lengths", "rate")


def find(table: dict[str, Method], method: str | Callable[..., Any]) -> Method:
    """The record of a name in `RECOVERY` or `IDENTIFICATION`, or of a user's function."""
    if callable(method):
        return declare(method)
    if method not in table:
        raise ValueError(f"Unknown method {method!r}; choose auto or one of {', '.join(table)}.")
    return table[method]


def declare(function: Callable[..., Any]) -> Method:
    """The record of a user's function, read off its signature. "**" stands for any option."""
    parameters = inspect.signature(function).parameters.values()
    names = ["**" if p.kind is p.VAR_KEYWORD else p.name for p in parameters][1:]
    slots = [p for p in parameters if p.kind < p.KEYWORD_ONLY]
    matrix = any(p.name == "mixing" or p.default is p.empty for p in slots[1:2])
    room = len(slots) + 2 * any(p.kind is p.VAR_POSITIONAL for p in slots)
    tasks = ("separate", "identify") if matrix else ("identify", "separate")[: max(room, 1)]
    return Method(
        getattr(function, "__name__", type(function).__name__),
        takes=tuple(name for name in names if name in _OFFERED),
        options=tuple(name for name in names if name not in (*_OFFERED, "mixing")),
        own=function,
        tasks=tasks,
    )
