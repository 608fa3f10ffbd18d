"""Hydra overrides to a plan, outside a Hydra application."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import OmegaConf

from ubss.experiment.plan import Plan, make_plan
from ubss.experiment.schema import Config

RUNS = "results/runs"

ConfigStore.instance().store("schema", Config)
OmegaConf.register_new_resolver("runs_folder", lambda out: out or RUNS, replace=True)


def plan_of(overrides: Sequence[str], folders: Sequence[str] = ()) -> Plan:
    """The plan of ``ubss run OVERRIDES``, with users' files in `folders`."""
    with _session():
        search = ",".join(quoted(folder) for folder in folders)
        config = hydra.compose("config", [*overrides, f"hydra.searchpath=[{search}]"])
    return make_plan(config, folders, overrides)


def grid_of(overrides: Sequence[str]) -> dict[str, list[str]]:
    """Each override's key, with one override for each value that it takes in a grid."""
    with _session():
        parser = OverridesParser.create(GlobalHydra.instance().config_loader())
        return {
            each.key_or_group: (
                [f"{each.get_key_element()}={value}" for value in each.sweep_string_iterator()]
                if each.is_sweep_override()
                else [str(each.input_line)]
            )
            for each in parser.parse_overrides(list(overrides))
        }


def quoted(path: str) -> str:
    """A path as the value of an override, whatever characters it has."""
    text = str(Path(path).expanduser()).replace("${", r"\${")
    return QuotedString(text, Quote.single).with_quotes()


@contextmanager
def _session() -> Iterator[None]:
    try:
        with hydra.initialize_config_module("ubss.conf", version_base="1.3"):
            yield
    except HydraException as error:
        cause = str(error.__cause__ or "").partition("\n")[0]
        if re.search(r"Key '(sweep|methods|signals|trials)' not in 'Sweep'", str(error)):
            raise ValueError("A sweep's file needs the first line `# @package _global_`.") from None
        raise ValueError(str(error) if cause in str(error) else f"{error}: {cause}") from None
