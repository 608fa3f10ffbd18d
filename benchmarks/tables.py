"""Keep a benchmark's table in results/tables, from where docs/results.md is generated."""

import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "results" / "tables"


def publish(
    name: str, title: str, method: str, titles: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    """Print a table, and store it if the script was run with ``--publish``.

    `name` begins with the topic, as in "rooms_count". `method` says in whole sentences what was
    measured, on which data and over how many trials. Cells are formatted already.
    """
    cells = [[str(cell) for cell in each] for each in rows]
    head = _line(titles), "|---" * len(titles) + "|"
    print(f"\n{title}\n", *head, *map(_line, cells), sep="\n", flush=True)
    if "--publish" in sys.argv:
        # A folder of data is shown as a name to fill in, since its place differs between machines.
        words = [
            f"{Path(word).name.upper().replace('-', '_')}_FOLDER" if "/" in word else word
            for word in sys.argv[1:]
        ]
        command = " ".join(["python", f"benchmarks/{Path(sys.argv[0]).name}", *words])
        table = dict(title=title, method=method, command=command, columns=[*titles], rows=cells)
        FOLDER.mkdir(exist_ok=True)
        text = json.dumps(table, indent=1, ensure_ascii=False)
        (FOLDER / f"{name}.json").write_text(text + "\n", encoding="utf-8")


def _line(cells: Iterable[str]) -> str:
    return "| " + " | ".join(" ".join(cell.replace("|", r"\|").split()) for cell in cells) + " |"
