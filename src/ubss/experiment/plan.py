"""A config to its cells of work, its identity and its manifest."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ubss.experiment import catalog, limits
from ubss.experiment.data import corpus_of
from ubss.experiment.fingerprint import fingerprint
from ubss.experiment.parts import FORMAT, SCHEMA
from ubss.experiment.provenance import provenance
from ubss.experiment.schema import Config, Signals, Sweep
from ubss.experiment.work import Cell, Setting, digest, expose

_AXES = ("size", "order", "frame", "filter_length", "scorer", "seed", "signals", "method")
_PLACEMENT = ("n_jobs", "out", "shards", "shard", "retry_failed")


@dataclass(frozen=True)
class Plan:
    """All the work of a run. `manifest` describes it in plain values, for the store."""

    config: Config
    cells: list[Cell]
    folders: list[str]
    manifest: dict[str, Any]

    @property
    def name(self) -> str:
        """The run's folder name, which follows from its sweep and its identity."""
        return f"{self.config.sweep.name}-{digest(self.manifest['identity'])[:8]}"


def make_plan(composed: DictConfig, folders: Sequence[str], overrides: Sequence[str]) -> Plan:
    """Check a config that `overrides` composed, and expand it. `folders` hold users' files."""
    expose(folders)
    try:
        _check_overrides(overrides, composed.sweep, composed.methods)
        return _make_plan(composed.copy(), list(folders))
    except OmegaConfBaseException as error:
        raise ValueError(f"{error.full_key}: {str(error).splitlines()[0]}") from None


def _make_plan(composed: DictConfig, folders: list[str]) -> Plan:
    catalog.load_methods(composed, folders)
    config = _typed(composed)
    limits.check_run(config)
    scoring = fingerprint(("ubss.experiment.trial",))
    cells = []
    for point, local in _points(composed, config.sweep):
        limits.check_point(local)
        setting = Setting(local.signals, local.seed, local.filter_length, local.scorer)
        data = _by_content(setting)
        for name in config.methods:
            method, cap = catalog.read_method(name, local.method[name])
            what = [method.target, method.task, method.given, method.truth, method.options]
            key = digest([data, scoring, what, catalog.code_of(method)])
            cells.append(
                Cell(point, setting, method, min(config.trials, cap or config.trials), key)
            )
    _check_cells(cells, config.sweep)
    stored = {key: value for key, value in asdict(config).items() if key not in _PLACEMENT}
    signals = cells[0].setting.signals
    manifest = {
        "format": FORMAT,
        "identity": _identity(cells[0].setting, config.sweep),
        "config": stored,
        "corpus": corpus_of(signals).name if signals.kind == "speech" else None,
        "folders": folders,
        "provenance": provenance(),
        "cells": [asdict(cell) for cell in cells],
    }
    return Plan(config, cells, folders, manifest)


def _swept_keys(sweep: Sweep) -> list[str]:
    """The config keys that the sweep sets."""
    axis = ["signals.n_sensors", "signals.n_sources"] if sweep.axis == "size" else [sweep.axis]
    return axis + [f"signals.{name}" for name in sweep.by]


def _check_overrides(overrides: Sequence[str], sweep: Sweep, methods: Sequence[str]) -> None:
    for override in overrides:
        if (key := override.lstrip("+").partition("=")[0]) in _swept_keys(sweep):
            group = key.removeprefix("signals.")
            values = f"sweep.by.{group}" if group in sweep.by else "sweep.points"
            raise ValueError(f"This sweep varies {key}; to choose its values, set {values}=[...].")
        if key.startswith("method.") and (name := key.split(".")[1]) not in methods:
            raise ValueError(f"{key} has no effect, since {name} is not in methods={methods}.")


def _typed(composed: DictConfig) -> Config:
    values: Any = OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)
    for prefix, kind, node in (
        ("", Config, values),
        ("sweep.", Sweep, values["sweep"]),
        ("signals.", Signals, values["signals"]),
    ):
        for key in node.keys() - kind.__dataclass_fields__.keys():  # added with a +
            raise ValueError(catalog.unknown("key", prefix + key, list(kind.__dataclass_fields__)))
    if path := values["signals"]["path"]:
        values["signals"]["path"] = str(Path(path).expanduser().resolve())
    nested = {"sweep": Sweep(**values["sweep"]), "signals": Signals(**values["signals"])}
    return Config(**values | nested)


def _points(composed: DictConfig, sweep: Sweep) -> Iterator[tuple[dict[str, Any], Config]]:
    """Each sweep point's parameters, by column name and with the axis first, and its config."""
    head, *rest = sweep.axis.split(".")
    if head not in _AXES or len(rest) != {"signals": 1, "method": 2}.get(head, 0):
        raise ValueError(
            f"sweep.axis={sweep.axis} is not a parameter; use size, order, signals.KEY, "
            "method.NAME.OPTION or the like."
        )
    if head == "method" and rest[0] not in composed.methods:
        raise ValueError(f"sweep.axis={sweep.axis} varies a method that is not in methods.")
    column = sweep.axis.rpartition(".")[2]
    if column in (*SCHEMA.names, "method", "cell", *sweep.by):
        column = sweep.axis.replace(".", "_")
    for *group, value in product(*sweep.by.values(), sweep.points):
        values = _size(value) if sweep.axis == "size" else [value]
        for key, each in zip(_swept_keys(sweep), [*values, *group], strict=True):
            OmegaConf.update(composed, key, each, merge=False, force_add=head == "method")
        point = {column: value} | dict(zip(sweep.by, group, strict=True))
        if sweep.axis == "size":
            point |= {"n_sensors": values[0], "n_sources": values[1]}
        yield point, _typed(composed)


def _size(point: Any) -> list[int]:
    if not (found := re.fullmatch(r"(\d+)[x×](\d+)", str(point))):
        raise ValueError(f"A size is sensors x sources, such as 3x5; got {point!r}.")
    return [int(found[1]), int(found[2])]


def _by_content(setting: Setting) -> dict[str, Any]:
    """A setting as flat config keys, with speech named by its content and not its folder."""
    flat = asdict(setting)
    flat |= {f"signals.{key}": value for key, value in flat.pop("signals").items()}
    if setting.signals.kind == "speech":
        flat["signals.path"] = corpus_of(setting.signals).digest
    return flat


def _identity(setting: Setting, sweep: Sweep) -> dict[str, Any]:
    """What decides a run's data and scores, apart from the values that it sweeps."""
    swept = _swept_keys(sweep)
    fixed = {key: value for key, value in _by_content(setting).items() if key not in swept}
    if setting.signals.kind == "speech" and {"signals.n_samples", "signals.rate"} & set(swept):
        del fixed["signals.path"]  # its digest varies along this sweep; the cells' keys hold it
    return fixed | {"sweep.axis": sweep.axis, "sweep.by": sorted(sweep.by)}


def _check_cells(cells: list[Cell], sweep: Sweep) -> None:
    """Refuse a run in which AR-Kalman could estimate its models at no point."""
    sizes = [
        limits.size_of(cell.setting.signals)
        for cell in cells
        if cell.method.options.get("method") == "ar_kalman" and not cell.method.truth
    ]
    if sizes and all(q > m * (m + 1) // 2 for m, q in sizes):
        m, q = sizes[0]
        raise ValueError(
            f"ar_kalman separates at most {m * (m + 1) // 2} sources from {m} sensors, not {q}; "
            "change the size, or name other methods, such as methods=[local_gaussian,ar_ml,mln]."
        )
