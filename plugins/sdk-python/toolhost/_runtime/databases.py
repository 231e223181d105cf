"""Lets `sqlite3` open the databases that its WASI build would reject.

That build opens a file for writing and locks it by creating a directory, which a read grant denies.
It also has no write-ahead log.
"""

import os
import sqlite3
from typing import Any
from urllib.parse import quote, unquote, urlsplit

# The file format's read and write versions, in the header.
_VERSION_BYTES = slice(18, 20)
_ROLLBACK_JOURNAL_VERSIONS = b"\x01\x01"
_WRITE_AHEAD_LOG_VERSIONS = b"\x02\x02"

_connect_natively = sqlite3.connect


def _connect(database: Any, *arguments: Any, uri: bool = False, **keywords: Any) -> Any:
    path, query = os.fsdecode(database), ""
    if uri and path.startswith("file:"):
        parts = urlsplit(path)
        path, query = unquote(parts.path), parts.query

    def connect(target: Any, *, is_uri: bool) -> Any:
        return _connect_natively(target, *arguments, uri=is_uri, **keywords)

    # A relative path is a name such as `:memory:`, because there is no working directory.
    if not os.path.isabs(path) or not os.path.isfile(path):
        return connect(database, is_uri=uri)
    with open(path, "rb") as file:
        if file.read(_VERSION_BYTES.stop)[_VERSION_BYTES] == _WRITE_AHEAD_LOG_VERSIONS:
            return _load_copy(path, connect(":memory:", is_uri=False))
    if os.access(path, os.W_OK):
        return connect(database, is_uri=uri)
    return connect(f"file:{quote(path)}?{query}&mode=ro&nolock=1", is_uri=True)


def _load_copy(path: str, connection: sqlite3.Connection) -> sqlite3.Connection:
    """Loads a database in WAL mode into `connection`, read-only."""
    with open(path, "rb") as file:
        data = bytearray(os.path.getsize(path))
        file.readinto(data)
    if os.path.isfile(log_path := f"{path}-wal") and os.path.getsize(log_path):
        raise sqlite3.OperationalError(
            f"{log_path} contains changes, which a plugin cannot read. "
            "Close the program that uses the database."
        )
    data[_VERSION_BYTES] = _ROLLBACK_JOURNAL_VERSIONS
    connection.deserialize(data)
    connection.execute("pragma query_only = true")
    return connection


def install_databases() -> None:
    for module in (sqlite3, sqlite3.dbapi2):
        vars(module)["connect"] = _connect
