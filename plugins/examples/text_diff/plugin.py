"""Compares texts exactly, where a model reading both would miss a changed digit."""

import difflib
import re
from typing import Annotated, Literal

from toolhost import Plugin

plugin = Plugin("text_diff", "0.1.0")


@plugin.tool
def text_diff(
    before: Annotated[str, "The old text."],
    after: Annotated[str, "The new text."],
    by: Annotated[
        Literal["line", "word"], "By line gives a unified diff; by word marks [-old-]{+new+}."
    ] = "line",
    context: Annotated[int, "Unchanged lines to show around a change.", {"minimum": 0}] = 3,
) -> str:
    """Shows exactly what changed between two texts."""
    if before == after:
        return "The texts are the same."
    return diff_words(before, after) if by == "word" else diff_lines(before, after, context)


def diff_lines(before: str, after: str, context: int) -> str:
    # Not `splitlines`, which would hide a change of line ending.
    old, new = before.split("\n"), after.split("\n")
    return "\n".join(difflib.unified_diff(old, new, "before", "after", n=context, lineterm=""))


def diff_words(before: str, after: str) -> str:
    old, new = re.findall(r"\s+|\S+", before), re.findall(r"\s+|\S+", after)
    chunks = []
    opcodes = difflib.SequenceMatcher(None, old, new).get_opcodes()
    for tag, old_start, old_end, new_start, new_end in opcodes:
        removed, added = "".join(old[old_start:old_end]), "".join(new[new_start:new_end])
        if tag == "equal":
            chunks.append(removed)
        else:
            chunks += [removed and f"[-{removed}-]", added and f"{{+{added}+}}"]
    return "".join(chunks)
