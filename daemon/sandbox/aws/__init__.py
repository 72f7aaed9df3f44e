"""AWS on loopback: moto's ELBv2 API, and a stand-in for the load balancer controller."""

from daemon.sandbox.aws.api import Aws
from daemon.sandbox.aws.controller import AlbController

__all__ = ["AlbController", "Aws"]
