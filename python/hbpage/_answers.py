"""What pages, counts and summaries give, and how a notebook shows them."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from typing import Any

Row = dict[str, Any]

_SHOWN_ROWS = 200


@dataclass(frozen=True)
class Stats:
    """What a read has cost."""

    calls: int
    """Round trips to the store."""
    rows_scanned: int
    """Rows that the store looked at, deleted and rejected ones included."""
    bytes_received: int


@dataclass(frozen=True)
class Total:
    """How many rows and pages a query has."""

    rows: int
    pages: int
    exact: bool
    """False if the budget ran out, which makes both numbers lower bounds."""


class Count(int):
    """How many rows match. It is an ``int`` that also tells how it was found."""

    exact: bool
    """False if the budget ran out, which makes it a lower bound."""
    as_of: dt.datetime | None
    """When the oldest part of the page map was counted, if one was used."""
    synced: dt.datetime | None
    """When the index was last synced, if ``max_lag`` spared asking what has changed since."""
    stats: Stats
    withheld: bool
    """Whether rows were left out whose key may be another id's."""

    @property
    def rows(self) -> int:
        """The number as a plain ``int``."""
        return int(self)


@dataclass(frozen=True)
class Page:
    """Some rows in the query's order, and the ways on from them. Iterating gives the rows."""

    rows: list[Row]
    columns: list[str]
    next: str | None
    """The cursor of the rows after these. ``None`` at the end."""
    prev: str | None
    """The cursor of the rows before these. ``None`` at the start."""
    offset: int | None
    """How many rows come before these, unless the page was reached by cursor or as the tail."""
    total: Total | None
    """Present if it was asked for."""
    partial: bool
    """Whether the budget cut the page short. Its cursor goes on from where the reading stopped."""
    as_of: dt.datetime | None
    """When the oldest part of the page map was counted, if one was used."""
    synced: dt.datetime | None
    """When the index was last synced, if ``max_lag`` spared asking what has changed since."""
    stats: Stats

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def _repr_html_(self) -> str:
        caption = f"{len(self):,} rows"
        if self.offset is not None and self.rows:
            caption = f"rows {self.offset + 1:,}-{self.offset + len(self):,}"
        if self.total:
            caption += f" of {'' if self.total.exact else 'at least '}{self.total.rows:,}"
        return _html(self.columns, self.rows, caption + _late(self.partial))


@dataclass(frozen=True)
class Summary:
    """A query's rows, counted and measured by group. Iterating gives the groups."""

    groups: list[Row]
    """Each has the fields grouped by, ``_rows``, and measures such as ``sum(amount)``."""
    columns: list[str]
    exact: bool
    """False if the budget ran out, so that only some of the rows are in the groups."""
    misfits: int
    """The rows in which something that was needed could not be read. It counts as null."""
    as_of: dt.datetime | None
    synced: dt.datetime | None
    """When the index was last synced, if ``max_lag`` spared asking what has changed since."""
    stats: Stats
    withheld: bool
    """Whether rows were left out whose key may be another id's."""

    def __iter__(self) -> Iterator[Row]:
        return iter(self.groups)

    def __len__(self) -> int:
        return len(self.groups)

    def _repr_html_(self) -> str:
        return _html(self.columns, self.groups, f"{len(self):,} groups{_late(not self.exact)}")


@dataclass(frozen=True)
class Export:
    """What an export has written."""

    rows: int
    bytes: int
    resumed_rows: int
    """How many of the rows an earlier, interrupted run wrote."""
    misfits: int
    """The rows that do not fit the layout. They are in the file, with ``_key`` and ``_error``."""
    first_misfit: str | None
    """Its key, and what is wrong with it."""
    withheld: bool
    """Whether an earlier run of the command left out rows whose key may be another id's."""
    changes: dict[str, int] | None
    """For a diff, how many rows were ``added``, ``changed`` and ``removed``."""


def time_of(spelled: str | None) -> dt.datetime | None:
    """One of an answer's times, to the second."""
    return None if spelled is None else dt.datetime.fromisoformat(f"{spelled[:19]}+00:00")


def _late(is_late: bool) -> str:
    return "; the budget ran out" if is_late else ""


def _html(columns: list[str], rows: list[Row], caption: str) -> str:
    def line(tag: str, values: list[Any]) -> str:
        texts = ("" if value is None else escape(str(value)) for value in values)
        return f"<tr>{''.join(f'<{tag}>{text}</{tag}>' for text in texts)}</tr>"

    if len(rows) > _SHOWN_ROWS:
        caption += f"; the first {_SHOWN_ROWS} are shown"
    body = "".join(line("td", list(row.values())) for row in rows[:_SHOWN_ROWS])
    # The classes keep MathJax from reading the text between two dollar signs as a formula.
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><caption>{caption}</caption>'
        f"<thead>{line('th', columns)}</thead><tbody>{body}</tbody></table>"
    )
