import shutil

import pytest

from tests.study.studies import write_validation_study


@pytest.fixture(scope="module")
def original_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("original")
    write_validation_study(directory)
    return directory


@pytest.fixture
def study_directory(original_directory, tmp_path, monkeypatch):
    """A copy of the original directory, as the working directory."""
    shutil.copytree(original_directory, tmp_path / "copy")
    monkeypatch.chdir(tmp_path / "copy")
    return tmp_path / "copy"
