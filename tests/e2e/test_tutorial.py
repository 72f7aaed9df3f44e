"""The tutorial's commands, as they are written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from daemon.sandbox.programs import program
from daemon.sandbox.traffic.load import Load
from tests.support import apps
from tests.support.browser import ENTER, Browser
from tests.support.dashboard import page_of
from tests.support.waiting import eventually

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


@pytest.mark.slow
@pytest.mark.parametrize("way", ["commands", "page"])
def test_a_deployment_becomes_a_canary_breaks_and_goes_back(team, tmp_path, way):
    team.repository.commit({"shop.yaml": apps.services()})
    team.start(dashboard={"actions": True})
    config = yaml.safe_load(team.sandbox.kubeconfig.read_text())
    config["contexts"][0]["context"]["namespace"] = team.namespace
    (kubeconfig := tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))
    path = Path(sys.executable).parent, program("kubectl").parent, os.environ["PATH"]
    env = {
        "KUBECONFIG": str(kubeconfig),
        "PATH": os.pathsep.join(map(str, path)),
        "HOME": str(tmp_path),
    }
    env |= {
        f"GIT_{who}_{what}": "tutorial"
        for who in ("AUTHOR", "COMMITTER")
        for what in ("NAME", "EMAIL")
    }

    def run(block):
        done = subprocess.run(
            ["bash", "-ec", block],
            cwd=team.repository.path,
            env=os.environ | env,
            capture_output=True,
            text=True,
            timeout=150,
        )
        assert done.returncode == 0, f"{block}\n{done.stdout}{done.stderr}"
        return done.stdout

    *breaking, mending, undoing, token = re.findall(
        r"```sh\n(.*?)```", TUTORIAL.read_text(), re.DOTALL
    )
    said = "".join(map(run, breaking))
    if way == "commands":
        run(mending + undoing)
    else:
        with Browser(tmp_path) as browser:
            browser.open(page_of(team, "blog"))
            browser.wait_for("#message", "ImagePullBackOff")
            run(mending)
            # A button is tied to what the page shows, which must first catch up.
            browser.wait_for("h1", "Healthy")
            browser.click("""[data-action='Go back'][data-question*='blog:v1']""")
            browser.type("#token", run(token) + ENTER)
            browser.wait_for("#outcome", "Done")
    assert re.search(r"Confirmed +stable 80% \(\w+\), canary 20%", said)
    assert re.search("Message .*ImagePullBackOff", said)
    eventually(lambda: Load(team.traefik.url, "blog.example").sample(10).share("v1") == 100)
