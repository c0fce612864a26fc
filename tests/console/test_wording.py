"""The page's table of phrases, held against the messages in the source."""

import ast
import re
from pathlib import Path

import pytest
from helpers import jsonl, lay_out, serving
from page_requests import answer

import logscan
from logscan.console.wording import PHRASES, in_page_words

FLAG = re.compile(r"(?<![\w-])--[a-z]{2}")
NEVER_ON_THE_PAGE = (
    # Commands that the page does not run. A job's errors are for whoever runs it, at the command line.
    "cli/",
    "commands/index.py",
    "commands/ingest.py",
    "cost/advice.py",
    "cost/comparison.py",
    "transform/",
    "scanner/follow/follower.py",
    # Options and sources that its requests cannot have.
    "api/following.py",
    "api/named_tables.py",
    "catalog/stores.py",
    "scanner/live_pipe.py",
    # The manual's text.
    "functions/periods.py",
)


@pytest.fixture(scope="module")
def messages():
    """Each string in the source that has several words and is no docstring, with its file."""
    root, found = Path(logscan.__file__).parent, []
    for path in set(root.rglob("*.py")) - {root / "console/wording.py"}:
        nodes = list(ast.walk(ast.parse(path.read_text())))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        values = (node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings)
        found += [(path.relative_to(root).as_posix(), text) for text in values if isinstance(text, str) and " " in text]
    return found


def test_every_phrase_is_still_in_a_message(messages):
    said = "\n".join(text for file, text in messages if not file.startswith("cli/"))
    assert [phrase for phrase in PHRASES if phrase not in said] == []


def test_no_message_that_can_reach_the_page_names_a_flag(messages):
    shown = (in_page_words(text) for file, text in messages if not file.startswith(NEVER_ON_THE_PAGE))
    assert list(filter(FLAG.search, shown)) == []


def test_a_log_s_text_is_not_reworded(own_home, tmp_path):
    text = "it's skipped by --exclude"
    with serving(lay_out(tmp_path, {"a.jsonl": jsonl([{"why": text}])})) as url:
        assert text in answer(url, "search", statement="select cast(why as bigint)")["errorMessage"]
