"""What the operator decides about metric providers."""

from fnmatch import fnmatchcase

from plans.analysis.settings import Url
from plans.model import Model


class ProviderSettings(Model):
    # `host` or `host:port`, with `*` as a wildcard. Unset allows every host, and empty allows none.
    allowed_hosts: tuple[str, ...] | None = None
    # For metrics that give no address.
    prometheus_address: Url | None = None
    # Where the Datadog and New Relic Secrets are. Unset is the daemon's own namespace.
    secrets_namespace: str | None = None

    def allows(self, host: str, port: int) -> bool:
        return self.allowed_hosts is None or any(
            fnmatchcase(name, pattern.lower().replace("[", "[[]"))
            for pattern in self.allowed_hosts
            for name in (host.lower(), f"{host.lower()}:{port}")
        )
