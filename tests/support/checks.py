"""AnalysisTemplates as a team would commit them, and a server for them to ask."""

from tests.support.proxies import AdminApi


class Gauge(AdminApi):
    """What a `web` metric reads. Set `reply` to make it pass, fail or neither."""

    GOOD, BAD, ODD = {"score": 1}, {"score": -1}, {"score": 0}

    def __init__(self):
        super().__init__(self.GOOD)

    def metric(self, path="", headers=(), **fields):
        web = {"url": f"{self.url}/{path}", "jsonPath": "{$.score}", "headers": list(headers)}
        conditions = {"successCondition": "result > 0", "failureCondition": "result < 0"}
        return {"name": "score", "provider": {"web": web}, **conditions, **fields}

    @property
    def paths(self):
        return [path for path, _ in self.requests]


def template(name, *metrics, args=(), kind="AnalysisTemplate"):
    return {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": {"args": list(args), "metrics": list(metrics)},
    }


def using(name, **fields):
    return {"templates": [{"templateName": name}], **fields}


def last_run(team, name="app"):
    runs = team.status(name).get("runs")
    assert runs
    return runs[-1]
