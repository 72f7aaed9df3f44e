"""Finding the cluster and keeping its credentials fresh."""

import os
import threading
import time
from pathlib import Path

import yaml
from kubernetes import config
from kubernetes.client import Configuration

_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_REFRESH_SECONDS = 10


class NoCluster(Exception):
    pass


def load_configuration(kubeconfig: str | None, context: str | None) -> tuple[Configuration, str]:
    """The connection settings and the default namespace."""
    configuration = Configuration()
    try:
        if not kubeconfig and not context and "KUBERNETES_SERVICE_HOST" in os.environ:
            config.load_incluster_config(configuration)
            return configuration, _POD_NAMESPACE.read_text().strip()
        config.load_kube_config(kubeconfig, context, configuration, persist_config=False)
        contexts, current = config.list_kube_config_contexts(kubeconfig)
    except config.ConfigException as error:
        raise NoCluster(f"no cluster to talk to; set KUBECONFIG or --context ({error})") from error
    except (OSError, ValueError, TypeError, LookupError, AttributeError, yaml.YAMLError) as error:
        # A parser's own message would quote the file, and with it perhaps a token.
        cause = error.strerror if isinstance(error, OSError) else "it is not a valid kubeconfig"
        raise NoCluster(f"cannot read {kubeconfig or '~/.kube/config'}: {cause}") from error
    chosen = next((entry for entry in contexts if entry["name"] == context), current)
    _bound_refresh(configuration)
    return configuration, chosen["context"].get("namespace", "default")


def _bound_refresh(configuration: Configuration) -> None:
    """The library runs a credential plugin with no lock and no timeout. Give it both."""
    refresh = configuration.refresh_api_key_hook
    if refresh is None:
        return
    # Refreshing reinstalls the library's own hook, so it works on a twin that shares the token.
    twin = Configuration()
    twin.api_key = configuration.api_key
    running = threading.Lock()
    due = time.monotonic() + _REFRESH_SECONDS

    def run() -> None:
        nonlocal due
        try:
            refresh(twin)
        finally:
            due = time.monotonic() + _REFRESH_SECONDS
            running.release()

    def hook(_: Configuration) -> None:
        # Tokens are renewed minutes before they expire, so other requests need not wait.
        if time.monotonic() >= due and running.acquire(blocking=False):
            thread = threading.Thread(target=run, daemon=True)
            thread.start()
            thread.join(_REFRESH_SECONDS)

    configuration.refresh_api_key_hook = hook
