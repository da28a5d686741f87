import errno
import hashlib
import os
from pathlib import Path

import pandas as pd
import pytest

import gxstats as gx
from gxstats.io.hashing import hash_file
from gxstats.io.writing import check_output_directory, format_csv, write_file, write_files

OLD_FILES = {"report.html": "old", "results.json": "old", "report.pdf": "old", "mine.txt": "mine"}
NEW_FILES = {"report.html": "new", "tables/a.csv": "new", "results.json": "new"}


def read_directory(directory):
    files = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_text() for path in files}


def fail_on_call(monkeypatch, owner, name, number, error):
    original, calls = getattr(owner, name), []

    def call_or_raise(*args):
        calls.append(args)
        if len(calls) == number:
            raise error
        return original(*args)

    monkeypatch.setattr(owner, name, call_or_raise)


def test_a_new_set_replaces_the_old_and_keeps_other_files(tmp_path):
    write_files(tmp_path, OLD_FILES)
    write_files(tmp_path, NEW_FILES, remove=["report.pdf", "results.json", "absent.txt"])
    assert read_directory(tmp_path) == NEW_FILES | {"mine.txt": "mine"}


@pytest.mark.parametrize("step", [1, 2, 3])
def test_a_full_disk_leaves_existing_output_unchanged(step, tmp_path, monkeypatch):
    write_files(tmp_path, OLD_FILES)
    fail_on_call(monkeypatch, os, "fsync", step, OSError(errno.ENOSPC, "No space left on device"))
    with pytest.raises(gx.InputError, match="no space left on device"):
        write_files(tmp_path, NEW_FILES, remove=["report.pdf"])
    assert read_directory(tmp_path) == OLD_FILES


@pytest.mark.parametrize("step", [1, 2, 3])
def test_an_interrupt_during_the_renames_is_rolled_back(step, tmp_path, monkeypatch):
    write_files(tmp_path, OLD_FILES)
    fail_on_call(monkeypatch, Path, "replace", step, KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        write_files(tmp_path, NEW_FILES, remove=["report.pdf"])
    assert read_directory(tmp_path) == OLD_FILES


def test_one_file_is_utf8_and_keeps_its_link_and_permissions(tmp_path):
    target = write_file(tmp_path / "deep" / "er" / "scores.csv", "old")
    target.chmod(0o600)
    link = tmp_path / "link.csv"
    link.symlink_to(target)
    write_file(link, "TGF-β\n")
    assert link.is_symlink()
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == ("TGF-β\n".encode(), 0o600)


def test_a_file_given_as_a_directory_and_the_reverse(tmp_path):
    existing_file = write_file(tmp_path / "taken", "text")
    with pytest.raises(gx.InputError, match="is a file"):
        check_output_directory(existing_file / "out")
    with pytest.raises(gx.InputError, match="is a directory"):
        write_file(tmp_path, "text")
    check_output_directory(tmp_path / "new" / "out")
    assert os.listdir(tmp_path) == ["taken"]  # noqa: PTH208


def test_formulas_are_escaped_in_ids_names_and_cells():
    table = pd.DataFrame(
        {
            "@name": pd.Categorical(["-x", None, "-"]),
            "score": [-0.1 - 0.2, None, 1],
            "n": [1, 2, 3],
        },
        pd.Index(["=1+1", " +cmd", "-1"], name="sample"),
    )
    assert format_csv(table).splitlines() == [
        "sample,'@name,score,n",
        "'=1+1,'-x,-0.30000000000000004,1",
        "' +cmd,,,2",
        "-1,-,1.0,3",
    ]


def test_integers_with_missing_values_stay_integers():
    table = pd.DataFrame({"id": ["a", "b"], "call": pd.Series([1, None], dtype=object)})
    assert format_csv(table, index=False) == "id,call\na,1\nb,\n"


def test_sha256_of_a_file_and_a_directory(tmp_path):
    abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"  # sha256sum
    assert hash_file(write_file(tmp_path / "a.txt", "abc")) == abc
    assert hash_file(tmp_path) == hashlib.sha256(f"{abc}  a.txt\n".encode()).hexdigest()
    with pytest.raises(gx.InputError, match="no such file"):
        hash_file(tmp_path / "absent")
