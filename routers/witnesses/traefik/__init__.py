"""Traefik: the running configuration of each replica, for all three formats that it serves."""

from routers.witnesses.traefik.witness import TraefikWitness

__all__ = ["TraefikWitness"]
