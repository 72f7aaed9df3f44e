"""Gateway API, configured as for the Argo Rollouts plugin."""

from routers.gateway.router import GatewayRouter

__all__ = ["GatewayRouter"]
