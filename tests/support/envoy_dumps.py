"""Envoy's `/config_dump` as three control planes would fill it, for objects that no recording has.

Istio's and Envoy Gateway's pass the same tests as the real replies in envoy_replies.py. Emissary's
is modelled on its source.
"""

import re
from itertools import product

from plans.objects import dig
from tests.support.admin_servers import addresses, of_kind

_TYPES = "type.googleapis.com/envoy."


def _dump(routes=(), listeners=(), clusters=(), endpoints=None):
    config = {"name": "http.8080", "virtual_hosts": list(routes)}
    assignments = [{"cluster_name": k, "endpoints": v} for k, v in (endpoints or {}).items()]
    parts = {
        "dynamic_route_configs": ("RoutesConfigDump.DynamicRouteConfig", "route_config", [config]),
        "dynamic_listeners": (
            "ListenersConfigDump.DynamicListener",
            "active_state",
            [{"listener": listener} for listener in listeners],
        ),
        "dynamic_active_clusters": ("ClustersConfigDump.DynamicCluster", "cluster", clusters),
        "dynamic_endpoint_configs&include_eds": (
            "EndpointsConfigDump.DynamicEndpointConfig",
            "endpoint_config",
            assignments,
        ),
    }
    return {
        f"/config_dump?resource={query}": _without_zeros(
            {"configs": [{"@type": f"{_TYPES}admin.v3.{type}", field: each} for each in items]}
        )
        for query, (type, field, items) in parts.items()
    }


def _without_zeros(value):
    """Protobuf's JSON has no zeros, empty strings or empty lists."""
    if isinstance(value, list):
        return [_without_zeros(each) for each in value]
    if isinstance(value, dict):
        return {k: _without_zeros(v) for k, v in value.items() if v not in (0, "", [], None)}
    return value


def _localities(hosts, **fields):
    endpoints = [
        {
            "endpoint": {"address": {"socket_address": {"address": host, "port_value": 8080}}},
            "health_status": "HEALTHY",
            "load_balancing_weight": 1,
        }
        for host in hosts or ()
    ]
    return [{"locality": {}, "lb_endpoints": endpoints, **fields}] if endpoints else []


def _fraction(numerator, denominator=None):
    return {"default_value": {"numerator": numerator, "denominator": denominator}}


def _test(kind, value):
    return {"safe_regex": {"regex": value}} if kind == "regex" else {kind: value}


def _listener(port, action, server_names=(), **chain):
    proxy = {"@type": f"{_TYPES}extensions.filters.network.tcp_proxy.v3.TcpProxy", **action}
    chain["filters"] = [{"name": "envoy.filters.network.tcp_proxy", "typed_config": proxy}]
    chain["filter_chain_match"] = {"server_names": list(server_names)}
    address = {"socket_address": {"address": "0.0.0.0", "port_value": port}}
    return {"name": f"0.0.0.0_{port}", "address": address, "filter_chains": [chain]}


def istio(objects, sidecar=False):
    """An ingress gateway or a sidecar. Needs VirtualServices and DestinationRules."""
    hosts, listeners = {}, [{"name": "virtualOutbound"}] if sidecar else []
    clusters, endpoints = [], {}
    for service in of_kind(objects, "Service"):
        namespace, name = service["metadata"]["namespace"], service["metadata"]["name"]
        passes_through = sidecar and service["spec"].get("clusterIP") == "None"
        subsets = {"": {}}
        for rule in of_kind(objects, "DestinationRule"):
            if rule["spec"]["host"].split(".")[0] == name:
                subsets |= {each["name"]: each.get("labels") for each in rule["spec"]["subsets"]}
        for port, (subset, labels) in product(service["spec"].get("ports", ()), subsets.items()):
            destination = {"host": name, "subset": subset, "port": {"number": port["port"]}}
            cluster = _istio_cluster(destination, namespace, objects)
            clusters.append({"name": cluster, "type": "ORIGINAL_DST" if passes_through else "EDS"})
            pods = () if passes_through else addresses(objects, namespace, name, labels)
            endpoints[cluster] = _localities(pods)
        if sidecar:
            cluster = _istio_cluster({"host": name}, namespace, objects)
            listeners.append(_listener(80, {"cluster": cluster}))
    for obj in sorted(of_kind(objects, "VirtualService"), key=_age):
        namespace, name = obj["metadata"]["namespace"], obj["metadata"]["name"]
        source = f"/apis/networking.istio.io/v1/namespaces/{namespace}/virtual-service/{name}"
        metadata = {"filter_metadata": {"istio": {"config": source}}}
        routes = [each | {"metadata": metadata} for each in _istio_routes(obj, namespace, objects)]
        for host in obj["spec"]["hosts"] if routes else ():
            domain = host if "." in host or host == "*" else f"{host}.{namespace}.svc"
            held = hosts.setdefault(domain, {"name": domain, "domains": [domain], "routes": []})
            # A gateway merges the VirtualServices of a host, and a sidecar takes the oldest.
            if not (sidecar and held["routes"]):
                held["routes"] = sorted(held["routes"] + routes, key=_takes_everything)
        for route in (*obj["spec"].get("tls", ()), *obj["spec"].get("tcp", ())):
            for match in route.get("match", [{}]):
                action = _istio_action(route, namespace, objects)
                names, marks = match.get("sniHosts", ()), metadata if sidecar else None
                listeners.append(_listener(match.get("port", 443), action, names, metadata=marks))
    return _dump(hosts.values(), listeners, clusters, endpoints)


