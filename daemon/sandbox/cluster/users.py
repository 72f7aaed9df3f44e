"""Identities for the programs under test. Each is a ServiceAccount, so RBAC applies to it."""

from dataclasses import dataclass
from pathlib import Path

from daemon.cluster.client import Client
from daemon.sandbox.cluster.audit import AuditLog
from plans.objects import Key, Kind, Obj

SERVICE_ACCOUNT = Kind("", "ServiceAccount")
_RBAC = "rbac.authorization.k8s.io"
_TOKEN_SECONDS = 30 * 24 * 3600


@dataclass(frozen=True)
class User:
    kubeconfig: Path
    audit: AuditLog

    def connect(self) -> Client:
        return Client.connect(str(self.kubeconfig))


def username(account: Key) -> str:
    return f"system:serviceaccount:{account.namespace}:{account.name}"


def service_account(account: Key) -> Obj:
    metadata = {"namespace": account.namespace, "name": account.name}
    return {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}


def admin_binding(account: Key) -> Obj:
    subject = {"kind": "ServiceAccount", "namespace": account.namespace, "name": account.name}
    return {
        "apiVersion": f"{_RBAC}/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": f"sandbox:{account.namespace}:{account.name}"},
        "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [subject],
    }


def is_admin(client: Client, account: Key) -> bool:
    anything = {"verb": "*", "group": "*", "resource": "*"}
    review = {"spec": {"user": username(account), "resourceAttributes": anything}}
    answer = client.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)
    return bool(answer["status"]["allowed"])


def issue_token(client: Client, account: Key) -> str:
    request = {"spec": {"expirationSeconds": _TOKEN_SECONDS}}
    return str(client.request("POST", f"{client.path(account)}/token", request)["status"]["token"])
