"""An output folder that appears whole or not at all, and replaces nothing unasked."""

import os
import re
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path


class OutputFolder:
    """The folder `path`, for files whose names match the pattern `names`.

    It is checked at once, so that a refusal comes before the work. With `overwrite`, all earlier
    files of those names go, so that two results never mix. Other files are left alone, and
    `inputs` are never replaced.
    """

    def __init__(
        self, path: Path, names: str, overwrite: bool, inputs: Sequence[Path] = ()
    ) -> None:
        self._inputs = {file.resolve() for file in inputs}
        self._path, self._names, self._overwrite = path, re.compile(names, re.I), overwrite
        self._home = next(p for p in (path, *path.absolute().parents) if os.path.lexists(p))
        if not self._home.is_dir():
            raise ValueError(f"{self._home} is not a folder; choose another place with -o.")
        if not os.access(self._home, os.W_OK):
            raise ValueError(f"{self._home} is not writable; choose another place with -o.")
        self._earlier()

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """A hidden folder to write into. Its files move into place if the block succeeds."""
        stage = self._home / f".ubss-{uuid.uuid4().hex}"
        try:
            stage.mkdir()
            yield stage
            if self._path.is_dir():
                for file in self._earlier():
                    file.unlink()
                for file in list(stage.iterdir()):
                    file.rename(self._path / file.name)
            else:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                stage.rename(self._path)
        except OSError as error:
            reason = str(error.strerror or error).rstrip(".")
            raise OSError(f"Nothing was written to {self._path}: {reason}.") from None
        finally:
            shutil.rmtree(stage, ignore_errors=True)

    def _earlier(self) -> list[Path]:
        """The files that the output replaces."""
        found = sorted(file for file in self._path.glob("*") if self._names.fullmatch(file.name))
        for file in found:
            if file.is_dir():
                raise ValueError(f"The folder {file} is in the way; choose another place with -o.")
            if file.resolve() in self._inputs:
                raise ValueError(f"{file} is the recording itself; choose another folder with -o.")
            if not self._overwrite:
                raise ValueError(
                    f"{file} already exists; choose another folder with -o, or add --overwrite."
                )
        return found
