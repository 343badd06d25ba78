"""Queries, and the ways to read them."""

from __future__ import annotations

import copy
import importlib
import json
import os
import warnings
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from . import _native
from ._answers import Count, Export, Page, Row, Stats, Summary, Total, time_of
from ._options import KEYWORDS
from ._progress import Meter, Progress
from ._values import names, natural
from .errors import HbpageWarning, RequestError

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

    from ._table import Table

Fields = str | Iterable[str] | None
_Query = TypeVar("_Query", bound="Query")


class Query:
    """Some rows of a table, in order. See :meth:`Table.query`.

    Iterating gives every row as a dict, in bounded memory. A read that fails part-way raises.
    """

    def __init__(
        self, table: Table, options: dict[str, Any], misfit_columns: bool, progress: Progress = None
    ) -> None:
        self._table = table
        self._old: Table | None = None
        self._options = options
        self._misfit_columns = misfit_columns
        self._progress = progress
        self._query = _native.Query(json.dumps(options), misfit_columns)
        self._columns: list[str] | None = None

    @property
    def columns(self) -> list[str]:
        """The names that each row has."""
        if self._columns is None:
            self._columns = self._read().columns()
        return list(self._columns)

    @property
    def schema(self) -> pyarrow.Schema:
        """The Arrow schema, which follows from the layout and the selection alone."""
        return _optional("pyarrow").RecordBatchReader.from_stream(self).schema

    def page(
        self,
        page: int | str | None = None,
        *,
        size: int = 20,
        total: bool = False,
        cursor: str | None = None,
        offset: int | None = None,
        tail: bool = False,
    ) -> Page:
        """One page of rows; by default the first.

        Args:
            page: A page's number from 1, or ``"last"``.
            size: From 1 to 10,000 rows.
            total: Whether to count all the matching rows too.
            cursor: The ``next`` or ``prev`` of a page of the same query.
            offset: How many rows to pass over.
            tail: Give the final ``size`` rows, which needs no count.
        """
        if tail + (page is not None) + (cursor is not None) + (offset is not None) > 1:
            raise RequestError("give only one of `page`, `cursor`, `offset` and `tail`")
        natural("size", size)
        at = "tail" if tail else "first" if page is None else str(page)
        with _Reading(self) as read:
            answer = read.page(at, cursor, natural("offset", offset), size, total)
        rows, (after, before, offset), counted, partial, as_of, synced, work = answer
        times = time_of(as_of), time_of(synced)
        counted = counted and Total(*counted)
        return Page(
            rows, self.columns, after, before, offset, counted, partial, *times, Stats(*work)
        )

    def count(self) -> Count:
        """How many rows match. If a budget runs out it warns, and ``exact`` is false."""
        with _Reading(self) as read:
            answer = json.loads(read.count())
        count = Count(answer["rows"])
        count.exact, count.as_of = answer["exact"], time_of(answer.get("as_of"))
        count.synced = time_of(answer.get("synced"))
        count.withheld = "withheld" in answer
        count.stats = Stats(**answer["stats"])
        if not count.exact:
            warnings.warn("the budget ran out, so this is a lower bound", HbpageWarning, 2)
        return count

    def summary(
        self,
        *,
        by: Fields = None,
        sum: Fields = None,
        min: Fields = None,
        max: Fields = None,
        avg: Fields = None,
        top: int | None = None,
    ) -> Summary:
        """Counts and measures the rows by group. Sums of ints and decimals are exact ``Decimal``s.

        Args:
            by: The fields to group by. A time may take a step, as in ``"at:day"``.
            sum: The fields to add up; ``min``, ``max`` and ``avg`` likewise.
            top: Keep this many groups, of the greatest first sum or else the most rows.
        """
        fields = [",".join(names(given)) for given in (by, sum, min, max, avg)]
        with _Reading(self) as read:
            groups, spelled = read.summary(fields, natural("top", top))
        columns, answer = json.loads(spelled)
        if misfits := answer["misfits"]:
            message = f"{misfits:,} rows do not fit the layout; what is unreadable counts as null"
            warnings.warn(message, HbpageWarning, 2)
        stats = Stats(**answer["stats"])
        as_of, synced = time_of(answer.get("as_of")), time_of(answer.get("synced"))
        exact, withheld = answer["exact"], "withheld" in answer
        return Summary(groups, columns, exact, misfits, as_of, synced, stats, withheld)

    def explain(self) -> str:
        """The key ranges that would be read, and where each condition is tested."""
        return self._read().explain()

    def parts(self, count: int | None = None) -> list[Part]:
        """Divides the query into at most ``count`` parts of similar size, or else one a region.

        Every row is in exactly one part, whatever then happens to the regions. A sorted query is
        refused.
        """
        with _Reading(self) as read:
            tokens = read.parts(natural("count", count))
        # A token holds the other options, and the budget was for the dividing.
        kept = {it.name for it in KEYWORDS.values() if it.role in ("Effort", "Stream")}
        each = {name: value for name, value in self._options.items() if name in kept - {"budget"}}
        return [
            Part(self._table, each | {"part": token}, self._misfit_columns, self._progress)
            for token in tokens
        ]

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        format: str | None = None,
        compress: str | None = None,
        for_excel: bool = False,
        escape: str | None = None,
        force: bool = False,
        resume: bool = False,
        take_snapshot: bool = False,
        partition_by: Fields = None,
    ) -> Export:
        """Writes every row to a file, which appears under its name only once it is whole.

        Args:
            path: Such as ``march.csv``, ``march.jsonl.gz`` or ``march.parquet``.
            format: ``csv``, ``tsv``, ``jsonl``, ``parquet`` or ``xlsx``; by default as the name ends.
            compress: ``gzip``, ``zstd`` or ``none``; by default as the name ends.
            for_excel: Add a byte order mark to CSV or TSV, and disarm formulas.
            escape: Put this character before a quote inside quotes, in place of doubling it.
            force: Replace an existing file, and discard an unfinished export.
            resume: Continue an export that was interrupted, or start it if there is none.
            take_snapshot: Take a snapshot, export it and drop it; ``resume`` goes on in the same one.
            partition_by: Make ``path`` a directory of Hive's partitions by these fields, as in
                ``"at:day"``. The default format is then Parquet.
        """
        texts: dict[str, Any] = {"format": format, "compress": compress, "escape": escape}
        texts["partition_by"] = list(names(partition_by))
        flags = {"for_excel": for_excel, "force": force, "resume": resume}
        flags["take_snapshot"] = take_snapshot
        with _Reading(self) as read:
            done = Export(**json.loads(read.export(os.fspath(path), json.dumps(texts | flags))))
        if done.misfits:
            message = f"{done.misfits:,} rows do not fit the layout, first {done.first_misfit}"
            warnings.warn(message, HbpageWarning, 2)
        return done

    def diff(self, old: Table) -> Diff:
        """The rows that differ from those of ``old``, which has the same layout. This does no I/O."""
        compared = copy.copy(self)
        compared._old, compared._progress = old, self._progress
        return Diff(compared)

    def __iter__(self) -> Iterator[Row]:
        with _Reading(self, is_lazy=True) as read:
            rows = read.rows()
            while batch := rows.next():
                yield from batch

    def to_batches(self) -> Iterator[pyarrow.RecordBatch]:
        """Every row, in Arrow record batches and in bounded memory."""
        reader = _optional("pyarrow").RecordBatchReader
        with _Reading(self, is_lazy=True) as read:
            batches = read.batches()
            while taken := list(reader.from_stream(batches.take(1))):
                yield taken.pop()

    def to_arrow(self) -> pyarrow.Table:
        """Every row, as an Arrow table."""
        return _optional("pyarrow").table(self._all_batches())

    def to_pandas(self, *, decimals_as_floats: bool = False) -> pandas.DataFrame:
        """Every row, as a pandas data frame. Ints and bools are of the types that can hold a null.

        Decimals are exact `Decimal` objects, on which `quantile` and `nlargest` fail.
        `decimals_as_floats` rounds each to the nearest float.
        """
        pd, pa = _optional("pandas"), _optional("pyarrow")
        table = self.to_arrow()
        for position, field in enumerate(table.schema):
            if decimals_as_floats and pa.types.is_decimal(field.type):
                # Arrow's direct cast can miss the nearest float; its parser of text does not.
                floats = table[position].cast(pa.string()).cast(pa.float64())
                table = table.set_column(position, field.name, floats)
        nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
        return table.to_pandas(types_mapper=nullable.get)

    def to_polars(self) -> polars.DataFrame:
        """Every row, as a Polars data frame. This does not need pyarrow."""
        frame: polars.DataFrame = _optional("polars").DataFrame(self._all_batches())
        return frame

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """A new stream of every row, for DuckDB and any other reader of Arrow's C interface."""
        meter = Meter(self._progress) if callable(self._progress) else None
        return self._read(meter).batches().__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        return f"<hbpage.{type(self).__name__} of {self._table.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._table, self._options, self._misfit_columns, False)

    def _checked(self: _Query) -> _Query:  # noqa: PYI019 (Python 3.10 has no `Self`)
        """Finding the columns checks the whole query."""
        _ = self.columns
        return self

    def _all_batches(self) -> _native.Batches:
        with _Reading(self) as read:
            return read.batches().take(None)

    def _read(self, meter: Meter | None = None) -> _native.Read:
        table = self._table
        old = None if self._old is None else (self._old._store._handle(), self._old._layout)
        return _native.Read(table._store._handle(), table._layout, self._query, meter, old)


