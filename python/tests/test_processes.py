import multiprocessing
import os
import pickle
import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import TYPES, ids, run

import hbpage

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def test_threads_share_a_query(java, table):
    query = table.query(select="id")
    with ThreadPoolExecutor(8) as pool:
        pages = pool.map(lambda number: query.page(number, size=100), range(1, 31))
        assert [id for page in pages for id in ids(page)] == ids(java.rows)


@pytest.mark.parametrize("read", [list, hbpage.Query.count, hbpage.Query.to_arrow])
def test_a_waiting_call_lets_threads_run_and_stops_at_ctrl_c(read):
    """The server never answers. Only a thread that runs during the call can send the signal."""
    with socket.create_server(("127.0.0.1", 0)) as silent:
        accepted = []

        def interrupt():
            accepted.append(silent.accept()[0])
            os.kill(os.getpid(), signal.SIGINT)

        store = hbpage.connect(f"hbase+zk://127.0.0.1:{silent.getsockname()[1]}/hbase")
        # A shell ignores the signal in what it runs in the background.
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=interrupt, daemon=True).start()
        with pytest.raises(KeyboardInterrupt):
            read(store.table(TYPES).query())
        signal.signal(signal.SIGINT, before)
        accepted.pop().close()


@pytest.mark.parametrize("on_hbase", [True, False])
def test_a_child_after_fork_reads_and_leaves_its_parent_alone(java, table, embedded, on_hbase):
    if not on_hbase:
        table = embedded.table(TYPES)
        table.create()
        table.put(java.rows)
    query = table.query(select="id")
    begun = iter(query)
    first = next(begun)

    def child():
        assert ids(query) == ids(java.rows)
        with pytest.raises(RuntimeError, match="before a fork"):
            list(begun)

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    assert process.exitcode == 0
    assert ids([first, *begun]) == ids(query) == ids(java.rows)


def test_forked_workers_each_create_their_table(java):
    store = hbpage.connect(java.address)
    names = [f"{java.name}_{number}" for number in range(3)]
    # The children inherit whatever random state this leaves.
    assert store.table(TYPES, names[0]).create()
    for name in names[1:]:
        process = multiprocessing.get_context("fork").Process(
            target=store.table(TYPES, name).create
        )
        process.start()
        process.join()
    for name in names:
        assert store.table(TYPES, name).exists()
        store.drop_table(name)


def test_a_pickled_part_is_read_elsewhere_with_no_optional_package(java, table, tmp_path):
    parts = table.query(where="id >= 10", select="id").parts(4)
    (tmp_path / "parts").write_bytes(pickle.dumps(parts))
    script = """
import pickle, sys
sys.modules.update(pyarrow=None, pandas=None, polars=None, pyspark=None, numpy=None)
for part in pickle.load(open("parts", "rb")):
    print(*(row["id"] for row in part))
try:
    part.to_arrow()
except ModuleNotFoundError as error:
    print(error)
"""
    *lines, refusal = run(sys.executable, "-c", script, cwd=tmp_path).splitlines()
    assert [int(id) for line in lines for id in line.split()] == ids(java.rows[10:])
    assert (len(lines), refusal) == (4, "this needs pyarrow: pip install pyarrow")


def test_the_pickled_parts_of_a_set_of_tables_make_up_the_whole(embedded, tmp_path):
    (tmp_path / "set.toml").write_text("""
table = "log_{day:%Y%m}"
key = "{day}"
fields.day = { type = "date", format = "%Y%m%d" }
fields.id = { type = "int", column = "d:id" }
""")
    table = embedded.table(tmp_path / "set.toml")
    table.create()
    table.put({"day": f"2024-{month:02}-01", "id": month} for month in range(1, 13))
    parts = pickle.loads(pickle.dumps(table.query(select="id,_table").parts(3)))
    rows = [(row["id"], row["_table"]) for part in parts for row in part]
    assert rows == [(month, f"log_2024{month:02}") for month in range(1, 13)]


def test_a_pickle_holds_no_password(java):
    address = f"{java.address}?hbase.rpc.tls.keystore.password=s3cret&hbase.rpc.timeout=59000"
    store = hbpage.connect(address, settings={"hbase.rpc.tls.truststore.password": "s3cret"})
    [part] = store.table(TYPES, java.name).query().parts(1)
    pickled = pickle.dumps(part)
    assert b"s3cret" not in pickled + repr(store).encode()
    assert b"hbase.rpc.timeout=59000" in pickled
    assert pickle.loads(pickled).count() == len(java.rows)
