"""One session with two executor processes. `testbed/python spark` runs these."""

import json
import os
import signal
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from manual import run_examples
from pyspark import TaskContext
from pyspark.sql import SparkSession
from support import TYPES, JavaTable, comparable, ids, run

import hbpage
from hbpage._options import KEYWORDS
from hbpage.spark import HbpageSource


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    os.environ.update(
        SPARK_LOCAL_IP="127.0.0.1", SPARK_SCALA_VERSION="2.13", PYSPARK_PYTHON=sys.executable
    )
    quick = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    settings = {
        "spark.ui.enabled": False,
        "spark.sql.python.filterPushdown.enabled": True,
        "spark.ui.showConsoleProgress": False,
        "spark.driver.extraJavaOptions": quick,
        "spark.executor.extraJavaOptions": quick,
        "spark.executorEnv.PYTHONPATH": f"{os.environ['PYTHONPATH']}:{Path(__file__).parent}",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.sql.session.timeZone": "America/New_York",
    }
    builder = SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings)
    with builder.getOrCreate() as session:
        session.dataSource.register(HbpageSource)
        yield session


def load(spark, java, **options):
    reader = spark.read.format("hbpage").options(store=java.address, table=java.name, **options)
    return reader.option("layout", str(TYPES)).load()


def exported(java, directory, *flags):
    file = directory / "export.parquet"
    run("hbpage", "export", *java.options(), *flags, "--out", file, "--force")
    return comparable(pq.read_table(file).to_pylist())


def rows_of(frame):
    return comparable(frame.toArrow().to_pylist())


def test_spark_gives_the_rows_of_an_export(spark, java, tmp_path):
    where = "user in ('u1', 'u2') and price > 5"
    frame = load(spark, java)
    assert frame.rdd.getNumPartitions() == 3
    assert rows_of(frame) == exported(java, tmp_path)
    narrowed = load(spark, java, where=where)
    assert narrowed.rdd.getNumPartitions() == 1
    assert rows_of(narrowed) == exported(java, tmp_path, "--where", where)


def test_a_frame_can_be_used_again_after_a_filter(spark, java):
    frame = load(spark, java, parts=1)
    assert [frame.where("id < 10").count(), frame.count()] == [10, len(java.rows)]


def test_a_condition_keeps_every_digit_of_a_decimal(spark, embedded):
    layout = "table='t'\nkey='{id}'\n[fields]\nid={type='text'}\n"
    layout += "amount={type='decimal',column='d:amount'}"
    exact, rounded = "12345678901.123456789012345678", "12345678901.12345678901234568"
    embedded.table(text=layout).create()
    embedded.table(text=layout).put([{"id": "a", "amount": exact}, {"id": "b", "amount": rounded}])
    reader = spark.read.format("hbpage").options(store=embedded.address, layout_text=layout)
    assert ids(reader.load().where(f"amount = {exact}").collect()) == ["a"]
    assert ids(reader.option("eq", f'{{"amount": {exact}}}').load().collect()) == ["a"]


def test_csv_passes_both_ways_with_sparks_escapes(spark, embedded, tmp_path):
    notes = ['say "hi"', r"C:\tmp, x", "C:\\new\\", r"\\host\share", 'a\\", b', '"']
    rows = [(str(place), note) for place, note in enumerate(notes)]
    spark.createDataFrame(rows, "id string, note string").coalesce(1).write.csv(
        str(tmp_path / "in"), header=True
    )
    layout, out = tmp_path / "t.toml", tmp_path / "out.csv"
    layout.write_text(
        "table='t'\nkey='{id}'\n[fields]\nid={type='text'}\nnote={type='text',column='d:note'}"
    )
    flags = ["--store", embedded.address, "--escape", "\\"]
    run("hbpage", "load", layout, *(tmp_path / "in").glob("*.csv"), *flags)
    assert embedded.table(layout).query().to_arrow()["note"].to_pylist() == notes
    run("hbpage", "export", layout, "--out", out, *flags)
    assert spark.read.csv(str(out), header=True).collect() == rows


