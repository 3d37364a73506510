"""The command line rewords the library's messages by their phrases, so the two must be kept in step."""

import ast
import re
from pathlib import Path

import pytest

from gqsim.cli import wording

PACKAGE = Path(wording.__file__).parent.parent


def texts_in(node):
    """The strings in the code, less its docstrings. Each value in an f-string becomes x."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(
            part.value if isinstance(part, ast.Constant) else "'x'" if part.conversion == ord("r") else "x"
            for part in node.values
        )
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from texts_in(child)


@pytest.fixture(scope="module")
def messages():
    paths = [path for path in PACKAGE.rglob("*.py") if path.relative_to(PACKAGE).parts[0] != "cli"]
    return [text for path in paths for text in texts_in(ast.parse(path.read_text(encoding="utf-8"))) if " " in text]


@pytest.mark.slow
def test_each_phrase_that_is_reworded_occurs_in_a_message(messages):
    patterns = [*map(re.escape, wording.OPTION_FOR), *wording.OPTION_FOR_PATTERN]
    assert [pattern for pattern in patterns if not any(re.search(pattern, text) for text in messages)] == []


@pytest.mark.slow
def test_each_fact_that_a_fit_asks_for_is_named_as_an_option(messages):
    asking = [text for text in messages if "= states" in text]
    assert asking
    assert [text for text in asking if "--known QUEUE." not in wording.for_the_shell(text)] == []
