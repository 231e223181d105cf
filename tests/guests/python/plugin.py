"""Reports on a ticket API with stock packages, as a user would write it."""

import asyncio
import json
import os
import sqlite3
import tempfile
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, TypedDict
from zoneinfo import ZoneInfo

import aiohttp
import httpx
import jinja2
import openpyxl
import pypdf
import requests
from toolhost import Plugin, config, need, tools, workspace

plugin = Plugin(
    "tickets",
    "0.1.0",
    config=[
        config.key("base_url", "The URL of the ticket API."),
        config.key("time_zone", "The time zone of reports.", default="Asia/Tokyo"),
    ],
    needs=[
        need.http("{base_url}"),
        need.secret("TICKETS_TOKEN", "{base_url}"),
        need.env("TEAM"),
        need.storage(),
        need.tools(),
        need.workspace(),
    ],
)

open_resources: list[object] = []

type Client = Literal["urllib", "requests", "httpx", "async_httpx", "aiohttp"]


class Ticket(TypedDict):
    id: int
    title: str
    opened: str


@dataclass
class Report:
    html: str
    rows: list[list[str]]
    owners: list[str]


@plugin.tool
def get_ticket(id: int) -> Ticket:
    """Returns one ticket."""
    response = requests.get(f"{config.get('base_url')}/tickets/{id}", timeout=30)
    response.raise_for_status()
    ticket: Ticket = response.json()
    return ticket


@plugin.tool
def write_report(ids: list[int], database_path: str) -> Report:
    """Writes the tickets to report.xlsx, with their owners from a SQLite database."""
    with ThreadPoolExecutor() as executor:
        tickets = list(executor.map(get_ticket, ids))
    with closing(sqlite3.connect(database_path)) as database:
        query = "select owner from owners where id = ?"
        owners = [database.execute(query, [id]).fetchone()[0] for id in ids]

    workbook = openpyxl.Workbook()
    time_zone = ZoneInfo(config.get_all()["time_zone"])
    for ticket in tickets:
        opened = datetime.strptime(ticket["opened"], "%d %b %Y %H:%M").replace(tzinfo=UTC)
        row = [os.environ["TEAM"], ticket["title"], opened.astimezone(time_zone).isoformat()]
        workbook.worksheets[0].append(row)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "report.xlsx")
        workbook.save(path)
        workspace.write("report.xlsx", path.read_bytes())
        rows = [list(row) for row in openpyxl.load_workbook(path).worksheets[0].values]

    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    template = jinja2.Environment(loader=loader, autoescape=True).get_template("report.html")
    return Report(template.render(tickets=tickets), rows, owners)


@plugin.tool
def assign_owner(id: int, owner: str, database_path: str = "/data/owners.db") -> int:
    """Stores the owner of a ticket, and returns the number of assignments."""
    with closing(sqlite3.connect(database_path)) as database, database:
        database.execute("create table if not exists owners (id, owner)")
        database.execute("insert into owners values (?, ?)", [id, owner])
        return int(database.execute("select count(*) from owners").fetchone()[0])


@plugin.tool
def query_database(path: str, query: str) -> list[object]:
    """Runs a query without committing or closing, and logs it."""
    database, log = sqlite3.connect(path), open("/data/queries.log", "a")  # noqa: SIM115
    open_resources.extend([database, log])
    log.write(f"{query}\n")
    return [database.execute(query).fetchall(), Path(log.name).read_text().count("\n")]


@plugin.tool
def read_pdf(path: str) -> str:
    """Returns the text of a PDF file, after compressing its page."""
    writer = pypdf.PdfWriter(clone_from=path)
    writer.pages[0].compress_content_streams()
    with tempfile.TemporaryFile() as file:
        writer.write(file)
        return str(pypdf.PdfReader(file).pages[0].extract_text())


@plugin.tool
async def post_text(client: Client, url: str, text: str = "", timeout: float = 30) -> object:
    """Posts `text`, follows redirects, and returns the JSON response."""
    body = text.encode()
    match client:
        case "urllib":
            with urllib.request.urlopen(url, body, timeout) as response:
                return json.load(response)
        case "requests":
            return requests.post(url, iter([body[:1], body[1:]]), timeout=timeout).json()
        case "httpx":
            return httpx.post(url, content=body, timeout=timeout, follow_redirects=True).json()
        case "async_httpx":
            async with httpx.AsyncClient(timeout=timeout, follow_redirects=True) as httpx_client:
                return (await httpx_client.post(url, content=body)).json()
        case "aiohttp":
            async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(timeout)) as session:
                return await (await session.post(url, data=body)).json()


@plugin.tool
async def get_concurrently(urls: list[str]) -> list[int]:
    """Returns the status of each URL."""
    async with httpx.AsyncClient(timeout=30) as client:
        return [it.status_code for it in await asyncio.gather(*map(client.get, urls))]


@plugin.tool
def count_lines(url: str, timeout: float = 30) -> int:
    """Counts the lines of a response, one chunk at a time."""
    with httpx.stream("GET", url, timeout=timeout) as response:
        return sum(chunk.count(b"\n") for chunk in response.iter_bytes())


@plugin.tool
def append_tool_output(name: str, arguments: dict[str, str], path: str) -> list[str]:
    """Appends the output of another tool to a file, and lists the workspace."""
    workspace.write_text(path, workspace.read_text(path) + tools.call(name, arguments))
    return [entry.path for entry in workspace.walk()]


@plugin.tool
def list_output_schemas() -> dict[str, object]:
    """Returns the output schema of each other tool."""
    return {tool.name: tools.get_output_schema(tool.name) for tool in tools.list()}


@plugin.tool
def use_packages() -> dict[str, object]:
    """Makes one call of each package."""
    import packages

    return packages.call_packages()