def _age(obj):
    return obj["metadata"].get("creationTimestamp", ""), obj["metadata"]["name"]


def _takes_everything(route):
    return route["match"] == {"prefix": "/", "headers": []}


def _istio_cluster(destination, namespace, objects):
    host = destination["host"]
    host = host if "." in host else f"{host}.{namespace}.svc.cluster.local"
    named = [s for s in of_kind(objects, "Service") if s["metadata"]["name"] == host.split(".")[0]]
    ports = [port["port"] for each in named for port in each["spec"].get("ports", ())]
    port = dig(destination, "port", "number", default=ports[0] if len(ports) == 1 else 80)
    return f"outbound|{port}|{destination.get('subset', '')}|{host}"


def _istio_action(route, namespace, objects):
    clusters = [
        {
            "name": _istio_cluster(entry["destination"], namespace, objects),
            "weight": entry.get("weight"),
        }
        for entry in route["route"]
    ]
    if len(clusters) == 1:
        return {"cluster": clusters[0]["name"]}
    return {"weighted_clusters": {"clusters": [each for each in clusters if each["weight"]]}}


def _istio_routes(obj, namespace, objects):
    for route in obj["spec"].get("http", ()):
        mirrors = [(m["destination"], m["percentage"]) for m in route.get("mirrors", ())]
        if "mirror" in route:
            mirrors = [(route["mirror"], route.get("mirrorPercentage", {"value": 100}))]
        policies = [
            {
                "cluster": _istio_cluster(destination, namespace, objects),
                "runtime_fraction": _fraction(share["value"] * 10_000, "MILLION"),
            }
            for destination, share in mirrors
            if share["value"]
        ]
        outcome = {"direct_response": route.get("directResponse")}
        if "route" in route:
            action = _istio_action(route, namespace, objects)
            outcome = {"route": action | {"request_mirror_policies": policies}}
        for match in route.get("match", [{}]):
            tests = match.get("headers", {}) | {":method": match.get("method")}
            headers = [
                {"name": name, "string_match": _test(*next(iter(test.items())))}
                for name, test in tests.items()
                if test
            ]
            ((kind, value),) = match.get("uri", {"prefix": "/"}).items()
            path = _test("path" if kind == "exact" else kind, value)
            name = route.get("name", "") + (f".{match['name']}" if "name" in match else "")
            yield {"name": name, "match": path | {"headers": headers}, **outcome}
            if path == {"prefix": "/"} and not headers:
                return


def emissary(objects):
    """Needs Mappings. A Mapping that names a resolver is taken to use the endpoint resolver."""
    groups, clusters, endpoints = {}, {}, {}
    for mapping in of_kind(objects, "Mapping"):
        spec, namespace = mapping["spec"], mapping["metadata"]["namespace"]
        service = re.split("[.:]", spec["service"].rpartition("://")[2])[0]
        name = re.sub(r"\W", "_", f"cluster_{spec['service']}_{namespace}")
        clusters[name] = {"name": name}
        if "resolver" in spec:
            path = f"k8s/{namespace}/{service}/80"
            clusters[name] |= {"type": "EDS", "eds_cluster_config": {"service_name": path}}
            endpoints[path] = _localities(addresses(objects, namespace, service))
        else:
            assignment = {"endpoints": _localities([f"{service}.{namespace}"])}
            clusters[name] |= {"type": "STRICT_DNS", "load_assignment": assignment}
            endpoints[name] = _localities(["10.96.0.10"])
        tests = [(k, "exact", v) for k, v in spec.get("headers", {}).items()]
        tests += [(k, "regex", v) for k, v in spec.get("regex_headers", {}).items()]
        if (host := spec.get("hostname") or spec.get("host", "*")) != "*":
            tests.append((":authority", "exact", host))
        groups.setdefault((spec["prefix"], *tests), []).append((name, spec))
    ordered = sorted(groups.items(), key=_emissary_rank, reverse=True)
    routes = [route for match, group in ordered for route in _emissary_routes(match, group)]
    host = {"name": "ambassador-listener-8080-*", "domains": ["*"], "routes": routes}
    return _dump([host], clusters=list(clusters.values()), endpoints=endpoints)


