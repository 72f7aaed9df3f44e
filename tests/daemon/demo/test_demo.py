"""The demo's verdict, and the demo itself as installed from a wheel."""

import os
import re
import signal
import subprocess
import sys
import sysconfig
import tarfile
import venv
from pathlib import Path

import pytest
import urllib3

from daemon.demo.screen import Screen
from daemon.demo.shop import Surprise, Tally
from daemon.demo.story import count_failures
from daemon.sandbox.traffic.load import Answer
from tests.support.command_line import CommandLine, words

ROOT = Path(__file__).parents[3]
OWN_ERROR = Answer("HTTP 500", "v3")


def count(*answers):
    tally = Tally()
    for answer in answers:
        tally.add(answer)
    with Screen() as screen:
        count_failures(tally, screen)


def test_the_bad_version_s_own_errors_are_counted_apart(capsys):
    count(Answer(version="v2"), Answer(version="v3"), OWN_ERROR)
    assert words(capsys.readouterr().out)[-3:] == [
        "3 requests sent, 1 failed:",
        "1 were v3's own 500s, of the 2 that it answered",
        "0 were dropped by a release",
    ]


@pytest.mark.parametrize(
    "answer", [Answer("HTTP 503"), Answer("HTTP 500"), Answer("Timeout"), Answer("HTTP 500", "v2")]
)
def test_any_other_failure_fails_the_demo(answer):
    with pytest.raises(Surprise, match="should not have: 1 "):
        count(OWN_ERROR, answer)


def test_without_the_extra_it_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "rattler", None)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert "weighbridge[demo]" in CommandLine(tmp_path / "absent").fails("demo")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The program from a wheel built from an sdist. It borrows our libraries, not the checkout."""
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "--directory", folder, "--target"]
    subprocess.run([*build, "sdist"], cwd=ROOT, check=True)
    with tarfile.open(*folder.glob("*.tar.gz")) as sdist:
        sdist.extractall(folder / "source", filter="data")
    subprocess.run([*build, "wheel"], cwd=next((folder / "source").iterdir()), check=True)

    venv.create(folder / "env", with_pip=True)
    install = [folder / "env/bin/pip", "install", "--no-index", "--no-deps", *folder.glob("*.whl")]
    subprocess.run(install, check=True)
    (packages,) = folder.glob("env/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "env/bin/weighbridge"


@pytest.fixture
def demo(installed, tmp_path):
    with subprocess.Popen(
        [installed, "demo", "--keep"],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path), "PYTHONPATH": ""},
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        yield process
        process.kill()


def read_until(process, text):
    output = ""
    for line in process.stdout:
        output += line
        if text in line:
            return output
    pytest.fail(f"the demo ended without saying {text!r}:\n{output}")


def assert_nothing_is_left(folder):
    assert not list(folder.iterdir())
    assert str(folder) not in subprocess.check_output(["ps", "-eww", "-o", "args"], text=True)


@pytest.mark.slow
def test_the_demo_promotes_rolls_back_and_takes_a_commit_as_it_says(demo, tmp_path):
    output = read_until(demo, "Ctrl-C")
    screen = "\n".join(words(output))
    assert re.search(r"20% 0% 0% written; the step waits", screen), output
    assert re.search(r"20% 20% (19|20|21)% Traefik confirms", screen), output
    assert "aborted, because the analysis failed" in screen
    assert "\n0 were dropped by a release" in screen

    recipe = output.partition("In another terminal:")[2].partition("Dashboard:")[0]
    followed = subprocess.run(["bash", "-ec", recipe], capture_output=True, text=True)
    assert (followed.returncode, followed.stdout.splitlines()[-1]) == (0, "v4"), followed
    dashboard = re.search(r"Dashboard: +(\S+)", output)[1]
    assert urllib3.request("GET", dashboard).status == 200

    demo.send_signal(signal.SIGINT)
    assert demo.wait() == 0
    assert_nothing_is_left(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("moment", ["Starting Prometheus", "the step waits"])
def test_ctrl_c_leaves_nothing_behind(moment, demo, tmp_path):
    read_until(demo, moment)
    demo.send_signal(signal.SIGINT)
    assert demo.wait() == 130
    assert_nothing_is_left(tmp_path)
