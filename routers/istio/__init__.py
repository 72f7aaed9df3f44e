"""Istio: weights in VirtualServices, and revisions in a DestinationRule's subsets."""

from routers.istio.router import Istio

__all__ = ["Istio"]
