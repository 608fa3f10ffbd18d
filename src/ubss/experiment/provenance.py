"""What a run was made with."""

import json
import platform
import subprocess
from functools import cache
from importlib.metadata import distribution, version
from pathlib import Path
from shutil import which
from typing import Any

_PACKAGES = ("ubss", "numpy", "scipy", "numba", "pandas", "pyarrow", "mir_eval", "hydra-core")


@cache
def provenance() -> dict[str, Any]:
    """The versions of Python and the libraries, and the commit of ubss where it has one."""
    versions = {name: version(name) for name in _PACKAGES}
    return {"python": platform.python_version(), "versions": versions, "commit": _commit()}


def _commit() -> str | None:
    """The checkout's commit, marked if its code has changes, or the commit that pip installed."""
    root = Path(__file__).parents[3]
    if not ((root / "src" / "ubss").is_dir() and (root / ".git").exists() and which("git")):
        origin = json.loads(distribution("ubss").read_text("direct_url.json") or "{}")
        return origin.get("vcs_info", {}).get("commit_id")

    def git(*words: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(root), *words]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()

    changed = git("status", "--porcelain", "src", "conf")
    return git("rev-parse", "HEAD") + ("-modified" if changed else "")
