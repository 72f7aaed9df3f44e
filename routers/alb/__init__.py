"""AWS Application Load Balancers, through the load balancer controller's Ingress annotations."""

from routers.alb.router import AlbRouter

__all__ = ["AlbRouter"]
