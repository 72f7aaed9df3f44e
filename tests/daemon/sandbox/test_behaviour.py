import pytest

from daemon.sandbox.node.behaviour import Behaviour, tag_of
from tests.support.workloads import pod_spec


@pytest.mark.parametrize(
    ("image", "tag"),
    [
        ("app:v2", "v2"),
        ("app", "latest"),
        ("registry:5000/team/app", "latest"),
        ("registry:5000/app:1.2@sha256:abc", "1.2"),
    ],
)
def test_the_version_is_the_image_tag(image, tag):
    assert tag_of(image) == tag


def test_a_pod_is_slow_only_while_it_warms_up():
    spec = pod_spec(
        "v1", SANDBOX_WARMUP_SECONDS=5, SANDBOX_WARMUP_LATENCY_MS=300, SANDBOX_LATENCY_MS=10, TZ="Z"
    )
    behaviour = Behaviour.of({"spec": spec})
    assert [behaviour.latency(age) for age in (0, 4.9, 5)] == [0.3, 0.3, 0.01]
