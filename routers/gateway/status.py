"""What a route's parents report of its latest generation."""

from collections.abc import Callable
from functools import partial

from plans.objects import Obj, dig, key_of
from routers.base import condition_fault

# From one parent's conditions and the route's generation, to what is wrong.
_Judge = Callable[[list[Obj], int | None], str | None]


def fault(route: Obj) -> str | None:
    """Why some parent may not be serving all of the route."""
    parents = dig(route, "spec", "parentRefs")
    if not parents:
        return f"{key_of(route)} has no parentRefs"
    return _first_fault(route, parents, partial(_refusal, ("Accepted", "ResolvedRefs")))


def fault_on_return(route: Obj, corroborated: bool) -> str | None:
    """Only a parent that has reported may be serving, and an unresolved backend stops no other.

    One that refuses the route may keep its former weights, unless a witness sees otherwise.
    """
    reporting = [each for each in dig(route, "spec", "parentRefs") or () if _reports(route, each)]
    if not reporting:
        return fault(route)
    judge: _Judge = _silence if corroborated else partial(_refusal, ("Accepted",))
    return _first_fault(route, reporting, judge)


def _first_fault(route: Obj, parents: list[Obj], judge: _Judge) -> str | None:
    for parent in parents:
        for conditions in _reports(route, parent) or [[]]:
            if found := judge(conditions, route["metadata"].get("generation")):
                return f"for {key_of(route)}, {_kind(parent)} {parent['name']} {found}"
    return None


def _reports(route: Obj, parent: Obj) -> list[list[Obj]]:
    """The conditions from each of a parent's controllers."""

    def identity(ref: Obj) -> tuple[object, ...]:
        namespace = ref.get("namespace") or route["metadata"]["namespace"]
        return _kind(ref), namespace, ref.get("name"), ref.get("sectionName"), ref.get("port")

    entries = dig(route, "status", "parents", default=[])
    own = (each for each in entries if identity(each["parentRef"]) == identity(parent))
    return [each.get("conditions") or [] for each in own]


def _refusal(types: tuple[str, ...], conditions: list[Obj], generation: int | None) -> str | None:
    for type in types:
        if found := condition_fault(conditions, type, generation):
            return found
    if condition_fault(conditions, "PartiallyInvalid", generation) is None:
        return "reports that some of the rules are invalid"
    return None


def _silence(conditions: list[Obj], generation: int | None) -> str | None:
    is_heard = any(each.get("observedGeneration") == generation for each in conditions)
    return None if is_heard else condition_fault(conditions, "Accepted", generation)


def _kind(parent: Obj) -> str:
    return str(parent.get("kind") or "Gateway")