def test_a_misfit_fails_the_job_or_arrives_on_request(spark, untidy):
    with pytest.raises(Exception, match="misfit_columns"):
        load(spark, untidy).count()
    frame = load(spark, untidy, misfit_columns=True, eq=json.dumps({"user": "u3"}))
    assert ids(frame.where("count is null and _error is not null").collect()) == [2999]


def test_a_split_and_a_killed_executor_lose_no_row(spark, tmp_path):
    killed = tmp_path / "killed"

    def disturb(batches):
        task = TaskContext.get()
        for batch in batches:
            yield batch
            if task.partitionId() == 0 and not killed.exists():
                java.call("Regions.split", "u2")
                # This worker's parent is Spark's daemon, whose parent is the executor.
                daemon = Path(f"/proc/{os.getppid()}/stat").read_text()
                executor = int(daemon.rsplit(")", 1)[1].split()[1])
                assert b"ExecutorBackend" in Path(f"/proc/{executor}/cmdline").read_bytes()
                killed.write_text(str(executor))
                os.kill(executor, signal.SIGKILL)
                return

    with JavaTable() as java:
        java.write_types(20_000)
        frame = load(spark, java, parts=6)
        assert rows_of(frame.mapInArrow(disturb, frame.schema)) == exported(java, tmp_path)
        assert killed.exists()
        assert len(java.call("Regions.list")) == 2 * 3


def test_ten_thousand_regions_make_as_many_tasks(spark, embedded):
    embedded.table(TYPES).create(f"u{region:04}".encode() for region in range(1, 10_000))
    reader = spark.read.format("hbpage").option("store", embedded.address)
    assert reader.option("layout_text", TYPES.read_text()).load().rdd.getNumPartitions() == 10_000


def test_nanoseconds_are_cut_only_on_request(embedded):
    layout = "table='t'\nkey='{at}'\n[fields]\nat={type='timestamp',unit='ns'}"
    embedded.table(text=layout).create()
    embedded.table(text=layout).put({"at": "2024-03-05T00:00:00.000001999Z"})

    def read(**options):
        source = HbpageSource({"store": embedded.address, "layout_text": layout, **options})
        reader = source.reader(source.schema())
        return list(reader.read(*reader.partitions()))

    with pytest.raises(ValueError, match="truncate_nanoseconds"):
        read()
    [batch] = read(truncate_nanoseconds="true")
    assert batch["at"].cast(pa.int64()).to_pylist() == [1709596800_000001]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"layuot": "x"}, "no option `layuot`"),
        ({"hbase.rpc.tls.keystore.password": "x"}, "hbase-site.xml"),
        ({"pushdown": "true"}, "`eq`, `where`"),
        ({"eq": "user=u1"}, "JSON object"),
    ],
)
def test_a_wrong_option_is_refused(java, options, words):
    with pytest.raises(ValueError, match=words):
        HbpageSource({"store": java.address, "layout": str(TYPES), **options})


def test_every_keyword_of_a_query_is_an_option(java):
    options = {"store": java.address, "layout": str(TYPES), "table": java.name}
    given = {"max_rate": "50", "reverse": "TRUE", "max_lag": "5s", "where": "id < 3"}
    source = HbpageSource(options | given)
    reader = source.reader(source.schema())
    parts = reader.partitions()
    assert all(part.value._options["max_rate"] == 50 for part in parts)
    batches = [batch for part in parts for batch in reader.read(part)]
    assert ids(pa.Table.from_batches(batches).to_pylist()) == [2, 1, 0]
    with pytest.raises(ValueError, match=", ".join(KEYWORDS)):
        HbpageSource(options | {"nothing": "x"})


def test_the_manual(spark, tmp_path):
    names = run_examples("docs/spark.md", tmp_path, {"spark": spark})
    assert names["orders"].count() > 1000 > names["paid"] > 0


def test_spark_reads_a_snapshot(spark, java):
    cluster = hbpage.connect(java.address)
    cluster.take_snapshot(java.name, java.name)
    root = {"hbase.rootdir": f"{os.environ['HBPAGE_TESTBED']}/root"}
    assert rows_of(load(spark, java, snapshot=java.name, **root)) == rows_of(load(spark, java))
    cluster.drop_snapshot(java.name)
    with pytest.raises(Exception, match="has no snapshot"):
        load(spark, java, snapshot=java.name, **root)
