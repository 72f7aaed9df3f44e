from routers.smi import TRAFFIC_SPLIT
from tests.support.router_cases import Case

CASES = [
    Case(
        name=f"smi-{version}",
        router="smi",
        config="rootService: web",
        objects="",
        versions={TRAFFIC_SPLIT: f"split.smi-spec.io/{version}"},
    )
    for version in ("v1alpha1", "v1alpha4")
]
