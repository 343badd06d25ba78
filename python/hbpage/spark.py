"""A data source for Spark 4.1 and later, which makes one task of each part.

::

    spark.dataSource.register(HbpageSource)
    spark.read.format("hbpage").option("store", address).option("layout", "orders.toml").load()
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import pyarrow as pa
from pyspark.sql import datasource as ds
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from ._options import KEYWORDS
from ._query import Query
from ._store import connect, is_secret
from .errors import ConfigError, RecordError, RequestError

__all__ = ["HbpageSource"]

_OWN = ("store", "layout", "layout_text", "table", "resolve", "parts", "truncate_nanoseconds")
_OPTIONS = (*KEYWORDS, "misfit_columns", "snapshot", "ignore_cell_acls", *_OWN)
_SETTINGS = ("hbase.", "zookeeper.", "hbpage.", "fs.", "dfs.", "hadoop.", "ipc.")


class HbpageSource(ds.DataSource):
    """The format ``hbpage``.

    Options:
        store: The address, as :func:`hbpage.connect` takes it.
        layout: The path of a layout file on the driver; or ``layout_text``, its text.
        table: The table's name, in place of the layout's.
        snapshot, ignore_cell_acls: As :func:`hbpage.connect` takes them. Every task reads the
            snapshot that has the name when the frame is loaded.
        parts: At most this many tasks, of similar size. The default is one for each region.
        eq, resolve: JSON objects, as :meth:`hbpage.Table.query` and ``connect`` take dicts.
        where, select, misfit_columns and the other keywords of :meth:`hbpage.Table.query`:
            As it takes them. ``jobs`` and ``max_rate`` hold for each task.
        truncate_nanoseconds: Cut finer times down to Spark's microseconds, rather than fail.
        hbase.*, fs.*, dfs.*, hadoop.*: Client settings, but no passwords or keys, since Spark
            sends options to every executor.

    Only the options narrow the read. Spark tests its own filters on the rows that arrive.
    """

    def __init__(self, options: Any) -> None:
        super().__init__(options)
        # A pickle of the query holds the layout's text, so the file is read only here.
        self._query = _query(options)

    @classmethod
    def name(cls) -> str:
        return "hbpage"

    def schema(self) -> StructType:
        return from_arrow_schema(_in_microseconds(self._query.schema))

    def reader(self, schema: StructType) -> ds.DataSourceReader:
        if schema.simpleString() != self.schema().simpleString():
            raise RequestError(
                "the layout gives the schema; in place of one, set the option `select`"
            )
        parts = _parsed(self.options, "parts", int, "a whole number")
        return _Reader(self._query, parts, bool(_flag(self.options, "truncate_nanoseconds")))


class _Reader(ds.DataSourceReader):
    # It has no `pushFilters` on purpose. Spark keeps the reader that it last pushed filters into
    # for every later use of the frame, which then lacks rows; and it rounds decimals to 28 digits.

    def __init__(self, query: Query, parts: int | None, truncates: bool) -> None:
        self._query, self._parts, self._truncates = query, parts, truncates

    def partitions(self) -> list[ds.InputPartition]:
        return [ds.InputPartition(part) for part in self._query.parts(self._parts)]

    def read(self, partition: ds.InputPartition) -> Iterator[pa.RecordBatch]:
        schema = _in_microseconds(self._query.schema)
        for batch in partition.value.to_batches():
            try:
                yield batch.cast(schema, safe=not self._truncates)
            except pa.ArrowInvalid as error:
                raise RecordError(
                    f"a time is finer than Spark's microseconds ({error}); set the option "
                    "`truncate_nanoseconds`, or leave the field out with `select`"
                ) from None


def _in_microseconds(schema: pa.Schema) -> pa.Schema:
    micros = pa.timestamp("us", "UTC")
    return pa.schema(f.with_type(micros) if pa.types.is_timestamp(f.type) else f for f in schema)


def _query(options: Mapping[str, str]) -> Query:
    if _flag(options, "pushdown"):
        raise RequestError(
            "there is no option `pushdown`, since Spark would keep one query's filters for the "
            "next; give the conditions as the options `eq`, `where`, `start` and `end`"
        )
    settings = {name: value for name, value in options.items() if name.startswith(_SETTINGS)}
    for name in options:
        if name not in (*settings, *_OPTIONS, "pushdown"):
            raise RequestError(f"there is no option `{name}`; use {', '.join(_OPTIONS)}")
    if any(map(is_secret, [*settings, options.get("store", "").partition("?")[2]])):
        raise ConfigError(
            "Spark would send this password to every executor; put it in hbase-site.xml on each "
            "machine, and name that file as `store`, or its directory as HBASE_CONF_DIR"
        )
    resolve = _parsed(options, "resolve", _object, "a JSON object")
    store = connect(
        options.get("store"),
        settings=settings,
        resolve=resolve,
        snapshot=options.get("snapshot"),
        ignore_cell_acls=bool(_flag(options, "ignore_cell_acls")),
    )
    table = store.table(
        options.get("layout"), options.get("table"), text=options.get("layout_text")
    )
    keywords = {name: _keyword(options, name) for name in KEYWORDS}
    misfit_columns = bool(_flag(options, "misfit_columns"))
    return table.query(misfit_columns=misfit_columns, progress=False, **keywords)


def _keyword(options: Mapping[str, str], name: str) -> Any:
    match KEYWORDS[name].form:
        case "Equalities":
            return _parsed(options, name, _object, 'a JSON object, such as {"user": "u1"}')
        case "Number":
            return _parsed(options, name, int, "a whole number")
        case "Flag" | "Switch":
            return _flag(options, name)
    return options.get(name)


def _parsed(options: Mapping[str, str], name: str, parse: Callable[[str], Any], form: str) -> Any:
    try:
        return parse(options[name]) if name in options else None
    except (ValueError, TypeError):
        raise RequestError(f"the option `{name}` takes {form}, not `{options[name]}`") from None


def _flag(options: Mapping[str, str], name: str) -> bool | None:
    place = _parsed(
        options, name, lambda word: ["false", "true"].index(word.lower()), "true or false"
    )
    return None if place is None else bool(place)


def _object(spelled: str) -> dict[str, Any]:
    return {**json.loads(spelled, parse_float=str)}
