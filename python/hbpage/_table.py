"""Tables: making queries, and writing."""

from __future__ import annotations

import inspect
import json
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from . import _native, _records
from ._options import KEYWORDS
from ._progress import Progress
from ._query import Part, Query
from ._values import BYTES, change, is_null, names, text
from .errors import RecordError, RequestError

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

    from ._store import Store

    Records: TypeAlias = (
        Mapping[str, Any]
        | Iterable[Mapping[str, Any]]
        | pandas.DataFrame
        | polars.DataFrame
        | pyarrow.Table
    )


class Table:
    """One table of a store, seen through its layout. See :meth:`Store.table`."""

    def __init__(self, store: Store, layout: _native.Layout) -> None:
        self._store = store
        self._layout = layout

    @property
    def name(self) -> str:
        """``name`` or ``namespace:name``."""
        return self._layout.table()

    def query(
        self,
        *,
        eq: Mapping[str, Any] | None = None,
        misfit_columns: bool = False,
        progress: Progress = None,
        **options: Any,
    ) -> Query:
        """Says which rows are wanted. The query is checked at once, and read each time it is used.

        Values may be text, as on the command line, or Python's own. A time with no zone is in the
        layout's. A length of time is text such as ``"5s"``, seconds or a timedelta.

        Args:
            eq: Each field's value, taken literally. A list means any of its values, and ``None``
                means null. This is the safe way to pass a user's id.
            misfit_columns: Add ``_key`` and ``_error``, which are null but in a row that does not
                fit the layout. Without them, such a row raises :class:`RecordError`.
            progress: A function to call with the :class:`Stats` so far, or whether to show a line
                on standard error. By default a terminal or notebook shows one after a second.
        """
        if eq:
            options["eq"] = [(name, self._choices(name, value)) for name, value in eq.items()]
        spelled = {}
        for keyword, value in options.items():
            if keyword not in KEYWORDS:
                raise TypeError(f"a query has no keyword `{keyword}`; use {', '.join(KEYWORDS)}")
            if value is not None:
                spelled[KEYWORDS[keyword].name] = KEYWORDS[keyword].spell(value)
        return Query(self, spelled, misfit_columns, progress)._checked()

    query.__doc__ = inspect.cleandoc(query.__doc__ or "") + "".join(
        f"\n    {keyword}: {option.about}."
        for keyword, option in KEYWORDS.items()
        if keyword != "eq"
    )

    def part(self, token: str, *, misfit_columns: bool = False) -> Part:
        """The part that a token of :attr:`Part.token` or of ``hbpage parts`` stands for."""
        return Part(self, {"part": token}, misfit_columns)._checked()

    def exists(self) -> bool:
        """Whether the store has this table."""
        return self._store._handle().exists(self._layout)

    def create(self, splits: Iterable[bytes] = ()) -> bool:
        """Makes the table, with a region starting at each of ``splits``. False if it was there."""
        return self._store._handle().create(self._layout, list(splits))

    def put(self, records: Records, *, replace: bool = False) -> int:
        """Writes a dict, dicts, or a pandas, Polars or Arrow table. Returns how many records.

        A record changes the fields that it mentions in the row with its key, and ``None`` deletes
        its cell. In pandas, NaN is null too. The table must exist.

        Args:
            replace: Also delete the cells of the fields that a record does not mention.

        Raises:
            RecordError: It names the first bad record. Records are checked and written 10,000 at
                a time, so earlier ones may be written; writing them again does no harm.
            IneffectiveError: It names the records that the store took, but does not show.
        """
        store = self._store._handle()
        return _records.write(records, self._layout, store.replace if replace else store.put)

    def update(
        self,
        query: Query,
        set: Mapping[str, Any] | None = None,
        unset: str | Iterable[str] | None = None,
        *,
        all: bool = False,
        dry_run: bool = False,
    ) -> int:
        """Changes cells of the rows that match, and never makes or removes a row. Returns how many.

        Args:
            query: A query of this table.
            set: Each field's new value. ``None`` deletes its cell.
            unset: Fields whose cells are deleted.
            all: Allow a query with no condition.
            dry_run: Only count the rows.

        Raises:
            RecordError: Some rows were left alone, since their keys may be someone else's.
        """
        if query._table.name != self.name:
            raise RequestError(f"the query is of {query._table.name}, and not of {self.name}")
        changes: list[tuple[str, str | None]] = [(name, None) for name in names(unset)]
        for name, value in (set or {}).items():
            try:
                changes.append((name, change(value, self._layout.kind(name))))
            except RequestError as error:
                raise RequestError(f"`set`: field `{name}`: {error}") from None
        store = self._store._handle()
        report = json.loads(store.update(self._layout, query._query, changes, all, dry_run))
        if report["refused"]:
            raise RecordError(
                f"{report['refusal']}; such rows ({report['refused']:,}) were left alone, and the "
                f"others ({report['rows']:,}) {'would be' if dry_run else 'are'} updated"
            )
        return int(report["rows"])

    def delete(self, keys: Records) -> int:
        """Deletes the whole rows with these records' keys. Returns how many keys were given."""
        return _records.write(keys, self._layout, self._store._handle().delete)

    def __repr__(self) -> str:
        return f"<hbpage.Table {self.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (self._store, self._layout.text(), self.name)

    def _choices(self, name: str, value: object) -> tuple[str, ...] | None:
        if is_null(value, self._layout.kind(name)):
            return None
        is_list = isinstance(value, Iterable) and not isinstance(value, (str, Mapping, *BYTES))
        values = value if is_list and isinstance(value, Iterable) else [value]
        try:
            return tuple(text(one, self._layout.kind(name)) for one in values)
        except RequestError as error:
            raise RequestError(f"`eq`: field `{name}`: {error}") from None


def _rebuilt(store: Store, layout: str, name: str) -> Table:
    parsed = _native.Layout.parse(layout).with_table(name) if layout else _native.Layout.raw(name)
    return Table(store, parsed)
