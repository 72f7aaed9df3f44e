import json

import pytest
from typer.testing import CliRunner

from daemon.cli import app
from tests.support.manifests import ROLLOUT, SERVICES, changed


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("prod", "test"):
        (tmp_path / folder / "net").mkdir(parents=True)
        (tmp_path / folder / "web.yaml").write_text(ROLLOUT)
        (tmp_path / folder / "net/services.yml").write_text(SERVICES)
    (tmp_path / "empty").mkdir()


def validate(*arguments, stdin=None):
    return CliRunner().invoke(app, ["validate", *arguments], input=stdin, catch_exceptions=False)


def test_each_folder_is_a_source_of_its_own():
    result = validate("prod", "test")
    assert (result.exit_code, result.stdout) == (0, "6 objects, 0 errors, 0 warnings\n")


def test_files_are_taken_together():
    assert "0 warnings" in validate("prod/web.yaml", "test/net/services.yml").stdout
    result = validate("prod/web.yaml", "test/web.yaml")
    assert result.exit_code == 1 and "also defined at test/web.yaml:1" in result.stdout


def test_warnings_do_not_fail():
    result = validate("prod/web.yaml")
    assert result.exit_code == 0 and result.stdout.endswith("1 object, 0 errors, 2 warnings\n")


def test_json_output_locates_each_problem():
    result = validate(
        "-", "-n", "shop", "-o", "json", stdin=changed(ROLLOUT, "replicas", "replica")
    )
    report = json.loads(result.stdout)
    assert (result.exit_code, report["valid"]) == (1, False)
    assert [(each["namespace"], each["valid"]) for each in report["objects"]] == [("shop", False)]
    assert report["problems"] == [
        {
            "path": "<stdin>",
            "line": 6,
            "field": "spec.replica",
            "message": "unknown field; did you mean replicas?",
            "warning": False,
        }
    ]


def test_finding_nothing_to_check_fails():
    result = validate("empty")
    assert result.exit_code == 1 and result.stdout.startswith("empty")


@pytest.mark.parametrize("arguments", [[], ["absent"], ["prod", "-o", "xml"], ["prod", "-n", "A"]])
def test_wrong_usage_exits_with_2(arguments):
    assert validate(*arguments).exit_code == 2
