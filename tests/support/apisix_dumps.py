"""APISIX's Control API as its ingress controller would fill it, modelled on their source."""

from zlib import crc32

from tests.support.admin_servers import addresses, of_kind


def apisix(objects, version=2):
    """Needs ApisixRoutes. Version 1 of the controller makes routes without services."""
    held = {"routes": [], "services": [], "upstreams": []}

    def add(kind, name, **fields):
        id = f"{crc32(name.encode()):x}"
        value = {"id": id, "name": name, **fields}
        held[kind].append({"key": f"/apisix/{kind}/{id}", "modifiedIndex": 7, "value": value})
        return id

    for obj in of_kind(objects, "ApisixRoute"):
        namespace = obj["metadata"]["namespace"]
        prefix = f"{namespace}_{obj['metadata']['name']}"
        for index, rule in enumerate(obj["spec"]["http"]):
            backends = [
                (f"{prefix}_{index}_{at}", backend.get("weight", 100), _nodes(hosts))
                for at, backend in enumerate(rule["backends"])
                if (hosts := addresses(objects, namespace, backend["serviceName"])) is not None
            ]
            if not backends:
                continue
            (first, weight, nodes), *others = backends
            split = [
                {"upstream_id": add("upstreams", name, nodes=hosts), "weight": share}
                for name, share, hosts in others
            ]
            split.insert(0 if version == 2 else len(split), {"weight": weight})
            plugins = (
                {"traffic-split": {"rules": [{"weighted_upstreams": split}]}} if others else {}
            )
            if version == 2:
                upstream = {"type": "roundrobin", "nodes": nodes}
                service = add("services", f"{prefix}_{index}", upstream=upstream, plugins=plugins)
                fields = {"service_id": service}
            else:
                fields = {"upstream_id": add("upstreams", first, nodes=nodes), "plugins": plugins}
            tests = [_test(each) for each in rule["match"].get("exprs", ())]
            fields |= {"vars": tests} if tests else {}
            add(
                "routes",
                f"{prefix}_{rule['name']}",
                uris=rule["match"]["paths"],
                status=1,
                **fields,
            )
    return {f"/v1/{kind}": items or {} for kind, items in held.items()}


def _nodes(hosts):
    return [{"host": host, "port": 8080, "weight": 100} for host in hosts] or {}


def _test(expression):
    scope, name = expression["subject"]["scope"], expression["subject"]["name"]
    variable = f"http_{name.lower().replace('-', '_')}" if scope == "Header" else f"arg_{name}"
    return [variable, {"Equal": "==", "RegexMatch": "~~"}[expression["op"]], expression["value"]]
