import datetime as dt
import gzip
import pickle
import re
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import CHECKOUT, TYPES, JavaTable, comparable, ids, run

import hbpage


def test_every_type_as_dicts(java, table):
    rows = list(table.query())
    assert comparable(rows) == comparable(java.rows)
    hours = {row["at"].utcoffset() // dt.timedelta(hours=1) for row in rows if row["at"]}
    assert hours == {1, 2}


def test_every_type_through_arrow_polars_and_duckdb(java, table):
    everything, expected = table.query(), comparable(java.rows)
    arrow = everything.to_arrow()
    arrow.validate(full=True)
    assert comparable(arrow.to_pylist()) == expected
    assert pa.Table.from_batches(everything.to_batches()).num_rows == len(expected)
    assert comparable(everything.to_polars().to_dicts()) == expected
    assert comparable(pl.DataFrame(everything).to_dicts()) == expected
    selected = duckdb.sql("select * from everything order by id")
    assert comparable(pa.table(selected).to_pylist()) == expected


def test_every_type_through_pandas(java, table):
    frame = table.query().to_pandas()
    assert list(frame["count"]) == [pd.NA if r["count"] is None else r["count"] for r in java.rows]
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    nan_as_null = [{name: v if pd.notna(v) else None for name, v in r.items()} for r in java.rows]
    assert comparable(rows) == comparable(nan_as_null)


def test_decimals_as_floats(java, table):
    prices = table.query().to_pandas(decimals_as_floats=True)["price"]
    expected = [float(row["price"]) for row in java.rows if row["price"] is not None]
    assert list(prices.dropna()) == expected
    assert list(prices.nlargest(2)) == sorted(expected, reverse=True)[:2]
    assert prices.quantile(0) == min(expected)


def test_the_schema_does_not_depend_on_the_rows(table):
    none = table.query(eq={"user": []}, select="price,at,_key")
    types = [pa.decimal128(38, 2), pa.timestamp("us", "UTC"), pa.binary()]
    assert none.schema.types == none.to_arrow().schema.types == types
    assert none.to_polars().shape == none.to_pandas().shape == (0, 3)


def test_pages_counts_and_summaries_agree(java, table):
    query = table.query(eq={"user": "u1"}, where="price > 5", sort="price:desc")
    expected = [row for row in java.rows if row["user"] == "u1" and (row["price"] or 0) > 5]
    expected.sort(key=lambda row: -row["price"])
    third = query.page(3, size=7, total=True)
    assert (ids(third), third.offset) == (ids(expected[14:21]), 14)
    assert third.total.rows == query.count() == len(expected)
    assert ids(query.page(cursor=third.next, size=7)) == ids(expected[21:28])
    assert ids(query.page(cursor=third.prev, size=7)) == ids(query.page(offset=7, size=7))
    assert ids(query.page(tail=True, size=2)) == ids(expected[-2:])
    assert query.page("last").next is None

    summary = table.query(where="price > 5").summary(by=["user"], sum=["price"])
    total = sum(row["price"] for row in expected)
    assert summary.groups[1] == {"user": "u1", "_rows": len(expected), "sum(price)": total}
    mapped = table.query(max_age=dt.timedelta(minutes=1)).count()
    assert (mapped, mapped.exact, mapped.as_of.tzinfo) == (len(java.rows), True, dt.UTC)


def test_python_values_select_what_they_say(java, table):
    sample = java.rows[:14]
    for name in ["note", "count", "price", "paid", "day", "at", "blob"]:
        for value in {row[name] for row in sample}:
            expected = [row for row in sample if row[name] == value]
            found = table.query(eq={"user": "u0", name: value}, where="id < 14", select="id")
            assert ids(found) == ids(expected), (name, value)
    assert ids(table.query(eq={"id": pd.Series([7, 5]).to_numpy()})) == [5, 7]
    start, end = sorted(row["at"] for row in sample[2:4])
    expected = [row for row in java.rows if row["at"] and start <= row["at"] < end]
    assert ids(table.query(start=start, before=pd.Timestamp(end))) == ids(expected)


def test_cells_are_rows_here_too(java):
    layout = (
        f"table='{java.name}'\nkey='{{user}}|{{id}}'\ncells='d:{{name}}'\n[fields]\n"
        "user={type='text'}\nid={type='int',encoding='java',width=4}\n"
        "name={type='text'}\nvalue={type='bytes',from='value'}"
    )
    cells = hbpage.connect(java.address).table(text=layout).query(eq={"user": "u1"})
    parts = [pickle.loads(pickle.dumps(part)).to_arrow().to_pylist() for part in cells.parts(5)]
    assert [row for part in parts for row in part] == list(cells)
    expected = [
        (row["id"], name)
        for row in java.rows
        for name in sorted(row.keys() - {"user", "id"})
        if row["user"] == "u1" and row[name] is not None
    ]
    assert [(row["id"], row["name"]) for row in cells] == expected
    assert max(map(len, parts)) < 1.2 * len(expected) / 5


def test_a_page_is_a_table_in_a_notebook_and_its_text_stays_text(table):
    html = table.query(select="id,note").page(total=True)._repr_html_()
    assert "<caption>rows 1-20 of 3,000</caption>" in html
    assert "<tr><td>8</td><td>&lt;b&gt;</td></tr>" in html


@pytest.mark.parametrize(
    "read",
    [
        list,
        lambda query: query.page(tail=True),
        lambda query: list(query.to_batches()),
        hbpage.Query.to_arrow,
        hbpage.Query.to_pandas,
        hbpage.Query.to_polars,
    ],
)
def test_a_misfit_raises_with_the_remedy(untidy, read):
    with pytest.raises(hbpage.RecordError, match=r"u3\|.*field `count`.*`misfit_columns`"):
        read(untidy.table.query(select="id"))


def test_a_misfit_arrives_on_request(untidy):
    query = untidy.table.query(select="id,count", misfit_columns=True)
    rows = list(query)
    assert rows == query.to_arrow().to_pylist()
    assert [row["id"] for row in rows if row["_error"]] == [2999]
    assert (rows[-1]["_key"], rows[-1]["count"]) == (r"u3|\x00\x00\x0B\xB7", None)
    with pytest.warns(hbpage.HbpageWarning, match="1 rows do not fit"):
        assert untidy.table.query().summary(sum="count").misfits == 1


def test_a_stream_that_fails_never_looks_short(untidy):
    failing = untidy.table.query()
    with pytest.raises(duckdb.Error, match="misfit_columns"):
        duckdb.sql("select sum(id) from failing").fetchall()
    with pytest.raises(BaseException, match="misfit_columns"):
        pl.DataFrame(failing)
    reader = pa.RecordBatchReader.from_stream(failing)
    for _ in range(2):
        with pytest.raises(pa.ArrowException, match="misfit_columns"):
            reader.read_all()


def test_a_table_that_goes_away_part_way_raises():
    with JavaTable() as java:
        java.write_types(20_000)
        rows = iter(hbpage.connect(java.address).table(TYPES, java.name).query(jobs=1))
        assert next(rows)["id"] == 0
        java.call("Tables.disable")
        with pytest.raises(hbpage.UnavailableError):
            list(rows)


def test_a_value_is_never_rounded(embedded):
    layout = (
        "table='t'\nkey='{k}'\n[fields]\nk={type='int'}\nv={type='decimal',column='d:v',scale=2}"
    )
    table = embedded.table(text=layout)
    table.create()
    table.put([{"k": 1, "v": Decimal("1.500")}, {"k": 2, "v": Decimal("1.234")}])
    assert table.query(eq={"k": 1}).to_arrow()["v"].to_pylist() == [Decimal("1.50")]
    with pytest.raises(hbpage.RecordError, match=r"1\.234 of field `v`.*`scale`"):
        table.query().to_arrow()


def test_failures_follow_their_kinds(java, table, tmp_path):
    for kind, words, fail in [
        (hbpage.RequestError, "did you mean `price`", lambda: table.query(where="prize > 1")),
        (hbpage.RequestError, "field `user`", lambda: table.query(eq={"user": object()})),
        (hbpage.RequestError, "only one of", lambda: table.query().page(2, tail=True)),
        (hbpage.RequestError, "`size`", lambda: table.query().page(size=-1)),
        (hbpage.CursorError, "damaged", lambda: table.query().page(cursor="x")),
        (hbpage.LayoutError, "none.toml", lambda: hbpage.connect(java.address).table("none.toml")),
        (hbpage.ConfigError, "not a store", lambda: hbpage.connect("zk1:2181")),
        (hbpage.NotFoundError, "none.db", lambda: hbpage.connect(tmp_path / "none.db")),
    ]:
        with pytest.raises(kind, match=words):
            fail()
    source = Path(CHECKOUT, "crates/hbpage-model/src/error.rs").read_text()
    kinds = re.findall(
        r"^    (\w+),$", source.split("pub enum ErrorKind")[1].split("}")[0], re.MULTILINE
    )
    assert len(kinds) > 10
    assert all(issubclass(getattr(hbpage, f"{kind}Error"), hbpage.Error) for kind in kinds)


def test_progress_is_reported(table, capsys):
    reports = []
    table.query(progress=reports.append).to_arrow()
    assert reports[-1].rows_scanned >= 3000
    table.query(progress=True).to_arrow()
    assert "rows scanned" in capsys.readouterr().err


def test_rows_of_a_longer_id_raise_or_are_reported(tmp_path):
    store = hbpage.connect(str(tmp_path / "store.db"), create=True)

    def table(attributes):
        path = tmp_path / "layout.toml"
        path.write_text(
            "table = 't'\nkey = '{user}_{at}'\n[fields]\n"
            f"user = {{ type = 'text'{attributes} }}\nat = {{ type = 'int', width = 4 }}"
        )
        return store.table(path)

    holding, plain = table(", holds_delimiter = true"), table("")
    holding.create()
    holding.put([{"user": "ann", "at": 1}, {"user": "ann_lee", "at": 2}])
    ann = plain.query(eq={"user": "ann"}, misfit_columns=True)
    for read in (list, hbpage.Query.page, hbpage.Query.to_arrow, lambda it: list(it.parts(1)[0])):
        with pytest.raises(hbpage.RecordError, match="ann_lee_0002.*`all_keys`"):
            read(ann)
    with pytest.warns(hbpage.HbpageWarning, match="withheld"):
        count, summary = ann.count(), ann.summary()
    assert (count, count.withheld, summary.withheld) == (1, True, True)
    assert len(plain.query(eq={"user": "ann"}, valid_keys_only=True).page()) == 1
    every = plain.query(eq={"user": "ann"}, all_keys=True, misfit_columns=True)
    assert len(list(every.parts(1)[0])) == 2


def test_every_option_of_the_command_is_a_keyword(table):
    flags = re.findall(
        r"^ +--([a-z-]+)", run("hbpage", "page", "--help").split("Query:")[1], re.MULTILINE
    )
    flags = flags[: flags.index("store")]
    assert len(flags) > 15
    for flag in [*flags, "max-rate"]:
        keyword = {"from": "start", "to": "end"}.get(flag, flag.replace("-", "_"))
        table.query(**{keyword: None})
        assert f"    {keyword}: " in hbpage.Table.query.__doc__
    with pytest.raises(TypeError, match="no keyword `revers`"):
        table.query(revers=True)
    with pytest.raises(TypeError, match="True or False"):
        table.query(reverse="false")
    with pytest.raises(hbpage.RequestError, match="`max_rate` must be at least 1"):
        table.query(max_rate=0)
    with pytest.raises(hbpage.RequestError, match="give `end` or `before`"):
        table.query(end="2024-01-01", before="2024-01-01")


def test_max_rate_paces_rows_also_in_parts(table):
    """Under a rate, rows pass in 20 steps a second."""
    query = table.query(eq={"user": "u0"}, where="id < 12", max_rate=40)
    [part] = query.parts(1)
    for paced in (query, pickle.loads(pickle.dumps(part))):
        rows = paced._read().rows()
        assert [ids(batch) for batch in iter(rows.next, [])] == [
            [n, n + 1] for n in range(0, 12, 2)
        ]
    assert query.to_arrow().num_rows == 12


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl.gz", "a.parquet"])
def test_an_export_is_the_commands(java, table, tmp_path, name):
    ours, theirs = tmp_path / name, tmp_path / f"command-{name}"
    query = table.query(eq={"user": "u1"}, reverse=True)
    done = query.export(ours)
    run("hbpage", "export", *java.options(), "--eq", "user=u1", "--reverse", "--out", theirs)
    read = {".csv": Path.read_bytes, ".gz": lambda it: gzip.decompress(it.read_bytes())}.get(
        ours.suffix, lambda it: comparable(pl.read_parquet(it).to_dicts())
    )
    assert read(ours) == read(theirs)
    assert (done.rows, done.bytes, done.misfits) == (query.count(), ours.stat().st_size, 0)
    with pytest.raises(hbpage.RequestError, match="`force`"):
        query.export(ours)
    assert query.export(ours, force=True).rows == done.rows


def test_an_export_warns_of_misfits(untidy, tmp_path):
    with pytest.warns(hbpage.HbpageWarning, match="1 rows do not fit.*field `count`"):
        assert untidy.table.query().export(tmp_path / "a", format="jsonl").misfits == 1
