import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"^```(bash|python)\n(.*?)^```$", page.read_text("utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_every_example_runs(page, tmp_path):
    (tmp_path / "run.py").symlink_to(ROOT / "run.py")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    session = ""  # a page's Python blocks continue one another
    for language, code in examples(page):
        if language == "python":
            session += code
            command = [sys.executable, "-c", session]
        else:  # .ci/run itself runs the lines that install and test
            command = ["bash", "-ec", re.sub(r"python3 -m venv .* && |python -m pytest", "", code)]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{code}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
