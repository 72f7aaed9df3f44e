from datetime import UTC, datetime, timedelta

import pytest
from pydantic import ValidationError

from daemon.sources.settings import SourceSettings

TOKEN = {"env": "TOKEN"}


def source(**settings):
    return SourceSettings.model_validate({"name": "a", "url": "https://example.com/a/b"} | settings)


@pytest.mark.parametrize(
    ("url", "transport"),
    [
        ("git@example.com:team/apps.git", "ssh"),
        ("ssh://git@example.com:2222/team/apps.git", "ssh"),
        ("https://example.com:8443/team@x/apps.git", "https"),
        ("file:///srv/apps", "file"),
        ("../my apps", "file"),
    ],
)
def test_usual_urls_are_understood(url, transport):
    assert source(url=url).transport == transport


@pytest.mark.parametrize(
    "settings",
    [
        {"url": "https://me:hunter2@example.com/a"},
        {"url": "https://hunter2@example.com/a"},
        {"url": "https://me:hunter2/x@example.com/a"},
        {"url": "https://example.com/a?token=hunter2"},
        {"url": "ssh://me:hunter2@example.com/a"},
        {"url": "me:hunter2@example.com:a"},
        {"auth": {"token": "hunter2"}},
    ],
)
def test_an_inline_credential_is_refused_and_not_repeated(settings):
    with pytest.raises(ValidationError, match=r"credentials in auth|where the value") as raised:
        source(**settings)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"name": "My_Apps"}, "lower-case"),
        ({"url": "ext::true"}, "not a URL"),
        ({"url": "--help"}, "not a URL"),
        ({"url": "ftp://example.com/a"}, "must start with"),
        ({"ref": "--all"}, "not a branch"),
        ({"ref": "a:b"}, "not a branch"),
        ({"ref": 1.10}, "in quotes"),
        ({"path": "a/../.."}, "inside the repository"),
        ({"interval": 0}, "greater than 0"),
        ({"interval": "1m", "cron": "* * * * *"}, "not both"),
        ({"cron": "* * * *"}, "five fields"),
        ({"cron": "60 * * * *"}, "not a cron minute"),
        ({"cron": "*/0 * * * *"}, "not a cron minute"),
        ({"cron": "0 0 30 feb *"}, "never comes"),
        ({"kinds": ["apps/v1"]}, "not a kind"),
        ({"auth": {"sshKey": TOKEN}}, "needs knownHosts"),
        ({"auth": {"sshKey": TOKEN, "knownHosts": TOKEN}}, "need an SSH URL"),
        ({"url": "git@example.com:a", "auth": {"token": TOKEN}}, "needs an https"),
        ({"commitStatus": {"type": "github"}}, "needs a token"),
    ],
)
def test_mistakes_are_named(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        source(**settings)


@pytest.mark.parametrize(
    ("cron", "expected"),
    [
        ("0 9 * * 0", ["Sun 01 09:00", "Sun 08 09:00"]),
        ("0 9 * * 7", ["Sun 01 09:00", "Sun 08 09:00"]),
        ("0 9 * * 1-5", ["Mon 02 09:00", "Tue 03 09:00"]),
        ("0 9 * * SAT-SUN", ["Sun 01 09:00", "Sat 07 09:00"]),
        ("0 9 * * */3", ["Sun 01 09:00", "Wed 04 09:00", "Sat 07 09:00"]),
        ("0 9 4 * fri", ["Wed 04 09:00", "Fri 06 09:00", "Fri 13 09:00"]),
        ("0 9 */2 * fri", ["Fri 13 09:00", "Fri 27 09:00"]),
        ("10/25 0 * mar *", ["Sun 01 00:10", "Sun 01 00:35", "Mon 02 00:10"]),
    ],
)
def test_cron_means_what_it_means_to_cron(cron, expected):
    trigger, now = source(cron=cron).trigger(), datetime(2026, 3, 1, tzinfo=UTC)
    for wanted in expected:
        now = trigger.get_next_fire_time(None, now + timedelta(seconds=1))
        assert f"{now:%a %d %H:%M}" == wanted


def test_the_default_schedule_is_every_thirty_seconds():
    assert source().trigger().interval == timedelta(seconds=30)
