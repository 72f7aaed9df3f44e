"""Talking to a daemon over HTTP."""

import re

import urllib3
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support.waiting import eventually

_ADDRESS = re.compile(r'^(?=.*listening).*address(?:=|": ")([^\s"]+)', re.MULTILINE)


def url_of(daemon):
    """Where a daemon has listened since it was last started."""
    return "http://" + eventually(lambda: _ADDRESS.findall(daemon.log.read_text()), 60)[-1]


def ask(daemon, method, path, token=None, headers=(), **options):
    headers = dict(headers) | ({"Authorization": f"Bearer {token}"} if token else {})
    url = url_of(daemon) + path
    return urllib3.request(method, url, headers=headers, timeout=30, retries=False, **options)


def metric(daemon, name, **labels):
    """The sum of the samples that have these labels, or None if there is none."""
    families = text_string_to_metric_families(ask(daemon, "GET", "/metrics").data.decode())
    values = [
        sample.value
        for family in families
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    ]
    return sum(values) if values else None


def token_of(team, name, *verbs):
    """The token of a ServiceAccount that may do only this to the team's RolloutStates."""
    header = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": name}}
    rule = {"apiGroups": ["weighbridge.dev"], "resources": ["rolloutstates"], "verbs": list(verbs)}
    binding = {
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name},
        "subjects": [{"kind": "ServiceAccount", "namespace": team.namespace, "name": name}],
    }
    rbac = [header | {"kind": "Role", "rules": [rule]}, header | {"kind": "RoleBinding"} | binding]
    user = team.sandbox.user(name, namespace=team.namespace, rbac=rbac)
    return yaml.safe_load(user.kubeconfig.read_text())["users"][0]["user"]["token"], user.audit
