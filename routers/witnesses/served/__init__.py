"""Witnesses that judge by where requests really go."""

from routers.witnesses.served.probe import ProbeWitness
from routers.witnesses.served.prometheus import PrometheusWitness

__all__ = ["ProbeWitness", "PrometheusWitness"]
