import pytest

from tests.support.team import Team


@pytest.fixture
def team(sandbox, namespace, traefik):
    team = Team(sandbox, namespace, traefik)
    with team.cleanup:
        yield team
    logs = "".join(daemon.log.read_text() for daemon in team.daemons)
    print(logs[-20_000:])
    assert "Traceback" not in logs
