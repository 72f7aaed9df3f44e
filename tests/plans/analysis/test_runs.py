from datetime import UTC, datetime, timedelta

import pytest

from plans.analysis.judge import judge
from plans.analysis.metrics import Measurement
from plans.analysis.runs import Run, advance, cancel, conclude, start
from tests.support.analysis import COMPARE, checks_of, metric

T0 = datetime(2026, 1, 1, tzinfo=UTC)
OUTCOMES = {
    "S": "Successful",
    "F": "Failed",
    "I": "Inconclusive",
    "U": "Undecided",
    "N": "NoData",
    "E": "Error",
}


def at(seconds):
    return T0 + timedelta(seconds=seconds)


def play(checks, letters):
    """Answer each order of the first metric when it is due, storing the run between passes."""
    now, step = T0, advance(start("r", checks, T0), checks, {}, T0)
    for letter in letters:
        assert step.run.phase == "Running"
        if not any(order.check == checks[0] for order in step.due):
            now = step.wake_at
            step = advance(step.run, checks, {}, now)
        results = {step.due[0].id: Measurement(phase=OUTCOMES[letter], value=letter)}
        step = advance(Run.model_validate(step.run.to_obj()), checks, results, now)
    return step


@pytest.mark.parametrize(
    ("fields", "letters", "phase"),
    [
        ({"count": 3}, "SS", "Running"),
        ({"count": 3}, "SSS", "Successful"),
        ({"count": 3}, "SF", "Failed"),
        ({"count": 3, "failureLimit": 1}, "FSS", "Successful"),
        ({"failureLimit": 1}, "FSSF", "Failed"),
        ({"count": 1, "failureLimit": 1}, "F", "Inconclusive"),
        ({}, "I", "Inconclusive"),
        ({"inconclusiveLimit": 1}, "ISI", "Inconclusive"),
        ({"count": 2}, "EEEESEEEES", "Successful"),
        ({}, "EEEEE", "Error"),
        ({"count": 1}, "NNS", "Successful"),
        ({"count": 2}, "SNNNNN", "Inconclusive"),
        ({"inconclusiveLimit": 0}, "N", "Inconclusive"),
        ({}, "ENENENENE", "Error"),
        ({"consecutiveSuccessLimit": 2, "failureLimit": -1}, "SFFSS", "Successful"),
        ({"consecutiveSuccessLimit": 2, "failureLimit": -1, "count": 3}, "SFS", "Failed"),
        ({"consecutiveSuccessLimit": 2, "failureLimit": 1, "count": 3}, "SFS", "Inconclusive"),
    ],
)
def test_limits_decide_the_verdict(fields, letters, phase):
    run = play(checks_of(metric(interval="5s", **fields)), letters).run
    assert run.phase == phase
    assert run.message.startswith("measuring m" if phase == "Running" else "metric m ")


def test_an_order_stays_due_and_the_run_unchanged_until_its_result_arrives():
    checks = checks_of(metric(initialDelay="30s"))
    run = start("r", checks, T0)
    assert advance(run, checks, {}, at(29)) == (run, (), at(30))
    first = advance(run, checks, {}, at(30))
    assert [order.id for order in first.due] == ["r/m/0"]
    assert advance(Run.model_validate(run.to_obj()), checks, {}, at(99)) == first
    assert first.run == run


def test_a_result_is_folded_in_once():
    checks = checks_of(metric(interval="1m"))
    results = {"r/m/0": Measurement(phase="Successful")}
    once = advance(start("r", checks, T0), checks, results, at(2))
    assert once.wake_at == at(62)
    assert advance(once.run, checks, results, at(3)) == once


def test_an_error_is_retried_after_ten_seconds_whatever_the_interval():
    assert play(checks_of(metric(interval="1h")), "E").wake_at == at(10)


def test_only_the_last_measurements_are_kept():
    rules = [{"metricName": "m", "limit": 2}]
    checks = checks_of(metric(interval="1s", failureLimit=9), measurementRetention=rules)
    [result] = play(checks, "SSSFS").run.metrics
    assert ([each.value for each in result.measurements], result.count) == (["F", "S"], 5)


