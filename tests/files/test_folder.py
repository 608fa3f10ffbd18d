import errno

import pytest

from ubss.files.folder import OutputFolder

NAMES = r"part_\d"


def contents(folder):
    return {file.name: file.read_text() for file in folder.iterdir()}


def test_the_folder_appears_only_when_it_is_whole(tmp_path):
    out = tmp_path / "a" / "b"
    with OutputFolder(out, NAMES, False).staged() as stage:
        (stage / "part_1").write_text("new")
        assert not out.parent.exists()
    assert contents(out) == {"part_1": "new"}
    assert [path.name for path in tmp_path.iterdir()] == ["a"]


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space"), KeyboardInterrupt()])
@pytest.mark.parametrize("name", ["", "new/folder"])
def test_a_failure_leaves_things_as_they_were(tmp_path, error, name):
    (tmp_path / "part_1").write_text("old")
    with pytest.raises(type(error)), OutputFolder(tmp_path / name, NAMES, True).staged() as stage:
        (stage / "part_1").write_text("half")
        raise error
    assert contents(tmp_path) == {"part_1": "old"}


def test_earlier_results_go_only_when_asked_and_other_files_never(tmp_path):
    for name in ("part_1", "part_2", "notes"):
        (tmp_path / name).write_text("old")
    with pytest.raises(ValueError, match=r"part_1 already exists.*--overwrite"):
        OutputFolder(tmp_path, NAMES, False)
    with OutputFolder(tmp_path, NAMES, True).staged() as stage:
        (stage / "part_1").write_text("new")
    assert contents(tmp_path) == {"part_1": "new", "notes": "old"}


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    with pytest.raises(ValueError), OutputFolder(tmp_path, NAMES, False).staged() as stage:
        (stage / "part_1").write_text("new")
        (tmp_path / "part_1").write_text("theirs")
    assert contents(tmp_path) == {"part_1": "theirs"}


@pytest.mark.parametrize("name", ["file", "file/below"])
def test_a_file_is_no_folder(tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(ValueError, match="not a folder"):
        OutputFolder(tmp_path / name, NAMES, True)
