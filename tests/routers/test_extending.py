"""The example in docs/extending.md, installed as a package of its own."""

import re
import tomllib
from pathlib import Path

import pytest

from plans.workspace import FixedObjects, Workspace
from routers import registry
from routers.catalog import UnknownType
from routers.witnesses.registry import WITNESSES
from tests.routers.test_registry import findings, rollout
from tests.support.proxies import AdminApi, verdict, witness, written
from tests.support.questions import question
from tests.support.router_cases import load, split_for

PAGE = (Path(__file__).parents[2] / "docs" / "extending.md").read_text()
CONFIG_MAP = "{apiVersion: v1, kind: ConfigMap, metadata: {name: web}}"


def block(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    groups = tomllib.loads(block("toml"))["project"]["entry-points"]
    groups["weighbridge.routers"] |= {"absent": "acme_proxy:Absent", "odd": "acme_proxy:json"}
    info = tmp_path / "acme_proxy-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: acme-proxy\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "".join(
            f"[{group}]\n" + "".join(f"{name} = {value}\n" for name, value in entries.items())
            for group, entries in groups.items()
        )
    )
    (tmp_path / "acme_proxy.py").write_text(block("python"))
    monkeypatch.syspath_prepend(tmp_path)
    for catalog in (registry.ROUTERS, WITNESSES):
        monkeypatch.setattr(catalog, "_found", {})


def test_the_example_writes_a_split_and_confirms_it():
    manifest = rollout("plugins: {acme/proxy: {configMap: web}}")
    assert findings(manifest, CONFIG_MAP) == []
    [router] = registry.routers_for(manifest)
    split = split_for(router, 30)
    objects = written(router, split, load(CONFIG_MAP))
    assert router.read(Workspace(FixedObjects(objects))) == split.weights
    with AdminApi({}) as proxy:
        acme = witness(type="acme", url=proxy.url)
        assert acme.applies(router)
        assert verdict(acme.confirm, question(router, split, objects=objects)).endswith(
            "holds None"
        )
        proxy.reply = {"shop/web": split.weights}
        assert verdict(acme.confirm, question(router, split, objects=objects)) == "confirmed"


@pytest.mark.parametrize(("name", "cause"), [("absent", "cannot be loaded"), ("odd", "is not a")])
def test_a_broken_entry_point_is_named(name, cause):
    with pytest.raises(UnknownType, match=cause):
        registry.ROUTERS.find(name)
