"""Exact pages, counts and exports of histories kept in HBase.

::

    import hbpage

    orders = hbpage.connect("hbase+zk://zk1:2181/hbase").table("orders.toml")
    march = orders.query(eq={"user": "u1"}, start="2024-03-01", end="2024-03-31")
    march.page(3, total=True)
    march.to_pandas()

Every object can be shared by threads, used after ``fork`` and pickled. Calls that wait release
the GIL and stop at Ctrl-C.
"""

from ._answers import Count, Export, Page, Stats, Summary, Total
from ._native import __version__
from ._query import Diff, Part, Query
from ._store import SnapshotInfo, Store, connect
from ._table import Table
from ._values import NanoDatetime
from .errors import (
    BudgetError,
    BusyError,
    ConfigError,
    CursorError,
    DeniedError,
    Error,
    HbpageWarning,
    IneffectiveError,
    IoError,
    LayoutError,
    NotFoundError,
    RecordError,
    RequestError,
    StoreError,
    UnavailableError,
)

__all__ = [
    "BudgetError",
    "BusyError",
    "ConfigError",
    "Count",
    "CursorError",
    "DeniedError",
    "Diff",
    "Error",
    "Export",
    "HbpageWarning",
    "IneffectiveError",
    "IoError",
    "LayoutError",
    "NanoDatetime",
    "NotFoundError",
    "Page",
    "Part",
    "Query",
    "RecordError",
    "RequestError",
    "SnapshotInfo",
    "Stats",
    "Store",
    "StoreError",
    "Summary",
    "Table",
    "Total",
    "UnavailableError",
    "__version__",
    "connect",
]
