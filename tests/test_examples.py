"""Everything under config/examples is valid as it stands."""

from importlib.resources import files
from pathlib import Path

import pytest

from daemon.settings import Settings
from tests.support.command_line import CommandLine

EXAMPLES = Path(__file__).parents[1] / "config" / "examples"
REPOSITORIES = sorted(set(EXAMPLES.iterdir()) - {EXAMPLES / "settings"})


@pytest.mark.parametrize("folder", REPOSITORIES, ids=lambda path: path.name)
def test_a_repository_validates_without_a_warning(folder, tmp_path):
    summary = CommandLine(tmp_path / "absent").ok("validate", str(folder))
    assert summary.endswith(" 0 errors, 0 warnings\n")


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("settings/*")), ids=lambda path: path.name)
def test_a_settings_file_loads(path):
    assert Settings.load(path).sources


def test_the_demo_releases_the_whole_example():
    def contents(folder):
        return {each.name: each.read_text() for each in folder.iterdir()}

    assert contents(files("daemon.demo") / "manifests") == contents(EXAMPLES / "shop")
