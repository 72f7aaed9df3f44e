"""Confirms an ALB's split from its listener rules and the health of its targets."""

from routers.witnesses.elbv2.witness import Elbv2Witness

__all__ = ["Elbv2Witness"]
