"""Envoy's admin interface, as Istio, Emissary and Envoy Gateway program it."""

from routers.witnesses.envoy.witness import Envoy

__all__ = ["Envoy"]
