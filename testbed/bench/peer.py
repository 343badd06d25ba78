"""The benchmark's Python side. It takes a line of work, and replies with its nanoseconds, its CPU
nanoseconds and its answer. Work on a table answers with the sum of the points that it read.

Usage: peer.py PROGRAMS STORE [SNAPSHOT]

PROGRAMS is the directory that `testbed/bench/run` builds into.
"""

import functools
import os
import re
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import pyarrow.compute as pc

import hbpage

PROGRAMS, ADDRESS = sys.argv[1:3]
STORE = hbpage.connect(ADDRESS, snapshot=next(iter(sys.argv[3:]), None))
PAGE = 20


@functools.cache
def table_of(layout):
    return STORE.table(layout)


def history(layout):
    return STORE.table(layout).query(eq={"user": "u000000"}, progress=False)


# Each does its work, and returns a function that finds the answer once the clock has stopped.


def to_arrow(layout, _):
    table = history(layout).to_arrow()
    return lambda: pc.sum(table["points"]).as_py()


def stream(layout, _):
    total = sum(pc.sum(batch["points"]).as_py() for batch in history(layout).to_batches())
    return lambda: total


def walk(layout, rows):
    query = history(layout)
    pages = [query.page()]
    while len(pages) * PAGE < int(rows):
        pages.append(query.page(cursor=pages[-1].next))
    return lambda: sum(row["points"] for page in pages for row in page)


def ask(layout, work, *pairs):
    """Work of the section `shapes`, with that section's parameters and answers."""
    given = dict(pair.split("=", 1) for pair in pairs)
    query = table_of(layout).query(
        eq=dict([given["eq"].split("=")]),
        sort=given.get("sort"),
        max_age=given.get("max_age"),
        progress=False,
    )
    if work == "page":
        page = query.page(size=int(given["size"]))
        return lambda: sum(row["id"] for row in page)
    if work == "count":
        count = query.count()
        return lambda: int(count)
    if work == "summary":
        groups = query.summary(by=given["by"], sum=given["sum"])
        return lambda: int(sum(group["sum(amount)"] for group in groups) * 100)
    file = Path(layout).with_suffix(".python.csv")
    query.export(file, force=True)
    return lambda: file.read_bytes().count(b"\n")


def peak_memory():
    kilobytes = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return lambda: int(kilobytes) * 1024


@functools.cache
def session():
    from pyspark.sql import SparkSession

    from hbpage.spark import HbpageSource

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
        "spark.driver.extraClassPath": Path(PROGRAMS, "spark-class-path").read_text().strip(),
    }
    started = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()
    started.dataSource.register(HbpageSource)
    return started


def spark(*pairs):
    options = dict(pair.split("=", 1) for pair in pairs)
    frame = session().read.format("hbpage").options(select="points", **options).load()
    [[total]] = frame.groupBy().sum("points").collect()
    return lambda: total


def table_input_format(table):
    context = session().sparkContext
    total = context._jvm.SparkSum.points(context._jsc, urlsplit(ADDRESS).port, table)
    return lambda: total


WORKS = [to_arrow, stream, walk, ask, peak_memory, spark, table_input_format]
WORK = {work.__name__: work for work in WORKS}

# Spark's JVM inherits standard output, and must not write among the replies.
with os.fdopen(os.dup(1), "w") as replies:
    os.dup2(2, 1)
    for line in sys.stdin:
        name, *arguments = line.rstrip("\n").split("\t")
        start, cpu_start = time.perf_counter_ns(), time.process_time_ns()
        answer = WORK[name](*arguments)
        nanos, cpu_nanos = time.perf_counter_ns() - start, time.process_time_ns() - cpu_start
        print(nanos, cpu_nanos, answer(), file=replies, flush=True)
        del answer
