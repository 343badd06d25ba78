"""Snapshots of tables that Java wrote."""

import datetime as dt
import os
import pickle
from pathlib import Path

import pytest
from support import TYPES, JavaTable, comparable, ids

import hbpage

SITE = Path(os.environ["HBPAGE_TESTBED"], "conf/hbase-site.xml")
ROOT = f"file://{os.environ['HBPAGE_TESTBED']}/root"


@pytest.fixture
def taken():
    """A table with a snapshot of the same name."""
    with JavaTable(splits=["u2"]) as java:
        java.rows = java.write_types(200)
        java.cluster = hbpage.connect(SITE)
        java.cluster.take_snapshot(java.name, java.name, ttl=dt.timedelta(hours=2))
        yield java
        java.cluster.drop_snapshot(java.name)


def open_table(java, store=ROOT, **options):
    return hbpage.connect(store, snapshot=java.name, **options).table(TYPES, name=java.name)


def add_row(java):
    java.put(b"u3|" + (9999).to_bytes(4), "d:note", b"late")


def test_a_snapshot_stands_still_and_is_only_read(taken):
    add_row(taken)
    for store in (ROOT, SITE):
        table = open_table(taken, store)
        assert comparable(table.query()) == comparable(taken.rows)
        assert table.query().to_arrow()["id"].to_pylist() == ids(taken.rows)
        with pytest.raises(hbpage.RequestError, match="can only be read"):
            table.put([{"user": "u1", "id": 1}])

    info = hbpage.connect(ROOT, snapshot=taken.name).snapshot_info
    assert (info.name, info.table) == (taken.name, taken.name)
    assert info.expires - info.created == dt.timedelta(hours=2)
    assert info in taken.cluster.snapshots() and info in hbpage.connect(ROOT).snapshots()
    assert taken.cluster.snapshot_info is None
    with pytest.raises(hbpage.NotFoundError, match="has no snapshot"):
        hbpage.connect(ROOT, snapshot=f"{taken.name}x")


def test_a_pickle_holds_the_snapshots_time_and_no_key(taken):
    secrets = {f"fs.s3a.{name}": "s3cret" for name in ("access.key", "secret.key", "session.token")}
    query = open_table(taken, settings=secrets).query()
    pickles = [pickle.dumps(part) for part in query.parts()]
    assert len(pickles) == 2 and not any(b"s3cret" in it for it in pickles)
    assert [row["id"] for it in pickles for row in pickle.loads(it)] == ids(taken.rows)

    unread = pickle.dumps(open_table(taken, SITE).query())
    add_row(taken)
    taken.cluster.drop_snapshot(taken.name)
    taken.cluster.take_snapshot(taken.name, taken.name)
    with pytest.raises(hbpage.RequestError, match="taken again"):
        pickle.loads(unread).count()
    assert pickle.loads(pickle.dumps(open_table(taken).query())).count() == len(taken.rows) + 1


def test_an_export_takes_its_own_snapshot(taken, tmp_path):
    query = taken.cluster.table(TYPES, name=taken.name).query()
    query.export(tmp_path / "live.csv")
    query.export(tmp_path / "still.csv", take_snapshot=True)
    assert (tmp_path / "still.csv").read_bytes() == (tmp_path / "live.csv").read_bytes()
    assert [it.name for it in taken.cluster.snapshots() if it.table == taken.name] == [taken.name]
    with pytest.raises(hbpage.RequestError, match="`take_snapshot`"):
        open_table(taken, SITE).query().export(tmp_path / "both.csv", take_snapshot=True)
