"""One call of each popular package that `plugin.py` does not use."""

import importlib.metadata
import io
import os
from datetime import datetime

import attrs
import bs4
import charset_normalizer
import dateutil.parser
import idna
import jmespath
import jwt
import markdown_it
import packaging.specifiers
import pygments
import pygments.formatters
import pygments.lexers
import pyparsing
import pytz
import rich.console
import tomlkit
import urllib3
import yaml
from toolhost import http


@attrs.define
class Point:
    x: int


def call_packages() -> dict[str, object]:
    console_output = io.StringIO()
    rich.console.Console(file=console_output).print("[bold]Done[/bold] :rocket:")
    lexer = pygments.lexers.get_lexer_by_name("rust")
    formatter = pygments.formatters.get_formatter_by_name("html", nowrap=True)
    russian_text = "Съешь же ещё этих мягких французских булок, да выпей чаю."
    key = "k" * 32
    return {
        "attrs": attrs.asdict(Point(1)),
        "beautifulsoup4": bs4.BeautifulSoup("<p>a &amp; <b>b</b>", "html.parser").get_text(),
        "charset-normalizer": str(
            charset_normalizer.from_bytes(russian_text.encode("cp1251")).best()
        )[:5],
        "codecs": "表".encode("shift_jis").decode("cp437"),
        "embedded_files": os.listdir(os.path.dirname(__file__)),
        "idna": idna.encode("Königsgäßchen.example", uts46=True).decode(),
        "importlib.metadata": importlib.metadata.version("pyyaml"),
        "jmespath": jmespath.search("a[?b > `1`].b", {"a": [{"b": 1}, {"b": 2}]}),
        "markdown-it-py": markdown_it.MarkdownIt().render("*a*"),
        "packaging": "1.10" in packaging.specifiers.SpecifierSet(">=1.9"),
        "pygments": pygments.highlight("fn", lexer, formatter),
        "pyjwt": jwt.decode(jwt.encode({"sub": "a"}, key), key, ["HS256"]),
        "pyparsing": pyparsing.DelimitedList(pyparsing.common.integer)
        .parse_string("1, 2")
        .as_list(),
        "python-dateutil": dateutil.parser.parse("March 3rd 2024, 5pm").isoformat(),
        "pytz": pytz.timezone("Europe/Paris").localize(datetime(2024, 7, 1)).isoformat(),
        "pyyaml": yaml.safe_load("a: [1, true]"),
        "rich": console_output.getvalue(),
        "tomlkit": tomlkit.dumps(tomlkit.parse("a = 1 # kept")),
        "urllib3": urllib3.request("GET", f"{http.CATALOG}/models").status,
    }
