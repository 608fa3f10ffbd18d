"""The work of `ubss separate`: read, fit, stream the recording through the model, and write."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ubss.api import fit, load
from ubss.dsp.blocks import map_on_cores
from ubss.files.content import Stream, names_in
from ubss.files.excerpt import Excerpt, excerpt
from ubss.files.folder import OutputFolder
from ubss.files.formats import format_of
from ubss.files.matrix import read_matrix, write_matrix
from ubss.files.recording import open_signals
from ubss.files.writing import file_names, write_estimates
from ubss.model import Model
from ubss.preprocess import checks
from ubss.preprocess.prepare import relocated
from ubss.report.outline import Outline
from ubss.separator import Progress, State

_BESIDE_SOURCES = r"mixing\.csv|model\.npz|diagnostics\.json|overview\.png"
FITTED = 2**23  # values of a longer audio file that the fit sees
_HEADROOM = 0.99


def separate_files(args: Namespace) -> list[str]:
    """Write the folder that the command line asks for. Returns the lines to print."""
    out = args.out or Path(f"{args.files[0].stem}_separated")
    form = format_of(args.files[0])
    replaced = f"{file_names(form, out)}|{_BESIDE_SOURCES}"
    folder = OutputFolder(out, replaced, args.overwrite, args.files)
    model = load(args.model) if args.model else None
    recording = open_signals(args.files, variable=args.variable, channels=args.channels, gaps=True)
    x, n_samples, _ = part = excerpt(recording, FITTED)
    notes, rate = list(recording.notes), recording.rate
    if model is None:
        model = replace(_fit(x, rate, args), channels=names_in(recording.labels))
        if x.shape[1] < n_samples:
            model = _located(model, part)
            share = x.shape[1] / n_samples
            notes.append(f"The model was fitted to {share:.0%} of the recording, from all over it.")
    else:
        _check_model(model, args.model, recording)
        model = model.suited_to(x)
    checks.check_output(model.n_sources, n_samples)
    outline = Outline(model.n_sources, n_samples)
    state: State = {}
    with folder.staged() as stage:
        shape = model.n_sources, 1 + args.images * model.n_channels, n_samples
        blocks = _estimates(model, recording, args.images, state, outline)
        names = write_estimates(stage, blocks, shape, form, rate)
        diagnostics = model.diagnostics | state.get("diagnostics", {})
        notes += diagnostics.get("notes", [])
        if form == "wav" and (peak := max(outline.high.max(), -outline.low.min())) > 1:
            if args.mixing or args.model or model.mixing is None:  # the scale is not ours to choose
                notes.append(
                    f"The sources peak at {peak:.3g}; the files hold that unclipped, "
                    "but turn them down to play them."
                )
            else:
                model = _turn_down(model, stage, outline, _HEADROOM / peak)
        if model.mixing is not None:
            write_matrix(stage / "mixing.csv", model.mixing, model.lengths)
        model.save(stage / "model.npz")
        facts = {"format": form} | _facts(recording, n_samples, model, notes, diagnostics)
        (stage / "diagnostics.json").write_text(json.dumps(facts, indent=2) + "\n", "utf-8")
        if not args.no_plot:
            from ubss.report.overview import overview

            picture = overview(x, model, outline, rate)
            picture.savefig(stage / "overview.png", pil_kwargs={"compress_level": 1})
        names += sorted({file.name for file in stage.iterdir()} - {*names})
    return [*_summary(model, n_samples, rate, args), *notes, f"Wrote {out}: {', '.join(names)}"]


@contextmanager
def _progress(task: str) -> Iterator[Progress]:
    """A bar that a terminal erases. In a log, a delay keeps it from short jobs and refusals."""
    look = task + " {percentage:3.0f}% |{bar:30}| {elapsed}<{remaining}"
    delay = 0 if sys.stderr.isatty() else 2
    with tqdm(
        total=1, bar_format=look, delay=delay, mininterval=0.1 + delay / 4, leave=False
    ) as bar:
        yield lambda share: bar.update(share - bar.n)


def _fit(x: np.ndarray, rate: float | None, args: Namespace) -> Model:
    mixing, lengths = None, None
    if args.mixing:
        mixing, lengths = read_matrix(args.mixing, len(x), args.mixing_variable)
    with _progress("Fitting") as progress:
        keywords = dict(
            mixing=mixing,
            method=args.method,
            n_sources=args.sources,
            noise_var=args.noise_var,
            refine=args.refine,
            convolutive=args.convolutive,
            lengths=lengths,
            allow_delays=args.allow_delays,
            always_screen=True,
            rate=rate,
            progress=progress,
        )
        options = dict(args.option)
        if taken := options.keys() & {"x", *keywords}:
            raise ValueError(f"--option is for the method's own options, not {min(taken)}.")
        return fit(x, **keywords, **options)


def _located(model: Model, part: Excerpt) -> Model:
    """A model that was fitted to a `part` of a recording, with its faults at their true places."""
    diagnostics = relocated(model.diagnostics, part.locate)
    return replace(model, separator=replace(model.separator, diagnostics=diagnostics))


def _check_model(model: Model, path: Path, recording: Stream) -> None:
    """Refuse a model for another rate, or for channels of other names."""
    if recording.rate and model.rate and not np.isclose(recording.rate, model.rate, rtol=1e-3):
        raise ValueError(
            f"{path} was fitted at {model.rate:g} Hz, but the recording has {recording.rate:g} Hz; "
            "resample the recording, or fit a model to it."
        )
    names = names_in(recording.labels)
    if any(
        a and b and a.casefold() != b.casefold()
        for a, b in zip(model.channels, names, strict=False)
    ):
        raise ValueError(
            f"{path} is for the channels {', '.join(model.channels)}, but the recording has "
            f"{', '.join(names)}; put them in that order with --channels, or fit a model to it."
        )


def _estimates(
    model: Model, recording: Stream, images: bool, state: State, outline: Outline
) -> Iterator[np.ndarray]:
    """Blocks as `write_estimates` takes them. Their sources also go into `outline`."""
    mixing, done = model.separator.mixing, 0

    def form(estimate: np.ndarray) -> np.ndarray:
        sources = mixing.sources(estimate)[:, None]
        return np.hstack([sources, mixing.images(estimate)]) if images else sources

    chunks = map(model.checked, recording.chunks())
    with _progress("Separating") as progress:
        for block in model.separator.stream(chunks, form, state, live=False):
            outline.add(block[:, 0])
            yield block
            done += block.shape[-1]
            progress(done / outline.n_samples)


def _turn_down(model: Model, stage: Path, outline: Outline, gain: float) -> Model:
    """Scale the sources that were written, and the model that gives them."""
    from ubss.files.audio import scale_audio

    list(map_on_cores(lambda path: scale_audio(path, gain), stage.glob("source_*.wav")))
    outline.low *= gain
    outline.high *= gain
    return model.scaled(gain)


def _facts(
    recording: Stream, n_samples: int, model: Model, notes: list[str], diagnostics: dict[str, Any]
) -> dict[str, Any]:
    return {
        "channels": recording.labels,
        "n_samples": n_samples,
        "rate": recording.rate,
        "method": model.method,
        "n_sources": model.n_sources,
        "lengths": [int(length) for length in model.lengths],
        "mixing": None if model.mixing is None else model.mixing.tolist(),
        "notes": notes,
        "diagnostics": diagnostics,
    }


def _summary(model: Model, n_samples: int, rate: float | None, args: Namespace) -> list[str]:
    duration = f" ({n_samples / rate:.4g} s at {rate:g} Hz)" if rate else ""
    count = f"{model.n_sources} source{'s' * (model.n_sources > 1)}"
    found = f"Found {count}"
    if args.model:
        found = f"Used the given model of {count}"
    elif args.mixing:
        found = f"{'Refined' if args.refine else 'Used'} the given matrix of {count}"
    elif args.sources:
        found = f"Located {count}, as asked"
    why = None if args.model else model.diagnostics.get("auto")
    lines = [
        f"Read {model.n_channels} channels of {n_samples:,} samples{duration}.",
        ", ".join(filter(None, [found, model.separator.mixing.describe()])) + ".",
        f"Separated with {model.method}" + (f", since {why['reason']}." if why else "."),
    ]
    if offset := model.diagnostics.get("offset"):
        lines.append(f"Removed the offsets {', '.join(f'{value:.3g}' for value in offset)}.")
    return lines
