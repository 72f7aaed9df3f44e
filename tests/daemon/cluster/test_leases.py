"""Leases on the real API server, without the rest of the daemon."""

import time
from contextlib import ExitStack

import pytest

from daemon.cluster.leases import LEASE, Leases
from tests.support.waiting import consistently, eventually

SECONDS = 3


@pytest.fixture
def replica(sandbox, namespace):
    with ExitStack() as stack:

        def start(sources, client=sandbox.client, changed=lambda source, held: None):
            leases = Leases(client, namespace, sources, SECONDS, changed)
            leases.start()
            stack.callback(leases.stop)
            return leases

        yield start


def test_a_shed_source_is_left_alone_for_a_third_of_the_lease(replica):
    changes = []

    def note(source, held):
        changes.append((source, held, time.monotonic()))

    first = replica("ab", changed=note)
    eventually(lambda: first.holds("a") and first.holds("b"))
    second = replica("ab", changed=note)
    eventually(lambda: first.holds("a") and second.holds("b") and len(changes) >= 4)
    (_, lost_at), (_, gained_at) = [each[1:] for each in changes if each[0] == "b"][-2:]
    assert gained_at - lost_at >= SECONDS / 3


def test_a_holder_that_is_cut_off_stops_before_another_starts(sandbox, namespace, replica):
    with sandbox.relay() as relay:
        first = replica("a", sandbox.user(namespace=namespace, relay=relay).connect())
        eventually(lambda: first.holds("a"))
        overlaps = []
        second = replica("a", changed=lambda *_: overlaps.append(first.holds("a")))
        with relay.paused():
            eventually(lambda: overlaps)
        # Its renewal arrives late, and is refused.
        consistently(lambda: not first.holds("a"))
        assert second.holds("a") and not any(overlaps)


def test_deleting_the_lease_makes_no_second_holder(sandbox, namespace, replica):
    first = replica("a")
    eventually(lambda: first.holds("a"))
    second = replica("a")
    eventually(lambda: second.last_contact)
    key = LEASE.key(namespace, "weighbridge-source-a")
    sandbox.client.delete(key)
    consistently(lambda: not (first.holds("a") and second.holds("a")))
    eventually(lambda: sandbox.client.get(key))
