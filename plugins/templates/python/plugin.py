from typing import Annotated

from toolhost import Failure, Plugin

plugin = Plugin("plugin-name", "0.1.0")


@plugin.tool
def count_words(text: Annotated[str, "The text to count."]) -> int:
    """Counts the words in a text."""
    if not text.strip():
        raise Failure("The text is empty.")
    return len(text.split())
