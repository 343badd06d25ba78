//! Drafts from the catalog of a real Phoenix.

use hbpage::{At, Layout, Query, Store, SummaryRequest, Value};
use hbpage_testbed::Cluster;

/// Each column's definition, a value in SQL, and how hbpage shows that value.
#[rustfmt::skip]
const COLUMNS: &[(&str, &str, &str)] = &[
    ("HOST VARCHAR NOT NULL", "'web'", "web"),
    ("YEAR SMALLINT NOT NULL", "1991", "1991"),
    ("AGE UNSIGNED_INT NOT NULL", "27", "27"),
    ("CODE CHAR(3) NOT NULL", "'ab'", "ab"),
    ("TAKEN DATE NOT NULL", "TO_DATE('2024-03-05 09:30:00')", "2024-03-05T09:30:00Z"),
    ("TAIL VARCHAR NOT NULL", "'z'", "z"),
    ("A TINYINT", "-3", "-3"),
    ("B UNSIGNED_TINYINT", "3", "3"),
    ("C UNSIGNED_SMALLINT", "1991", "1991"),
    ("D INTEGER", "-5", "-5"),
    ("E BIGINT", "-6", "-6"),
    ("F UNSIGNED_LONG", "6", "6"),
    ("G FLOAT", "-1.5", "-1.5"),
    ("H UNSIGNED_FLOAT", "1.5", "1.5"),
    ("I DOUBLE", "-2.5", "-2.5"),
    ("J UNSIGNED_DOUBLE", "2.5", "2.5"),
    ("K DECIMAL(9, 2)", "12.25", "12.25"),
    ("L BOOLEAN", "TRUE", "true"),
    ("M TIME", "TO_TIME('2024-03-05 09:30:01')", "2024-03-05T09:30:01Z"),
    ("N UNSIGNED_DATE", "TO_DATE('2024-03-05 09:30:02')", "2024-03-05T09:30:02Z"),
    ("O TIMESTAMP", "TIMESTAMP '2024-03-05 09:30:03.123456789'", "2024-03-05T09:30:03.123456789Z"),
    ("X.P CHAR(4)", "'pq'", "pq"),
    ("Q VARBINARY", "'xyz'", "xyz"),
];

/// `cluster` has Phoenix's jars.
pub async fn drafts_agree(cluster: &Cluster) {
    let sql = |statement: &str| cluster.call("Sql.run", [statement]);
    let store = Store::open(cluster.zk_uri()).unwrap();
    let infer = async |name| store.table(Layout::raw(name).unwrap()).infer(100).await;
    let rows = async |layout: &Layout| {
        let table = store.table(layout.clone());
        let report = table.check(100).await.unwrap();
        assert!(report.is_ok(), "{report}\n{}", layout.text());
        let page = table.page(&Query::new(), At::First).await.unwrap();
        let line =
            |row: &hbpage::Row| Vec::from_iter(row.values().iter().map(Value::to_string)).join(",");
        Vec::from_iter(page.rows.iter().map(line))
    };

    let list = |part: fn(&(&'static str, &'static str, &'static str)) -> &'static str| {
        Vec::from_iter(COLUMNS.iter().map(part)).join(",")
    };
    sql(&format!(
        "CREATE TABLE S.TYPES ({} CONSTRAINT PK PRIMARY KEY (HOST, YEAR, AGE, CODE, TAKEN DESC, TAIL DESC)) SALT_BUCKETS = 2",
        list(|column| column.0)
    ));
    sql(&format!(
        "UPSERT INTO S.TYPES VALUES ({})",
        list(|column| column.1)
    ));
    let draft = infer("S.TYPES").await.unwrap();
    assert_eq!(
        rows(&draft.layout).await,
        [list(|column| column.2)],
        "{draft}"
    );
    assert_eq!(draft.layout.time_field().unwrap().name(), "TAKEN");

    sql(
        "CREATE TABLE JOBS (ID INTEGER PRIMARY KEY, ST VARCHAR DEFAULT 'new', N INTEGER DEFAULT 5, \
         DUE DATE DEFAULT DATE '2024-03-05') COLUMN_ENCODED_BYTES = 0",
    );
    sql("UPSERT INTO JOBS (ID) VALUES (1)");
    sql("UPSERT INTO JOBS VALUES (2, 'done', 7, TO_DATE('2024-04-01'))");
    sql("UPSERT INTO JOBS VALUES (3, NULL, NULL, NULL)");
    let draft = infer("JOBS").await.unwrap();
    let jobs = [
        "1,new,5,2024-03-05T00:00:00Z",
        "2,done,7,2024-04-01T00:00:00Z",
        "3,,,",
    ];
    assert_eq!(rows(&draft.layout).await, jobs, "{draft}");
    assert_eq!(
        sql("SELECT ID, ST, N FROM JOBS"),
        [&b"1\tnew\t5"[..], b"2\tdone\t7", b"3\t\t"]
    );
    let table = store.table(draft.layout);
    for condition in ["ST = 'new'", "ST != 'new'", "N < 6", "N > 4"] {
        let theirs = sql(&format!("SELECT COUNT(*) FROM JOBS WHERE {condition}"));
        let ours = table.count(&Query::new().filter(condition)).await.unwrap();
        assert_eq!(theirs, [ours.rows.to_string().into_bytes()], "{condition}");
    }
    let sum = table
        .summary(&Query::new(), &SummaryRequest::new().sum("N"))
        .await
        .unwrap();
    assert_eq!(sum.groups[0].get("sum(N)").unwrap().to_string(), "12");

    sql("CREATE TABLE PACKED (ID INTEGER PRIMARY KEY, ST VARCHAR) IMMUTABLE_ROWS = true");
    sql("UPSERT INTO PACKED VALUES (1, 'new')");
    let refusal = infer("PACKED").await.unwrap_err();
    assert!(refusal.message().contains("IMMUTABLE_ROWS"), "{refusal}");
}