class Diff:
    """The rows that differ between two tables, stores or snapshots. See :meth:`Query.diff`.

    Their first column, ``_change``, is ``added``, ``changed`` or ``removed``. A removed row shows its
    old values. Each method is as the query's, and compares the tables again.
    """

    def __init__(self, compared: Query) -> None:
        self.export = compared.export
        self.to_batches = compared.to_batches
        self.to_arrow = compared.to_arrow
        self.to_pandas = compared.to_pandas
        self.to_polars = compared.to_polars
        self._compared = compared

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """A new stream of the rows, for DuckDB and any other reader of Arrow's C interface."""
        return self._compared.__arrow_c_stream__(requested_schema)

    def __reduce__(self) -> tuple[Any, ...]:
        # A query's pickle leaves out the old side.
        return Query.diff, (self._compared, self._compared._old)


class _Reading:
    """One read of a query, with its progress and its warnings."""

    def __init__(self, query: Query, is_lazy: bool = False) -> None:
        # The caller of a lazy read may print between its rows, and a line of ours would garble that.
        is_quiet = query._progress is False or (is_lazy and query._progress is None)
        self._meter = None if is_quiet else Meter(query._progress)
        self._read = query._read(self._meter)

    def __enter__(self) -> _native.Read:
        return self._read

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            told = [] if failure else self._read.finish()
        finally:
            if self._meter:
                self._meter.clear()
        for warning in told:
            warnings.warn(warning, HbpageWarning, stacklevel=3)


class Part(Query):
    """A share of a query's rows, from :meth:`Query.parts`. It is read as any query is.

    A pickle of it holds the store's address and the layout's text, so any machine can read it.
    """

    @property
    def token(self) -> str:
        """The part as text, for ``hbpage export --part`` and :meth:`Table.part`."""
        return str(self._options["part"])


def _optional(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        raise ModuleNotFoundError(f"this needs {name}: pip install {name}", name=name) from None
