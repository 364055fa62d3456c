"""Opens huey's storage, in SQLite or in Redis."""

import os
import sqlite3
from pathlib import Path
from typing import Any, NamedTuple

from huey.storage import RedisStorage, SqliteStorage
from redis import ConnectionPool, RedisError

from service.settings import Settings

FAILURES = (OSError, sqlite3.Error, RedisError)


class Shelves(NamedTuple):
    """Records are small, and are listed. Bodies are large, and are only looked up."""

    records: Any
    bodies: Any

    def scrub(self) -> None:
        """What has been deleted also leaves SQLite's log."""
        if isinstance(self.bodies, SqliteStorage):
            self.bodies.sql("pragma wal_checkpoint(truncate)", results=True)


class _Connection(sqlite3.Connection):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.execute("pragma secure_delete = on")


def private_folder(settings: Settings) -> Path:
    folder = settings.data_dir / "jobs"
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if folder.stat().st_uid != os.geteuid():
        raise PermissionError(f"{folder} belongs to another user")
    folder.chmod(0o700)
    return folder


def open_shelves(settings: Settings) -> Shelves:
    if settings.redis_url:
        pool = ConnectionPool.from_url(
            settings.redis_url.get_secret_value(), socket_connect_timeout=2, socket_timeout=5
        )
        return Shelves(
            *(RedisStorage(f"urnstat_{name}", blocking=False, connection_pool=pool) for name in Shelves._fields)
        )
    file = private_folder(settings) / "jobs.sqlite"
    # SQLite gives its other files the same mode.
    file.touch(0o600)
    return Shelves(
        *(SqliteStorage(name, str(file), cache_mb=2, timeout=10, factory=_Connection) for name in Shelves._fields)
    )
