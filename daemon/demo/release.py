"""Following one release of the demo, and holding what is served against what status claims."""

import time
from collections.abc import Iterator

from daemon.demo.screen import Screen
from daemon.demo.shop import Shop, Surprise
from plans.state.rollout import Phase, Status

_PATIENCE, _PAUSE = 120, 0.1
# A reload restarts Traefik's rotation, which can put a sample of 100 off by a few requests.
_TOLERANCE = 5
_RECENT = 30


def await_first_deploy(shop: Shop) -> None:
    for status in _statuses(shop, shop.first_commit):
        if status.phase == Phase.HEALTHY:
            return


def follow(shop: Shop, screen: Screen, commit: str, version: str) -> Status:
    """Print a row each time a weight changes. Returns the status in which the release ends."""
    shown, written_at = (0, 0), time.monotonic()
    for status in _statuses(shop, commit):
        requests = f"{shop.tally.sent:,} requests, {shop.tally.dropped.total()} dropped"
        screen.bars(version, status, shop.load.recent(_RECENT).share(version), requests)
        weights, over = _weights(status), _is_over(status)
        if weights[0] != shown[0]:
            written_at = time.monotonic()
        if weights != shown or over:
            remark = _remark(status, time.monotonic() - written_at, version)
            screen.row(status, _checked_share(shop, status, version), *remark)
        if over:
            break
        shown = weights
    return status


def _statuses(shop: Shop, commit: str) -> Iterator[Status]:
    deadline = time.monotonic() + _PATIENCE
    while True:
        status = shop.status()
        if status.commit == commit:
            yield status
        if time.monotonic() > deadline:
            late = f"commit {commit[:7]} was not settled in {_PATIENCE} s: {status.message}"
            raise Surprise(f"{late}.\n{shop.last_words()}")
        time.sleep(_PAUSE)


def _weights(status: Status) -> tuple[int, int]:
    return status.wanted_weight, status.confirmed_weight


def _is_over(status: Status) -> bool:
    aborted = status.release is not None and status.release.aborted is not None
    return status.phase == Phase.HEALTHY or (aborted and not status.traffic.pending)


def _checked_share(shop: Shop, status: Status, version: str) -> float:
    """Requests must split as confirmed, or as wanted if the router has got there since."""
    served = shop.load.sample(100).share(version)
    claimed = (*_weights(status), *_weights(shop.status()))
    if not min(claimed) - _TOLERANCE <= served <= max(claimed) + _TOLERANCE:
        raise Surprise(
            f"{version} served {served:.0f}% while {status.confirmed_weight}% was confirmed"
        )
    return served


def _remark(status: Status, waited: float, version: str) -> tuple[str, str]:
    aborted = status.release.aborted if status.release else None
    if status.wanted_weight != status.confirmed_weight:
        if aborted:
            return f"aborted, because {aborted}", "red"
        return "written; the step waits for Traefik", "yellow"
    if not _is_over(status):
        return f"Traefik confirms it after {waited:.1f} s", "cyan"
    if aborted:
        return f"rolled back; only now may {version}'s pods go", "green"
    return f"{status.phase}, with {version} as the stable version", "green"
