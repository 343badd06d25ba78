"""Clusters, snapshots and embedded stores."""

from __future__ import annotations

import datetime as dt
import functools
import json
import os
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote

from . import _native
from ._table import Table
from ._values import duration
from ._values import text as spelled
from .errors import HbpageWarning, RequestError

Path = str | os.PathLike[str]


@dataclass(frozen=True)
class SnapshotInfo:
    """What is known of a snapshot without reading its rows."""

    name: str
    table: str
    created: dt.datetime
    expires: dt.datetime | None
    """When HBase may delete it, if it has a TTL."""


def _snapshot_info(answer: dict[str, Any]) -> SnapshotInfo:
    def time(spelled: str) -> dt.datetime:
        seconds = dt.datetime.fromisoformat(f"{spelled[:19]}+00:00")
        return seconds + dt.timedelta(seconds=float(f"0{spelled[19:-1]}"))

    expires = answer["expires"] and time(answer["expires"])
    return SnapshotInfo(answer["name"], answer["table"], time(answer["created"]), expires)


@dataclass(frozen=True, repr=False)
class _Config:
    address: str | None
    settings: tuple[tuple[str, str], ...]
    resolve: tuple[tuple[str, str], ...]
    create: bool
    cache_dir: str | None
    ignore_cell_acls: bool
    snapshot: str | None
    created: str | None = None
    """The snapshot's time, so that no other process reads a later one of the same name."""

    def open(self) -> _native.Store:
        settings, resolve = list(self.settings), list(self.resolve)
        create = self.create and self.snapshot is None
        store = _native.Store(
            self.address, settings, resolve, create, self.cache_dir, self.ignore_cell_acls
        )
        return store if self.snapshot is None else store.snapshot(self.snapshot, self.created)

    def portable(self) -> _Config:
        """What another process is told: no password, and no leave to make a file."""
        address = self.address
        if address and "://" in address and "?" in address:
            place, _, settings = address.partition("?")
            kept = [pair for pair in settings.split("&") if not is_secret(pair.split("=")[0])]
            address = f"{place}?{'&'.join(kept)}" if kept else place
        public = tuple(pair for pair in self.settings if not is_secret(pair[0]))
        return replace(self, address=address, settings=public, create=False)


def is_secret(setting: str) -> bool:
    """Whether the setting of this name holds a password or a key."""
    secret = r"password|secret|accesskey|\.(key|token)(=|$)"
    return re.search(secret, unquote(setting).strip().lower()) is not None


def connect(
    store: Path | None = None,
    *,
    settings: Mapping[str, object] | None = None,
    resolve: Mapping[str, str] | None = None,
    create: bool = False,
    cache_dir: Path | None = None,
    snapshot: str | None = None,
    ignore_cell_acls: bool = False,
) -> Store:
    """Opens a store. A cluster is first contacted when it is used.

    Args:
        store: ``hbase+zk://zk1:2181/hbase``, ``hbase+rpc://host:16020``, the path of an
            ``hbase-site.xml``, or a path ending in ``.db`` for an embedded store. The default is
            ``$HBPAGE_STORE``, or else ``hbpage.db``. For a snapshot it may also be a root
            directory: ``file:///backup/hbase``, ``hdfs://nn:8020/hbase`` or ``s3://bucket/hbase``.
        settings: Client settings by HBase's or Hadoop's names, such as those for Kerberos.
        resolve: For a host that the cluster advertises, the address at which to reach it.
        create: Whether to make an embedded store's file if it is not there.
        cache_dir: Where page maps are also kept, for other processes to find.
        snapshot: Reads the files of the snapshot that has this name now, in place of live tables.
        ignore_cell_acls: Lets a snapshot show cells that have an ACL of their own.
    """
    address = os.fspath(store) if store is not None else os.environ.get("HBPAGE_STORE") or None
    if address is None and not settings:
        address = "hbpage.db"
    if address and "://" not in address and address.lower().endswith((".db", ".xml")):
        address = os.path.abspath(address)  # a worker may have another directory
    config = _Config(
        address,
        tuple((name, _setting(value)) for name, value in (settings or {}).items()),
        tuple((resolve or {}).items()),
        create,
        None if cache_dir is None else os.path.abspath(cache_dir),
        ignore_cell_acls,
        snapshot,
    )
    opened = Store(config)
    if info := json.loads(opened._handle().snapshot_info()):
        opened._config = replace(config, created=info["created"])
    return opened


def _setting(value: object) -> str:
    return os.fspath(value) if isinstance(value, os.PathLike) else spelled(value)


class Store:
    """A cluster, snapshot or embedded store, from :func:`connect`. Open it once, and share it.

    A pickle of it, or of anything made from it, holds its address and settings, but no secret.
    """

    def __init__(self, config: _Config) -> None:
        self._config = config
        self._opened: tuple[int, _native.Store] | None = None

    @property
    def address(self) -> str:
        """Where the store is, with any password hidden."""
        return self._handle().address()

    def table(
        self, layout: Path | None = None, name: str | None = None, *, text: str | None = None
    ) -> Table:
        """The table that a layout describes. This does not read the store.

        Args:
            layout: The path of a layout file. With none, rows are raw: ``_key`` and ``cells``.
            name: The table's name, in place of the layout's.
            text: The text of a layout, in place of a file.
        """
        if layout is not None and text is not None:
            raise RequestError("give `layout` or `text`, not both")
        if layout is not None:
            parsed = _native.Layout.load(os.fspath(layout))
        elif text is not None:
            parsed = _native.Layout.parse(text)
        elif name is not None:
            parsed = _native.Layout.raw(name)
        else:
            raise RequestError("give a layout file, or the table's `name`")
        for warning in parsed.warnings():
            warnings.warn(warning, HbpageWarning, stacklevel=2)
        return Table(self, parsed if name is None else parsed.with_table(name))

    def tables(self) -> list[str]:
        """The names of the store's tables."""
        return [table["name"] for table in json.loads(self._handle().tables())]

    def drop_table(self, name: str) -> None:
        """Removes a table and all its rows."""
        self._handle().drop_table(name)

    @property
    def snapshot_info(self) -> SnapshotInfo | None:
        """The snapshot that this store reads, if it reads one."""
        info = json.loads(self._handle().snapshot_info())
        return _snapshot_info(info) if info else None

    def snapshots(self) -> list[SnapshotInfo]:
        """The snapshots of the cluster or the root directory, by name."""
        return [_snapshot_info(info) for info in json.loads(self._handle().snapshots())]

    def take_snapshot(
        self, table: str, name: str, *, ttl: str | float | dt.timedelta | None = None
    ) -> None:
        """Flushes a table and takes a snapshot of it, which HBase deletes after ``ttl``."""
        self._handle().take_snapshot(table, name, duration(ttl))

    def drop_snapshot(self, name: str) -> None:
        """Deletes a snapshot."""
        self._handle().drop_snapshot(name)

    def close(self) -> None:
        """Waits until the scanners of cancelled reads are closed, as leaving a ``with`` block does."""
        self._handle().close()

    def __enter__(self) -> Store:  # noqa: PYI034 (Python 3.10 has no `Self`)
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<hbpage.Store {self.address}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared, (self._config.portable(),)

    def _handle(self) -> _native.Store:
        """This process's own connections. A child after `fork` cannot use its parent's."""
        opened = self._opened
        if opened is None or opened[0] != os.getpid():
            opened = self._opened = (os.getpid(), self._config.open())
        return opened[1]


@functools.lru_cache(maxsize=16)
def _shared(config: _Config) -> Store:
    """A worker that is sent many parts connects once."""
    return Store(config)