def _emissary_rank(item):
    (prefix, *tests), ((_, spec), *_) = item
    return spec.get("precedence", 0), len(prefix), len(tests)


def _emissary_routes(match, group):
    prefix, *tests = match
    headers = [
        {"name": name, "safe_regex_match": {"regex": value}}
        if kind == "regex"
        else {"name": name, "string_match": {"exact": value}}
        for name, kind, value in tests
    ]
    secure = {"name": "x-forwarded-proto", "string_match": {"exact": "https"}}
    policies = [
        {"cluster": name, "runtime_fraction": _fraction(spec.get("weight", 100))}
        for name, spec in group
        if spec.get("shadow")
    ]
    serving = [(name, spec) for name, spec in group if not spec.get("shadow")]
    reached = 0
    for name, spec in sorted(serving, key=lambda each: "weight" not in each[1]):
        reached = reached + spec["weight"] if "weight" in spec and len(serving) > 1 else 100
        fraction = _fraction(reached) | {"runtime_key": f"routing.traffic_shift.{name}"}
        match = {"prefix": prefix, "case_sensitive": True, "runtime_fraction": fraction}
        action = {"cluster": name, "request_mirror_policies": policies}
        yield {"match": match | {"headers": [*headers, secure]}, "route": action}
        yield {"match": match | {"headers": headers}, "redirect": {"https_redirect": True}}


def envoy_gateway(objects, cluster_per_backend=False):
    """Needs HTTPRoutes, GRPCRoutes, TCPRoutes or TLSRoutes."""
    routes, listeners, endpoints = [], [], {}

    def action(name, rule, namespace):
        backends = {
            f"{name}/backend/{index}": (weight, addresses(objects, namespace, ref["name"]))
            for index, ref in enumerate(rule.get("backendRefs", ()))
            if (weight := ref.get("weight", 1))
        }
        if cluster_per_backend and "/rule/-1" not in name:
            endpoints.update({key: _localities(hosts) for key, (_, hosts) in backends.items()})
            clusters = [{"name": key, "weight": weight} for key, (weight, _) in backends.items()]
            return {"weighted_clusters": {"clusters": clusters}}
        endpoints[name] = [
            each
            for key, (weight, hosts) in backends.items()
            for each in _localities(hosts, locality={"region": key}, load_balancing_weight=weight)
        ]
        return {"cluster": name}

    def policies(name, rule, namespace):
        for index, each in enumerate(rule.get("filters", ())):
            if (mirror := each.get("requestMirror")) and mirror.get("percent", 100):
                cluster = f"{name}-mirror-{index}"
                hosts = addresses(objects, namespace, mirror["backendRef"]["name"])
                endpoints[cluster] = _localities(hosts)
                share = _fraction(mirror.get("percent", 100) * 10_000, "MILLION")
                yield {"cluster": cluster, "runtime_fraction": share}

    for obj in of_kind(objects, "HTTPRoute", "GRPCRoute", "TCPRoute", "TLSRoute"):
        namespace = obj["metadata"]["namespace"]
        prefix = f"{obj['kind'].lower()}/{namespace}/{obj['metadata']['name']}/rule"
        for index, rule in enumerate(obj["spec"]["rules"]):
            if obj["kind"] in ("TCPRoute", "TLSRoute"):
                listeners.append(_listener(10443, action(f"{prefix}/-1", rule, namespace)))
                continue
            name = f"{prefix}/{index}"
            route = action(name, rule, namespace)
            route["request_mirror_policies"] = list(policies(name, rule, namespace))
            for at, match in list(enumerate(rule.get("matches", ()))) or [(-1, {})]:
                headers = [
                    {
                        "name": each["name"],
                        "string_match": _test(
                            "exact" if each.get("type", "Exact") == "Exact" else "regex",
                            each["value"],
                        ),
                    }
                    for each in match.get("headers", ())
                ]
                held = {"prefix": dig(match, "path", "value", default="/"), "headers": headers}
                routes.append({"name": f"{name}/match/{at}/*", "match": held, "route": route})
    host = {"name": "edge/public/http/*", "domains": ["*"], "routes": routes}
    return _dump([host], listeners, endpoints=endpoints)