def test_one_bad_metric_stops_the_rest():
    step = play(checks_of(metric("a"), metric("b")), "F")
    assert [each.phase for each in step.run.metrics] == ["Failed", "Cancelled"]
    assert step.due == ()


def test_a_dry_run_reports_but_cannot_fail_the_run():
    checks = checks_of(metric("a"), metric("b"), dryRun=[{"metricName": "a"}])
    run = play(checks, "F").run
    run = advance(run, checks, {"r/b/0": Measurement(phase="Successful")}, T0).run
    assert (run.phase, run.metrics[0].phase) == ("Successful", "Failed")


def test_an_edited_template_keeps_the_counts_of_the_metrics_that_remain():
    run = play(checks_of(metric("a", interval="1s"), metric("b")), "SS").run
    step = advance(run, checks_of(metric("a", interval="1s", count=2), metric("c")), {}, at(5))
    assert [(m.name, m.phase) for m in step.run.metrics] == [("a", "Successful"), ("c", "Running")]
    assert [order.id for order in step.due] == ["r/c/0"]


@pytest.mark.parametrize(
    ("letters", "phase"),
    [
        ("", None),
        ("E", None),
        ("SE", None),
        ("SN", None),
        ("SNS", "Successful"),
        ("F", "Inconclusive"),
    ],
)
def test_concluding_needs_fresh_evidence(letters, phase):
    checks = checks_of(metric(interval="5s", failureLimit=3))
    concluded = conclude(play(checks, letters).run, checks)
    assert (concluded and concluded.phase) == phase


def test_concluding_does_not_wait_for_a_dry_run():
    checks = checks_of(metric("a", interval="5s"), metric("b"), dryRun=[{"metricName": "b"}])
    assert conclude(play(checks, "S").run, checks).phase == "Successful"


def test_a_check_that_never_ran_is_cancelled_and_not_successful():
    checks = checks_of(metric())
    run = cancel(start("r", checks, T0))
    assert (run.phase, run.metrics[0].phase) == ("Cancelled", "Cancelled")
    assert advance(run, checks, {}, T0) == (run, (), None)
    assert start("r", (), T0).phase == "Inconclusive"


@pytest.mark.parametrize(
    ("letters", "phase"),
    [("UUUU", "Running"), ("UUS", "Successful"), ("UF", "Failed"), ("UUUUU", "Inconclusive")],
)
def test_the_judge_looks_until_it_decides_or_its_count_ends(letters, phase):
    checks = checks_of(metric(provider={"compare": COMPARE}, count=5))
    assert play(checks, letters).run.phase == phase


def test_the_judge_waits_out_the_warm_up_and_takes_its_last_look_at_the_deadline():
    checks = checks_of(metric(provider={"compare": COMPARE | {"warmUp": "1m", "deadline": "25s"}}))
    assert [play(checks, "U" * looks).wake_at for looks in range(3)] == [at(70), at(80), at(85)]
    assert play(checks, "UUU").run.phase == "Inconclusive"
    assert conclude(play(checks, "U").run, checks).phase == "Inconclusive"


@pytest.mark.parametrize(
    ("success", "failure", "result", "phase"),
    [
        ("result[0] > 1", None, [2], "Successful"),
        ("result[0] > 1", None, [1], "Failed"),
        (None, "result[0] > 1", [1], "Successful"),
        ("result[0] > 1", "result[0] > 2", [3], "Failed"),
        ("result[0] > 2", "result[0] < 1", [1.5], "Inconclusive"),
        ("result[0] > 1", None, [], "NoData"),
        (None, "result[0] > 1", [float("nan")], "NoData"),
        (None, None, [], "NoData"),
        ("len(result) == 0 || result[0] > 2", "result[0] < 1", [], "Successful"),
        ("result[0] > 1", "result[1] > 1", [2, float("nan")], "NoData"),
        ("result > 1", None, [2], "Error"),
    ],
)
def test_conditions_judge_a_result(success, failure, result, phase):
    [check] = checks_of(metric(successCondition=success, failureCondition=failure))
    measurement = judge(check, result, {}, T0)
    assert measurement.phase == phase
    assert (measurement.message == "no data from ok_ratio") == (phase == "NoData")
