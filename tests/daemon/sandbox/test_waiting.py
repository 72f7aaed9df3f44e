import pytest

from tests.support.waiting import consistently, eventually


def test_a_check_that_finds_nothing_does_not_hold():
    def find():
        return {}.get("pod")

    for check in (find, lambda: None, lambda: False):
        with pytest.raises(AssertionError, match="did not hold"):
            eventually(check, 0)


def test_a_check_that_only_asserts_holds_once_it_passes():
    answers = iter([False, True, True, False])

    def check():
        assert next(answers)

    eventually(check)
    with pytest.raises(AssertionError):
        consistently(check, 10)
