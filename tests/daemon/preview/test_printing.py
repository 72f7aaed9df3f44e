import re

import pytest
from markdown_it import MarkdownIt

from daemon.preview.changes import readable_diff
from daemon.preview.forecast import Action, Confirmation, Forecast, RolloutOutcome, Step
from daemon.preview.printing import as_markdown, as_text
from tests.support.planning import config_map

TEXTS = [
    "<img src=x> [link](https://example.com) @team",
    "` a | b `` \\| c`",
    "one\n```\n# two\r\n````\n",
    "\x1b[2J\x07 \u202e \x9b \u2028",
]


def forecast(text, count=1):
    outcome = RolloutOutcome(
        kind="Rollout",
        group="argoproj.io",
        namespace="shop",
        name=text[:80],
        action=Action.RELEASE,
        notes=(text[:80],),
        diff=readable_diff(config_map("a", a="1"), config_map("a", a=text)),
        confirmation=Confirmation(),
        steps=(Step(title=text[:80], pods={text[:80]: 1}, weights={"new": 1}, gated=True),),
    )
    return Forecast(source="apps", rollouts=(outcome,) * count, errors=(text[:80],))


def structure(markdown):
    tokens = MarkdownIt("commonmark").enable("table").parse(markdown)
    inner = [child for token in tokens for child in token.children or ()]
    prose = [each.content for each in inner if each.type != "code_inline"]
    return [each.type for each in (*tokens, *inner)], prose


@pytest.mark.parametrize("text", TEXTS)
def test_a_users_text_stays_text(text):
    assert structure(as_markdown(forecast(text))) == structure(as_markdown(forecast("plain")))
    uncoloured = re.sub(r"\x1b\[[0-9]+m", "", as_text(forecast(text)))
    assert uncoloured.replace("\n", "").isprintable()
    assert "\x1b[2J" not in as_text(forecast(text))


def test_a_long_plan_fits_a_comment_and_says_what_is_left_out():
    markdown = as_markdown(forecast("line\n" * 2000, count=20))
    assert len(markdown) < 65_536
    assert markdown.count("**release**") == 20
    assert markdown.endswith("`-o text` has them all.")


def test_a_diff_shows_the_line_that_changed_in_a_file():
    diff = readable_diff(config_map("a", file="x\ny\nz\n"), config_map("a", file="x\nY\nz\n"))
    assert [line for line in diff.split("\n") if line[0] in "+-"] == ["-    y", "+    Y"]
