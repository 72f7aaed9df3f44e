"""What each pod has served, as Prometheus metrics that last as long as the pod."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import TYPE_CHECKING

from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

if TYPE_CHECKING:
    from daemon.sandbox.node.pod import Pod

_BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0)
_LABELS = ("namespace", "service", "pod", "rollouts_pod_template_hash", "version", "code")


class Tally:
    def __init__(self) -> None:
        self.buckets = [0] * (len(_BOUNDS) + 1)
        self.seconds = 0.0

    def add(self, seconds: float) -> None:
        self.buckets[bisect_left(_BOUNDS, seconds)] += 1
        self.seconds += seconds


class PodMetrics(Collector):
    def __init__(self, pods: Callable[[], Iterable["Pod"]]) -> None:
        self._pods = pods

    def collect(self) -> Iterable[Metric]:
        requests = CounterMetricFamily("http_requests", "Requests answered.", labels=_LABELS)
        latency = HistogramMetricFamily(
            "http_request_duration_seconds", "Time taken to answer.", labels=_LABELS
        )
        bounds = [*map(str, _BOUNDS), "+Inf"]
        for pod in self._pods():
            _, namespace, name = pod.key
            for (service, code), tally in pod.tallies.copy().items():
                values = (namespace, service, name, pod.revision, pod.version, str(code))
                counts = list(accumulate(tally.buckets))
                requests.add_metric(values, counts[-1])
                latency.add_metric(values, list(zip(bounds, counts, strict=True)), tally.seconds)
        return requests, latency
