"""Emissary (Ambassador): weighted copies of the user's Mappings, which get the remainder.

Mappings share traffic only if their matches and labels are equal, and one that is alone in its
group gets everything whatever its weight. So a copy differs from its base in as little as it can.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Annotated

from pydantic import Field

from plans.model import Model
from plans.objects import Key, Kind, Obj, clone, dig, key_of
from plans.traffic import HeaderRoute, Matcher, MirrorRoute, RequestMatch, Split
from plans.workspace import Unroutable, Workspace
from routers.base import Feature, Router
from routers.sharing import dns_label, users_labels

MAPPING = Kind("getambassador.io", "Mapping")

# `spec.service` is [scheme://]name[.namespace[.more]][:port].
_SERVICE = re.compile(r"(?:\w+://)?(?P<name>[^.:]*)(?:\.(?P<namespace>[^.:]*))?")
_EVERY_REQUEST = (RequestMatch(), RequestMatch(path=Matcher(type="prefix", value="/")))


class AmbassadorConfig(Model):
    mappings: Annotated[tuple[str, ...], Field(min_length=1)]


class Ambassador(Router[AmbassadorConfig]):
    type = "ambassador"
    config_model = AmbassadorConfig
    features = frozenset(Feature) - {Feature.ANY_TOTAL}

    def names(self) -> list[Key]:
        return [MAPPING.key(self.subject.namespace, name) for name in self.config.mappings]

    def claims(self) -> Iterable[str]:
        return map(str, self.names())

    def refusal(self, route: HeaderRoute | MirrorRoute) -> str | None:
        if isinstance(route, HeaderRoute):
            if len({header.name.lower() for header in route.headers}) < len(route.headers):
                return "an Emissary Mapping can test each header only once"
        elif route.matches and not any(match in _EVERY_REQUEST for match in route.matches):
            return "Emissary mirrors a whole Mapping, so the match must be the path prefix /"
        return None

    def write(self, split: Split, objects: Workspace) -> None:
        def rise(copy: Obj) -> int:
            before = dig(objects.find(key_of(copy)), "spec", "weight", default=0)
            return int(copy["spec"].get("weight", 0) - before)

        copies = [copy for key in self.names() for copy in self._copies(objects.read(key), split)]
        # Emissary breaks a group whose weights pass 100, so those that fall are written first.
        for copy in sorted(copies, key=rise):
            objects.make(copy)

    def read(self, objects: Workspace) -> dict[str, int] | None:
        base = objects.find(self.names()[0])
        if base is None:
            return None
        own = self.base_backend(base)
        (other,) = self.subject.services.keys() - {own}
        key = key_of(base)
        weight = dig(objects.find(key._replace(name=_name(base, other))), "spec", "weight")
        if weight is None:
            return None
        ours = (objects.read(each) for each in objects.select(MAPPING, key.namespace, {}))
        taken = sum(dig(m, "spec", "weight", default=0) for m in ours if _is_arm(m, base))
        return {own: 100 - weight - taken, other: weight}

    def release(self, objects: Workspace) -> None:
        """The copies go once they are no longer made, and the base Mappings were never edited."""

    def base_backend(self, base: Obj) -> str:
        """The backend that the user's Mapping names."""
        found = _SERVICE.match(dig(base, "spec", "service", default=""))
        wanted = {k: v for k, v in self.subject.services.items() if k != "canary"}
        if found and found["namespace"] in (None, self.subject.namespace):
            for backend, service in wanted.items():
                if service == found["name"]:
                    return backend
        services = " or ".join(map(str, wanted.values()))
        raise Unroutable(f"{key_of(base)} must have the Service {services} in spec.service")

    def _copies(self, base: Obj, split: Split) -> Iterator[Obj]:
        own = self.base_backend(base)
        for field in ("weight", "shadow", "host_redirect"):
            if base["spec"].get(field, False) is not False:
                raise Unroutable(f"{key_of(base)} cannot be split while it sets spec.{field}")
        for backend in split.backends:
            # A copy stays at weight 0, so that Envoy has its endpoints before it has traffic.
            if backend.name != own:
                suffix = f"arm-{backend.name}" if backend.extra else backend.name
                yield _copy(base, suffix, backend.service, weight=backend.weight)
        for route in split.routes:
            if isinstance(route, HeaderRoute):
                service = split.backend(route.backend).service
                yield _copy(base, f"header-{route.name}", service, **header_fields(base, route))
        if mirror := mirror_of(split):
            service = split.backend(mirror.backend).service
            yield _copy(base, "mirror", service, shadow=True, weight=mirror.percentage)


def mirror_of(split: Split) -> MirrorRoute | None:
    """Every mirror route matches every request, so only the first has any effect."""
    return next((route for route in split.routes if isinstance(route, MirrorRoute)), None)


def header_fields(base: Obj, route: HeaderRoute) -> Obj:
    """The Mapping's header tests and the route's. Emissary tries the longer list first."""
    fields = {name: dict(base["spec"].get(name) or {}) for name in ("headers", "regex_headers")}
    taken = {name.lower() for tests in fields.values() for name in tests}
    for header in route.headers:
        name, value = header.name.lower(), header.matcher.value
        if name in taken:
            raise Unroutable(f"{key_of(base)} already tests the header {name} of {route.name}")
        field = "headers" if header.matcher.type == "exact" else "regex_headers"
        fields[field][name] = f"{re.escape(value)}.*" if header.matcher.type == "prefix" else value
    return {name: tests for name, tests in fields.items() if tests}


def _name(base: Obj, suffix: str) -> str:
    return f"{base['metadata']['name']}-{dns_label(suffix)}"


def _is_arm(mapping: Obj, base: Obj) -> bool:
    return bool(mapping["metadata"]["name"].startswith(f"{_name(base, 'arm')}-"))


def _copy(base: Obj, suffix: str, service: str | None, **fields: object) -> Obj:
    spec = clone(base["spec"])
    scheme, separator, address = spec["service"].rpartition("://")
    spec["service"] = scheme + separator + re.sub("^[^.:]*", service or "", address)
    metadata: Obj = {"name": _name(base, suffix), "namespace": base["metadata"]["namespace"]}
    if labels := users_labels(base):
        metadata["labels"] = labels
    return {
        "apiVersion": base["apiVersion"],
        "kind": MAPPING.name,
        "metadata": metadata,
        "spec": spec | fields,
    }
