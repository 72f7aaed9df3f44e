"""The writer against a rival, on a clock of our own."""

import random

import pytest

from daemon.cluster.fights import Fights
from daemon.cluster.writer import Writer
from plans.context.plan import Change
from plans.diff import applied
from plans.errors import Deferred
from plans.fights import PEACE
from plans.objects import key_of
from tests.support.router_cases import service
from tests.support.syncing import config


class Duel:
    def __init__(self, client, cache, namespace):
        self.client, self.cache, self.now = client, cache, 0.0
        fights = Fights(client, lambda: None, lambda: self.now)
        self.writer = Writer(client, cache, lambda key: None, fights)
        self.key = key_of(client.create(config("c", namespace, a="0")))

    def write(self, value, longest_wait=8):
        live = self.cache.fetch(self.key)
        self.writer.apply(Change(live, live | {"data": {"a": value}}), longest_wait=longest_wait)

    def undo(self):
        path, query = self.client.path(self.key), {"fieldManager": "rival"}
        merge = "application/merge-patch+json"
        self.client.request("PATCH", path, {"data": {"a": "0"}}, query=query, content_type=merge)

    def wait_to_repair(self):
        self.undo()
        try:
            self.write("1")
        except Deferred as deferred:
            self.now += deferred.seconds
            self.write("1")
            return deferred.seconds
        return 0


@pytest.fixture
def duel(client, cache, namespace):
    return Duel(client, cache, namespace)


def test_repairs_slow_down_but_news_does_not_wait_and_the_report_ends_with_the_fight(duel):
    duel.write("1")
    assert [duel.wait_to_repair() for _ in range(8)] == [0, 0, 0, 1, 2, 4, 8, 8]
    assert duel.writer.contested == {duel.key: f"{duel.key}: rival keeps changing /data/a"}
    duel.undo()
    duel.write("2")
    assert duel.client.get(duel.key)["data"] == {"a": "2"}
    duel.now += PEACE + 1
    assert not duel.writer.contested


def test_our_own_changes_of_mind_are_no_fight(duel):
    for value in "12121212":
        duel.write(value)
    assert not duel.writer.contested


def test_our_own_changes_to_a_list_with_defaults_are_no_fight(duel, namespace):
    key = key_of(duel.client.create(service("s", namespace)))
    chance = random.Random(1)
    for _ in range(30):
        numbers = chance.sample(range(9000, 9006), chance.randint(1, 4))
        ports = [{"name": f"port-{at}", "port": number} for at, number in enumerate(numbers)]
        live = duel.cache.fetch(key)
        wanted = {**service("s", namespace), "spec": {"ports": ports}}
        duel.writer.apply(Change(live, applied(wanted, live)))
    assert not duel.writer.contested


def test_nothing_is_remembered_of_an_object_that_we_deleted(duel, namespace):
    for _ in range(5):
        duel.write("1")
        duel.writer.apply(Change(duel.cache.fetch(duel.key), None))
        duel.client.create(config("c", namespace, a="0"))
    assert not duel.writer.contested


def test_nothing_is_remembered_of_an_object_that_we_had_to_make_again(duel, namespace):
    for _ in range(5):
        duel.write("1")
        duel.client.delete(duel.key)
        duel.writer.apply(Change(None, config("c", namespace, a="0")))
    assert not duel.writer.contested
