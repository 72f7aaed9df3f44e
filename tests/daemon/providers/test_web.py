import base64
import json
import time
from contextlib import suppress

import pytest

from daemon.providers import http
from tests.support.analysis import secret_arg

TOKEN = 'hunter2/"+x'


@pytest.mark.parametrize(
    ("reply", "path", "condition", "phase"),
    [
        ({"data": {"ok": True}}, None, "result.data.ok", "Successful"),
        ({"a-b": [{"v": 1}]}, "{$.a-b[0].v}", "result == 2", "Failed"),
        (
            [{"n": "a", "v": 1}, {"n": "b", "v": 2}],
            '{[?(@.n=="b")].v}',
            "result == 2",
            "Successful",
        ),
        ({"ok": 1}, "{$}", "result.ok == 1", "Successful"),
        ("\ufeffhealthy\n", None, "result == 'healthy'", "Successful"),
        ({}, "{.state}", "result != 'down'", "NoData"),
        ("<html>Log in</html>", "{.state}", "result != 'down'", "NoData"),
        ("", None, "result != 'down'", "NoData"),
        ((204, "", {}), None, None, "Successful"),
        ((503, "busy", {}), None, None, "Error"),
    ],
)
def test_a_reply_is_judged(serve, measure, reply, path, condition, phase):
    web = {"url": serve({"/": reply}).url, "jsonPath": path}
    assert measure({"web": web}, successCondition=condition).phase == phase


def test_arguments_stay_values_in_a_json_body(serve, measure):
    server = serve({"/": {}})
    web = {"url": server.url, "method": "PUT", "jsonBody": {"who": "{{args.who}}"}}
    measure({"web": web}, args=[{"name": "who", "value": '", "admin": "1'}])
    [seen] = server.seen
    assert (seen.method, seen.headers["Content-Type"]) == ("PUT", "application/json")
    assert json.loads(seen.body) == {"who": '", "admin": "1'}


def oauth(server):
    client = {"clientId": "me", "clientSecret": "pw", "scopes": ["a", "b"]}
    return {"oauth2": {"tokenUrl": f"{server.url}/token", **client}}


def test_an_oauth2_token_is_fetched_once_and_never_shown(serve, measure):
    server = serve({"/token": {"access_token": "t0ken", "expires_in": 600}, "/": "hello t0ken"})
    for _ in range(2):
        measured = measure({"web": {"url": server.url, "authentication": oauth(server)}})
    grant, *calls = server.seen
    assert grant.body == b"grant_type=client_credentials&scope=a+b"
    assert grant.headers["Authorization"] == f"Basic {base64.b64encode(b'me:pw').decode()}"
    assert [call.headers["Authorization"] for call in calls] == ["Bearer t0ken"] * 2
    assert measured.value == '"hello [secret]"'


def test_only_allowed_hosts_are_called_directly_by_redirect_or_for_a_token(serve, measure):
    other = serve({"/": {}})
    allowed = serve({"/": {}, "/away": (302, "", {"Location": other.url})})
    operator = {"allowedHosts": [allowed.host]}
    assert measure({"web": {"url": allowed.url}}, operator=operator).phase == "Successful"
    for web in (
        {"url": other.url},
        {"url": f"{allowed.url}/away"},
        {"url": allowed.url, "authentication": oauth(other)},
    ):
        assert "not in allowedHosts" in measure({"web": web}, operator=operator).message
    assert other.seen == []


def test_credentials_follow_a_redirect_only_within_one_server(serve, measure):
    other = serve({"/": {}})
    first = serve({"/": (302, "", {"Location": "/b"}), "/b": (302, "", {"Location": other.url})})
    web = {"url": first.url, "headers": [{"key": "X-Key", "value": "k"}]}
    assert measure({"web": web}).phase == "Successful"
    assert [seen.headers["X-Key"] for seen in first.seen + other.seen] == ["k", "k", None]


def test_a_reply_that_is_endless_in_size_time_or_redirects_is_an_error(serve, measure, monkeypatch):
    def drip(handler):
        handler.send_response(200)
        handler.end_headers()
        with suppress(OSError):
            while True:
                handler.wfile.write(b" ")
                time.sleep(0.01)

    monkeypatch.setattr(http, "MAX_REPLY_BYTES", 1000)
    server = serve({"/big": "x" * 2000, "/drip": drip, "/loop": (302, "", {"Location": "/loop"})})
    assert "larger than" in measure({"web": {"url": f"{server.url}/big"}}).message
    assert "redirects" in measure({"web": {"url": f"{server.url}/loop"}}).message
    slow = {"url": f"{server.url}/drip", "timeoutSeconds": "200ms"}
    assert measure({"web": slow}).phase == "Error"


@pytest.mark.parametrize(
    ("reply", "fields", "phase"),
    [
        ({"echo": TOKEN}, {"successCondition": "result.echo == '{{args.token}}'"}, "Failed"),
        ((401, f"bad key {TOKEN}", {}), {}, "Error"),
        ("." * 95 + TOKEN, {}, "Successful"),
        ({}, {"successCondition": "result == {{args.token}}"}, "Error"),
    ],
)
def test_a_secret_is_sent_but_never_reported(
    serve, measure, sandbox, namespace, put_secret, reply, fields, phase
):
    put_secret("credentials", {"token": f"{TOKEN}\n"})
    server = serve({"/": reply})
    web = {"url": server.url, "headers": [{"key": "X-Key", "value": "{{args.token}}"}]}
    measured = measure(
        {"web": web},
        args=[secret_arg("token")],
        client=sandbox.client,
        namespace=namespace,
        **fields,
    )
    assert server.seen[0].headers["X-Key"] == TOKEN
    assert measured.phase == phase
    assert "hun" not in repr(measured)


def test_a_secret_is_read_only_from_the_rollouts_namespace(serve, measure, sandbox, put_secret):
    put_secret("credentials", {"token": TOKEN})
    web = {"url": serve({}).url, "headers": [{"key": "X-Key", "value": "{{args.token}}"}]}
    measured = measure(
        {"web": web}, args=[secret_arg("token")], client=sandbox.client, namespace="default"
    )
    assert measured.message == "web: Secret default/credentials does not exist"


def test_a_plugin_is_found_by_its_entry_point(measure, tmp_path, monkeypatch):
    (tmp_path / "doubler.py").write_text(
        "from daemon.providers.base import Result\n"
        "def measure(settings, call): return Result(2 * settings['n'])\n"
    )
    (info := tmp_path / "doubler-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: doubler\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[weighbridge.providers]\nacme/double = doubler:measure")
    monkeypatch.syspath_prepend(tmp_path)
    assert (
        measure({"plugin": {"acme/double": {"n": 2}}}, successCondition="result == 4").value == "4"
    )
    assert "KeyError" in measure({"plugin": {"acme/double": {}}}).message
    assert "no installed package" in measure({"plugin": {"acme/absent": {}}}).message
