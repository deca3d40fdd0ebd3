"""A study's SQLite database."""

import json
import secrets
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, final

from pixeldrift.errors import InputError
from pixeldrift.experiment.design.reading import as_settings
from pixeldrift.experiment.design.settings import Settings

FORMAT = 2

Row = dict[str, Any]


def new_token() -> str:
    return secrets.token_hex(16)


def _stored(settings: Settings) -> str:
    return settings.model_dump_json(exclude={"words"})


@final
class Store:
    """One connection. Names of tables and columns come from the code, and every value is a bound parameter.

    Args:
        path: None keeps the database in memory.
        create: The settings with which to start the database, if it is new.
    """

    def __init__(self, path: Path | None, create: Settings | None = None) -> None:
        self.name = str(path or ":memory:")
        if path and create:
            path.touch(0o600)  # it holds the links
        self.connection = sqlite3.connect(self.name, timeout=30, isolation_level=None, check_same_thread=False)
        try:
            self._prepare(create)
        except BaseException as error:
            self.close()
            # An OperationalError, such as a full disk, is no sign of damage.
            if isinstance(error, sqlite3.DatabaseError) and not isinstance(error, sqlite3.OperationalError):
                raise InputError(f"{path}: cannot be opened ({error}). If it is damaged, use a backup.") from error
            raise

    def _prepare(self, create: Settings | None) -> None:
        found = self.value("PRAGMA user_version")
        if found > FORMAT:
            raise InputError(f"{self.name}: has format {found}, and this pixeldrift reads {FORMAT}. Upgrade it.")
        if not found and (create is None or self.value("SELECT count(*) FROM sqlite_master")):
            raise InputError(f"{self.name}: is not a pixeldrift study. Move it away, or replace it with a backup.")
        # Readers never hold up the server, and a commit returns only once the disk has it.
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "fullfsync = ON", "foreign_keys = ON"):
            self.connection.execute(f"PRAGMA {pragma}")
        if found < FORMAT:
            try:
                self._bring_up_to_date(create)
            except sqlite3.OperationalError as error:
                if create or not error.sqlite_errorname.startswith("SQLITE_READONLY"):
                    raise
                self._read_a_copy()

    def _bring_up_to_date(self, create: Settings | None) -> None:
        with self.transaction():
            found = self.value("PRAGMA user_version")  # again, since another process may have been first
            if not found and create:
                self._run("schema.sql")
                self.insert("study", {"settings": _stored(create), "join_token": new_token()})
            else:
                for version in range(found + 1, FORMAT + 1):
                    self._run(f"to-format-{version}.sql")
            self.connection.execute(f"PRAGMA user_version = {FORMAT}")

    def _read_a_copy(self) -> None:
        """An archived file may be read-only. It is brought up to date in memory, and still refuses any change."""
        with closing(self.connection) as file:
            self.connection = sqlite3.connect(":memory:", isolation_level=None)
            file.backup(self.connection)
        self._bring_up_to_date(None)
        self.connection.execute("PRAGMA query_only = ON")

    def _run(self, script: str) -> None:
        """One statement at a time, because `executescript` would end the transaction."""
        for statement in Path(__file__).with_name(script).read_text(encoding="utf-8").split(";\n"):
            self.connection.execute(statement)

    def close(self) -> None:
        self.connection.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All of the block's changes are kept, or none is. They are on disk when the outermost block ends."""
        if not self.connection.in_transaction:
            with self.connection:
                self.connection.execute("BEGIN IMMEDIATE")
                yield
            return
        self.connection.execute("SAVEPOINT step")
        try:
            yield
        except Exception:
            self.connection.execute("ROLLBACK TO step")
            raise
        finally:
            self.connection.execute("RELEASE step")

    def rows(self, query: str, *values: object) -> list[Row]:
        cursor = self.connection.execute(query, values)
        return [dict(zip((column[0] for column in cursor.description), row, strict=True)) for row in cursor]

    def row(self, query: str, *values: object) -> Row | None:
        return next(iter(self.rows(f"{query} LIMIT 1", *values)), None)

    def value(self, query: str, *values: object) -> Any:
        return self.connection.execute(query, values).fetchall()[0][0]

    def insert(self, table: str, row: Mapping[str, object]) -> None:
        marks = ", ".join("?" * len(row))
        self.connection.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", [*row.values()])

    def update(self, table: str, changes: Mapping[str, object], **where: object) -> None:
        """Change the rows that have the values in `where`, of which None matches an empty cell."""
        assignments = ", ".join(f"{name} = ?" for name in changes)
        tests = " AND ".join(f"{name} IS ?" for name in where) or "1"
        self.connection.execute(f"UPDATE {table} SET {assignments} WHERE {tests}", [*changes.values(), *where.values()])

    def settings(self) -> Settings:
        """Those under which the trials were run, whatever study.toml says now."""
        return as_settings(json.loads(self.value("SELECT settings FROM study")), self.name, self.defaults())

    def keep_settings(self, settings: Settings) -> None:
        self.update("study", {"settings": _stored(settings)})

    def defaults(self) -> Row:
        """Tables of settings that did not exist when the study began, with the values that leave it as it was."""
        return dict(json.loads(self.value("SELECT defaults FROM study")))

    def join_token(self) -> str:
        """The secret in the shared link."""
        return str(self.value("SELECT join_token FROM study"))

    def copy_to(self, path: Path) -> None:
        """Write the database as it is at one moment, even while a server adds to it."""
        path.touch(0o600)
        try:
            with closing(sqlite3.connect(path)) as copy:
                self.connection.backup(copy)
        except sqlite3.OperationalError as error:  # SQLite reports a full disk in its own way
            raise OSError(str(error)) from error

    def scrub(self) -> None:
        """Rewrite the files, so that no trace of deleted rows stays in their free space."""
        self.connection.execute("VACUUM")
        self.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
