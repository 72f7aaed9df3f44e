"""Whether requests reach a split's routers, or another router takes them first."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from fractions import Fraction

from plans.objects import dig
from routers.witnesses.base import NotConfirmed, Question
from routers.witnesses.traefik.rules import Alternative, alternatives, covers, host_of
from routers.witnesses.traefik.runtime import Layer


def check_reached(question: Question, layer: Layer, label: str, routers: Iterable[str]) -> None:
    """A narrower router may take some of a host's requests, but no other may take them all."""
    if not question.diverts:
        return
    answering, is_reached = [], False
    for router in routers:
        for rivals in _rivals(layer, router):
            harmful = [each for each in rivals if not _agrees(question, layer, each, router)]
            if serving := [each for each in harmful if not layer.answers_by_itself(each)]:
                raise NotConfirmed(f"the router {min(serving)} takes the requests of {label}")
            answering += harmful
            is_reached = is_reached or not harmful
    # Those do no harm while requests can come by another entry point.
    if answering and not is_reached:
        raise NotConfirmed(f"the router {min(answering)} answers all the requests of {label}")


def check_undiluted(question: Question, layer: Layer, label: str, service: str) -> None:
    """A router may share its requests with other pods, but not lead to ours by a second way."""

    def among_revisions(name: str) -> dict[str, Fraction]:
        shares = _shares(question, layer, name)
        ours = {where: share for where, share in shares.items() if question.split.names(where)}
        return {where: share / sum(ours.values()) for where, share in ours.items()}

    for router in sorted(layer.reachable[service]) if question.diverts else ():
        if among_revisions(layer.service_of(router)) not in ({}, among_revisions(service)):
            raise NotConfirmed(f"the router {router} also leads to the pods past {label}")


def _rivals(layer: Layer, router: str) -> Iterator[list[str]]:
    """For each host and entry point, the routers that together leave this one nothing."""
    by_host: dict[str, list[Alternative]] = defaultdict(list)
    for each in alternatives(layer.routers[router]["rule"]):
        by_host[host_of(each)].append(each)
    priority = layer.priority(router)
    for host, own in by_host.items():
        # Between equal priorities, Traefik's choice may change at any reload.
        ahead = [
            r for r in layer.routers_for(host) if r != router and layer.priority(r) >= priority
        ]
        taking = [[r for r in ahead if covers(layer.routers[r]["rule"], each)] for each in own]
        for entrance in layer.entrances(router):
            here = [[r for r in each if entrance in layer.entrances(r)] for each in taking]
            yield [r for each in here for r in _foremost(layer, each)] if all(here) else []


def _foremost(layer: Layer, routers: list[str]) -> list[str]:
    highest = max(map(layer.priority, routers))
    return [each for each in routers if layer.priority(each) == highest]


def _agrees(question: Question, layer: Layer, rival: str, router: str) -> bool:
    theirs, ours = (_shares(question, layer, layer.service_of(each)) for each in (rival, router))
    return theirs == ours


def _shares(question: Question, layer: Layer, name: str) -> dict[str, Fraction]:
    """Where a service sends requests: by revision or, for other pods, by Traefik's service."""
    service = layer.services.get(name, {})
    if mirrored := dig(service, "mirroring", "service"):
        return _shares(question, layer, layer.qualified(mirrored, name))
    if "weighted" in service:
        children = layer.children(name)
        shares: dict[str, Fraction] = defaultdict(Fraction)
        total = sum(weight for _, weight in children)
        for child, weight in children:
            for where, share in _shares(question, layer, child).items() if weight else ():
                shares[where] += share * Fraction(weight, total)
        return dict(shares)
    addresses = layer.addresses(name)
    for backend in question.split.backends if addresses else ():
        if not question.endpoints[backend.name].mismatch(addresses):
            return {backend.revision: Fraction(1)}
    return {name: Fraction(1)}
