"""Parquet from the command line, as DuckDB and pyarrow read it."""

import pickle
import subprocess

import duckdb
import pyarrow.parquet as pq
from support import comparable, run


def test_parts_share_arrow_s_schema_and_prices_can_be_multiplied(java, table, tmp_path):
    tokens = run("hbpage", "parts", *java.options(), "--parts", "3").split()
    assert len(tokens) == 3
    for number, token in enumerate(tokens):
        file = tmp_path / f"{number}.parquet"
        run("hbpage", "export", "--part", token, "--store", java.address, "--out", file)
        assert pq.read_schema(file).equals(table.query().schema)
        assert pq.read_metadata(file).num_rows == table.part(token).count()
    assert comparable(pq.read_table(tmp_path).to_pylist()) == comparable(java.rows)
    [(squares,)] = duckdb.sql(f"select sum(price * price) from '{tmp_path}/*.parquet'").fetchall()
    assert squares == sum(row["price"] ** 2 for row in java.rows if row["price"])


def test_a_misfit_cannot_change_a_fixed_schema(untidy, tmp_path):
    file = tmp_path / "night.parquet"
    export = ["hbpage", "export", *untidy.options(), "--out", file, "--force"]
    refused = subprocess.run(export, capture_output=True, text=True, check=False)
    assert (refused.returncode, file.exists()) == (2, False)
    assert "--misfit-columns" in refused.stderr
    run(*export, "--misfit-columns")
    expected = untidy.table.query(misfit_columns=True).to_arrow()
    assert pq.read_schema(file).equals(expected.schema)
    assert pq.read_table(file)["_error"] == expected["_error"]


def test_partitions_hold_every_row_for_duckdb(java, table, tmp_path):
    done = table.query().export(tmp_path / "lake", partition_by="user")
    files = f"read_parquet('{tmp_path}/lake/*/*.parquet', hive_partitioning = true)"
    rows = duckdb.sql(f"select user, id from {files} order by all").fetchall()
    assert rows == sorted((row["user"], row["id"]) for row in java.rows)
    assert (done.rows, done.changes) == (len(rows), None)


def test_a_diff_is_a_file_or_a_frame(embedded, tmp_path):
    text = "table = 't'\nkey = '{k}'\n[fields]\nk = { type = 'text' }\n"
    text += "n = { type = 'int', column = 'd:n' }"
    old, new = (embedded.table(text=text, name=name) for name in ("old", "new"))
    for table, values in (old, {"a": 1, "b": 2, "c": 3}), (new, {"b": 2, "c": 4, "d": 5}):
        table.create()
        table.put([{"k": k, "n": n} for k, n in values.items()])
    diff = new.query().diff(old)
    expected = {"_change": ["removed", "changed", "added"], "k": list("acd"), "n": [1, 4, 5]}
    assert diff.to_arrow().to_pydict() == expected
    assert pickle.loads(pickle.dumps(diff)).to_arrow().to_pydict() == expected
    done = diff.export(tmp_path / "changes.parquet")
    assert done.changes == {"added": 1, "changed": 1, "removed": 1}
    assert pq.read_table(tmp_path / "changes.parquet").to_pydict() == expected
