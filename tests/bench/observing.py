"""What the harness sees for itself, of routers and of pods."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

from daemon.sandbox.node.follow import follow
from plans.objects import POD, REPLICA_SET, dig
from tests.support.waiting import eventually
from tests.support.workloads import PORT


class Reading(NamedTuple):
    asked: float
    weight: int


def canary_weight(traefik, app):
    name = f"{app.namespace}-{app.name}-{app.name}-stable-{PORT}-wrr@kubernetesingressnginx"
    children = dig(traefik.service(name), "weighted", "services", default=())
    return sum(child["weight"] for child in children if "-canary" in child["name"])


def weights_served(traefik, app, every):
    return readings_of(lambda: canary_weight(traefik, app), every)


@contextmanager
def readings_of(read_weight, every):
    """A growing list of readings of the canary weight that a router is serving."""
    readings, stopped = [], threading.Event()

    def poll():
        while not stopped.wait(every):
            readings.append(Reading(time.time(), read_weight()))

    with ThreadPoolExecutor(1) as pool:
        polling = pool.submit(poll)
        try:
            yield readings
        finally:
            stopped.set()
        polling.result()


@contextmanager
def pods_ready(client):
    """A growing dict of when a watch first showed each pod ready."""
    times, stopped = {}, threading.Event()

    def see(pod):
        conditions = dig(pod, "status", "conditions", default=())
        if any((each["type"], each["status"]) == ("Ready", "True") for each in conditions):
            times.setdefault(pod["metadata"]["uid"], time.time())

    follow(client, POD, see, lambda _: None, stopped)
    try:
        yield times
    finally:
        stopped.set()


def wait_for_drain(client, app):
    """Until this version of the application is the only one with pods."""

    def images():
        return {
            each["spec"]["template"]["spec"]["containers"][0]["image"]
            for each in client.list(REPLICA_SET, app.namespace, f"app={app.name}")
            if each["spec"]["replicas"] or each["status"]["replicas"]
        }

    eventually(lambda: images() == {app.image}, timeout=120)
