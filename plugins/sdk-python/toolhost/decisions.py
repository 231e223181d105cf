"""The user's decision model. It needs `need.decisions()`."""

from collections.abc import Iterable

from wit.imports.toolhost.plugin_v0_1 import decisions
from wit.imports.toolhost.plugin_v0_1.decisions import Answer, Question

from ._result import call_host, encode_json

__all__ = ["Answer", "Question", "decide"]


def decide(state: object, questions: Iterable[Question]) -> list[Answer]:
    """Asks `questions` about the JSON value `state` in one request, or raises `Failure`."""
    return call_host(decisions.decide, encode_json(state), list(questions))
