import pytest

from plans.move.sizing import Budget, Sizing, divide


@pytest.mark.parametrize(
    ("replicas", "weight", "may_surge", "pods"),
    [
        (10, 20, False, (2, 8)),
        (10, 25, True, (3, 8)),
        (10, 25, False, (3, 7)),
        (10, 95, True, (10, 1)),
        (4, 10, True, (1, 4)),
        (3, 50, True, (2, 2)),
        (1, 5, True, (1, 1)),
        (1, 5, False, (0, 1)),
        (1, 50, False, (1, 0)),
        (5, 0, True, (0, 5)),
        (5, 100, True, (5, 0)),
        (0, 50, True, (0, 0)),
    ],
)
def test_pods_are_divided_in_the_nearest_ratio(replicas, weight, may_surge, pods):
    assert divide(replicas, weight, may_surge) == pods


def test_a_share_needs_its_pods_less_those_that_may_be_unavailable():
    sizing = Sizing(10, max_unavailable="25%")
    assert [sizing.pods_for(weight) for weight in (0, 1, 30, 100)] == [0, 1, 3, 10]
    assert [sizing.least_for(weight) for weight in (1, 30, 100)] == [1, 3, 8]
    assert [sizing.weight_for(pods) for pods in (0, 1, 3, 7, 8)] == [0, 10, 40, 90, 100]


def test_the_floor_on_a_replica_set_is_capped_by_the_replica_count():
    assert Sizing(10, min_pods=3).pods_for(1) == 3
    assert Sizing(2, min_pods=3).pods_for(1) == 2
    assert Sizing(10, min_pods=3).pods_for(0) == 0


def test_a_budget_that_rounds_to_nothing_lets_one_pod_go():
    assert Budget.of(10, "25%", "25%") == Budget(most_pods=13, least_available=8)
    assert Budget.of(2, 0, "25%") == Budget(most_pods=2, least_available=1)
