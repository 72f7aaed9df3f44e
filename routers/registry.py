"""The routers of a Rollout."""

from typing import Any

from routers.base import Router
from routers.catalog import Catalog

ROUTERS: Catalog[Router[Any]] = Catalog("router", Router, "routers", "weighbridge.routers")
