"""By pod count, a deleted pod has its share for as long as it runs and a proxy still uses it."""

import pytest

from plans.objects import POD, SERVICE, clone, key_of
from tests.simulation.cluster import is_terminating, version_of
from tests.simulation.scenarios import after, give, journal, world_at
from tests.support.apps import PAUSE, weight

EXPERIMENT = {"experiment": {"duration": "10s", "templates": [{"name": "a", "specRef": "canary"}]}}


def frozen_before_the_old_pods_go(*steps):
    """The proxy has every new pod, and the witness has said so."""
    world = world_at({"canary": {"steps": list(steps), "maxSurge": 4, "maxUnavailable": 0}})
    world.checked = False
    world.cluster.keeps_terminating_pods = True
    world.commit("v2", minReadySeconds=20)
    world.run_to_rest()
    assert not terminating(world)
    world.proxy.frozen = True
    return world


def settled_at(*steps):
    world = world_at({"canary": {"steps": list(steps)}})
    world.checked = False
    world.cluster.keeps_terminating_pods = True
    world.commit("v2")
    after(world, 20)
    return world


def keep_terminating_pods_in_the_proxy(world):
    """As Traefik does behind an NGINX Ingress before 3.7.5."""
    healthy = world.proxy.healthy

    def with_terminating(addresses):
        return [*healthy(addresses), *(pod["status"]["podIP"] for pod in terminating(world))]

    world.proxy.healthy = with_terminating


def terminating(world):
    return [pod for pod in world.cluster.of(POD) if is_terminating(pod)]


def standing(world):
    return world.status["phase"], world.status["confirmedWeight"]


@pytest.mark.parametrize(
    ("steps", "reached"), [((), ("Healthy", 100)), ((weight(50), PAUSE), ("Paused", 50))]
)
def test_a_weight_is_confirmed_once_the_proxy_has_dropped_the_surplus_pods(steps, reached):
    world = frozen_before_the_old_pods_go(*steps)
    after(world, 60)
    assert standing(world) == ("Progressing", 0)
    world.proxy.frozen = False
    world.proxy.listen()
    world.run_to_rest()
    assert standing(world) == reached
    assert terminating(world)


def test_a_pod_that_is_removed_later_costs_no_write():
    world = frozen_before_the_old_pods_go(weight(50), PAUSE)
    world.proxy.frozen = False
    after(world, 60)
    writes = world.writes
    for pod in terminating(world):
        world.cluster.delete(key_of(pod))
        world.deliver()
        world.work()
    world.run_to_rest()
    assert (standing(world), world.writes) == (("Paused", 50), writes)


def test_a_pod_that_has_stopped_holds_nothing_up_although_its_object_stays():
    world = frozen_before_the_old_pods_go()
    after(world, 60)
    for pod in terminating(world):
        world.cluster.update(pod | {"status": pod["status"] | {"phase": "Succeeded"}})
    after(world, 10)
    assert standing(world) == ("Healthy", 100)


def test_an_address_that_a_new_pod_shares_holds_nothing_up():
    world = frozen_before_the_old_pods_go()
    after(world, 60)
    shared = next(pod for pod in world.cluster.of(POD) if not is_terminating(pod))["status"]
    for pod in terminating(world):
        world.cluster.update(pod | {"status": pod["status"] | {"podIP": shared["podIP"]}})
    after(world, 10)
    assert standing(world) == ("Healthy", 100)


def test_a_service_that_publishes_unready_addresses_does_not_wait_out_the_grace_period():
    world = frozen_before_the_old_pods_go()
    for service in map(clone, world.cluster.of(SERVICE)):
        service["spec"]["publishNotReadyAddresses"] = True
        world.cluster.update(service)
    after(world, 60)
    assert standing(world) == ("Healthy", 100)


def test_surplus_pods_that_turn_unready_before_they_are_deleted_count_too():
    world = frozen_before_the_old_pods_go()
    world.wait(25)
    world.fail_pods("v1")
    world.cluster.run_slices()
    for _ in range(8):
        world.deliver()
        world.work()
        world.look()
    after(world, 60)
    assert standing(world) == ("Progressing", 0)


def test_no_batch_of_a_rolling_update_waits_for_the_one_before_it_to_stop():
    world = world_at({"canary": {"maxSurge": 1, "maxUnavailable": 0}})
    world.checked = False
    world.cluster.keeps_terminating_pods = True
    keep_terminating_pods_in_the_proxy(world)
    world.commit("v2")
    after(world, 20)
    assert (standing(world), world.sizes()) == (("Progressing", 0), [("v2", 4)])


def test_a_pod_that_is_evicted_during_a_pause_is_not_waited_for():
    world = settled_at(weight(50), PAUSE)
    keep_terminating_pods_in_the_proxy(world)
    world.cluster.evict(next(p for p in world.cluster.of(POD) if version_of(p["spec"]) == "v2"))
    after(world, 20)
    assert standing(world) == ("Paused", 50)


def test_old_pods_that_were_started_during_a_hold_are_waited_for():
    world = settled_at(weight(100), {"pause": {"duration": 60}})
    give(world, "pause")
    world.commit("v2", replicas=8)
    after(world, 20)
    assert world.sizes() == [("v1", 4), ("v2", 4)]
    for pod in terminating(world):
        world.cluster.delete(key_of(pod))
    keep_terminating_pods_in_the_proxy(world)
    give(world, "promote")
    after(world, 100)
    assert (world.status["phase"], world.sizes()) == ("Progressing", [("v2", 8)])


def test_a_pause_is_announced_once_although_an_experiment_ends_during_it():
    world = settled_at(weight(50), EXPERIMENT, PAUSE)
    after(world, 100)
    assert journal(world).count("Paused until it is promoted") == 1


def test_an_arm_that_outlasts_the_release_leaves_its_proof_alone():
    world = settled_at(EXPERIMENT)
    after(world, 100)
    assert (standing(world), world.status["proof"]) == (("Healthy", 100), "programmed")


def test_an_abort_asks_no_witness_and_so_claims_only_the_endpoints():
    world = frozen_before_the_old_pods_go(weight(50), PAUSE)
    world.proxy.frozen = False
    after(world, 60)
    assert world.status["proof"] == "programmed"
    world.proxy.frozen = True
    give(world, "abort")
    after(world, 30)
    assert (standing(world), world.status["proof"]) == (("Degraded", 0), "endpoints")
