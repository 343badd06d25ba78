//! The layout files, against tables that Apache's Java client and Phoenix wrote.

use hbpage::load::{Input, Options};
use hbpage::{At, Kind, Layout, PageRequest, Query, Row, Store, Table, Value};
use hbpage_testbed::{Cluster, phoenix_jars};

const CHECKOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const USERS: usize = 30;
const ROWS_EACH: usize = 12;

/// A row as Java knows it: its key, and its values as text in the layout's order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Record {
    key: Vec<u8>,
    values: Vec<String>,
}

impl From<&Row> for Record {
    fn from(row: &Row) -> Self {
        assert_eq!(row.error(), None);
        Self {
            key: row.key().into(),
            values: row.values().iter().map(Value::to_string).collect(),
        }
    }
}

fn layout_file(name: &str) -> Layout {
    Layout::load(format!("{CHECKOUT}/layouts/{name}.toml")).unwrap()
}

fn open(layout: &Layout, java: &hbpage_testbed::Table) -> Table {
    let store = Store::open(Cluster::shared().zk_uri()).unwrap();
    store.table(layout.with_table(java.name()).unwrap())
}

fn shown(layout: &Layout) -> Vec<&str> {
    layout
        .fields()
        .iter()
        .filter(|field| field.is_shown())
        .map(|field| field.name())
        .collect()
}

async fn walk(table: &Table, query: &Query, size: usize) -> Vec<Row> {
    let (mut rows, mut at) = (Vec::new(), Some(At::First));
    while let Some(here) = at {
        let page = table
            .page(query, PageRequest::new(here).size(size))
            .await
            .unwrap();
        at = page.next.map(At::Cursor);
        rows.extend(page.rows);
    }
    rows
}

async fn records(table: &Table, query: &Query, size: usize) -> Vec<Record> {
    walk(table, query, size)
        .await
        .iter()
        .map(Record::from)
        .collect()
}

async fn load(table: &Table, records: &[Record]) -> hbpage::Result<()> {
    let quote = |value: &String| match value.contains([',', '"', ' ']) {
        true => format!("\"{}\"", value.replace('"', "\"\"")),
        false => value.clone(),
    };
    let line = |record: &Record| Vec::from_iter(record.values.iter().map(quote)).join(",") + "\n";
    let lines = records.iter().map(line);
    let csv = shown(table.layout()).join(",") + "\n" + &lines.collect::<String>();
    let input = Input::reader("records.csv", std::io::Cursor::new(csv));
    table.load(input, &Options::new()).await.map(drop)
}

/// All but timestamps and Phoenix's markers.
fn contents(table: &hbpage_testbed::Table) -> Vec<[Vec<u8>; 3]> {
    let cells = table
        .scan()
        .into_iter()
        .filter(|cell| !matches!(&cell.column[..], b"0:_0" | b"0:\0\0\0\0"));
    cells
        .map(|cell| [cell.row, cell.column, cell.value])
        .collect()
}

/// Runs SQL through Phoenix's encoder, and gives the key of each UPSERT.
fn phoenix(table: &hbpage_testbed::Table, create: &str, upserts: &[String]) -> Vec<Vec<u8>> {
    let jars = phoenix_jars().trim_end_matches('*');
    let arguments = [table.name(), jars, create]
        .into_iter()
        .chain(upserts.iter().map(String::as_str));
    Cluster::shared().call("Phoenix.write", arguments)
}

fn write_metrics(table: &hbpage_testbed::Table) -> Vec<Record> {
    let name = format!("\"{}\"", table.name());
    let create = format!(
        "CREATE TABLE {name} (HOST VARCHAR NOT NULL, TAKEN DATE NOT NULL, SEQ INTEGER NOT NULL, \
        PRICE DECIMAL, RATIO DOUBLE, HEALTHY BOOLEAN, NOTE VARCHAR \
        CONSTRAINT PK PRIMARY KEY (HOST, TAKEN DESC, SEQ)) SALT_BUCKETS = 4"
    );
    let mut rng = fastrand::Rng::with_seed(1);
    let row = |nth: usize| {
        let day = format!("2024-03-{:02}", 1 + 2 * (nth % ROWS_EACH));
        let clock = format!("09:{:02}:07.{:03}", rng.u8(..60), rng.u16(1..1000));
        let (host, seq) = (format!("web{}", nth / ROWS_EACH), rng.i16(..));
        let (price, ratio) = (
            format!("{}.{}", rng.i16(..), rng.u8(1..10)),
            f64::from(rng.i16(..)) / 8.0,
        );
        let (healthy, note) = (rng.bool(), ["", "ok", "慢"][nth % 3]);
        let upsert = format!(
            "UPSERT INTO {name} VALUES ('{host}', TO_DATE('{day} {clock}'), {seq}, {price}, {ratio:?}, {healthy}, '{note}')"
        );
        (
            upsert,
            format!("{host},{day}T{clock}Z,{seq},{price},{ratio:?},{healthy},{note}"),
        )
    };
    let (upserts, lines): (Vec<_>, Vec<_>) = (0..USERS * ROWS_EACH).map(row).unzip();
    let record = |(key, line): (_, String)| Record {
        key,
        values: line.split(',').map(String::from).collect(),
    };
    phoenix(table, &create, &upserts)
        .into_iter()
        .zip(lines)
        .map(record)
        .collect()
}

fn write_with_java(file: &str, layout: &Layout, table: &hbpage_testbed::Table) -> Vec<Record> {
    let (users, rows) = (USERS.to_string(), ROWS_EACH.to_string());
    let replies = match file.trim_start_matches("recipes/") {
        "phoenix" => return write_metrics(table),
        name @ ("events" | "orders") => {
            Cluster::shared().call(&format!("Histories.{name}"), [table.name(), &users, &rows])
        }
        name => {
            let schema = include_str!("../../../../layouts/recipes/order.avsc");
            Cluster::shared().call("Recipes.write", [table.name(), name, &users, &rows, schema])
        }
    };
    let record = |reply: &[Vec<u8>]| {
        let mut values: Vec<_> = reply[1..]
            .iter()
            .map(|value| String::from_utf8(value.clone()).unwrap())
            .collect();
        if file == "events" {
            values[1] = Value::Timestamp(
                jiff::Timestamp::from_millisecond(values[1].parse().unwrap()).unwrap(),
            )
            .to_string();
        }
        Record {
            key: reply[0].clone(),
            values,
        }
    };
    replies
        .chunks(1 + shown(layout).len())
        .map(record)
        .collect()
}

/// Every layout here shows an id and then the time. `bucket` is the length of its bucket prefix.
async fn verify(file: &str, bucket: usize) {
    let layout = layout_file(file);
    let columns: Vec<_> = layout
        .fields()
        .iter()
        .filter_map(|field| field.column())
        .collect();
    let mut families: Vec<_> = columns.iter().map(|column| &column[..1]).collect();
    families.dedup();
    let java = Cluster::shared().table("recipe");
    java.create_split(
        &families,
        layout.split_keys(2).unwrap_or(vec![b"user2".into()]),
    );
    let mut written = write_with_java(file, &layout, &java);
    written
        .sort_by_key(|record| [&record.key[bucket..], &record.key[..bucket]].map(<[u8]>::to_vec));
    assert_eq!(written.len(), USERS * ROWS_EACH);

    let table = open(&layout, &java);
    assert_eq!(records(&table, &Query::new(), 100).await, written);
    let report = table.check(2000).await.unwrap();
    assert!(report.is_ok() && report.warnings.is_empty(), "{report}");

    let (id, someone) = (shown(&layout)[0], &written[100].values[0]);
    let own: Vec<_> = written
        .iter()
        .filter(|record| record.values[0] == *someone)
        .collect();
    let instant = |record: &Record| match &record.values[1] {
        day if day.len() == 10 => format!("{day}T00:00Z").parse().unwrap(),
        time => time.parse::<jiff::Timestamp>().unwrap(),
    };
    let mut by_time = own.clone();
    by_time.sort_by_key(|record| instant(record));
    let (from, to) = (by_time[4], by_time[8]);
    let window = instant(from)..=instant(to);
    let mut wanted: Vec<_> = own
        .into_iter()
        .filter(|record| window.contains(&instant(record)))
        .cloned()
        .collect();
    let query = Query::new()
        .eq(id, someone)
        .from(&from.values[1])
        .to(&to.values[1]);
    assert_eq!(records(&table, &query, 2).await, wanted);
    let count = table.count(&query).await.unwrap();
    assert_eq!(count.rows, wanted.len() as u64);
    assert!(
        count.stats.rows_scanned <= 2 * ROWS_EACH as u64,
        "{}",
        table.explain(&query).unwrap()
    );
    wanted.reverse();
    assert_eq!(records(&table, &query.reverse(true), 2).await, wanted);

    let copy = Cluster::shared().table("recipe_copy");
    match load(&open(&layout, &copy), &written).await {
        Err(error) if file.ends_with("random-prefix") => {
            assert!(error.message().contains("can only be read"))
        }
        loaded => {
            loaded.unwrap();
            assert_eq!(contents(&copy), contents(&java));
        }
    }
    match layout
        .fields()
        .iter()
        .any(|field| field.pointer().is_some())
    {
        true => {
            let draft = table.infer(2000).await.unwrap();
            assert_eq!(
                draft.layout.field("order").unwrap().kind(),
                Kind::Bytes,
                "{draft}"
            );
        }
        false => verify_draft(&table, &java).await,
    }
}

/// The draft shows the same rows in the same order, with the same values and the same time.
async fn verify_draft(table: &Table, java: &hbpage_testbed::Table) {
    let draft = table.infer(2000).await.unwrap();
    let summary = |row: &Row| {
        let layout = row.columns().layout();
        // The key does not say its zone, so compare the clock on the wall.
        let text = |value: &Value<'_>| match value {
            Value::Timestamp(at) => layout.timezone().to_datetime(*at).to_string(),
            _ => value.to_string(),
        };
        let mut values: Vec<_> = row.values().iter().map(text).collect();
        values.sort();
        let time = layout.time_field().and_then(|time| row.get(time.name()));
        (
            row.key().to_vec(),
            row.error(),
            time.as_ref().map(text),
            values,
        )
    };
    let drafted = walk(&open(&draft.layout, java), &Query::new(), 1000).await;
    let original = walk(table, &Query::new(), 1000).await;
    assert_eq!(drafted.len(), original.len(), "\n{draft}");
    for (drafted, original) in drafted.iter().zip(&original) {
        assert_eq!(summary(drafted), summary(original), "\n{draft}");
    }
    let report = open(&draft.layout, java).check(2000).await.unwrap();
    assert!(
        report.is_ok() && report.warnings.is_empty(),
        "{report}\n{draft}"
    );
    let is_computed = |layout: &Layout| {
        layout.key_template().contains("{salt}") || layout.key_template().contains("{digest}")
    };
    assert!(
        !is_computed(table.layout()) || draft.to_string().contains("hash = "),
        "\n{draft}"
    );
}

macro_rules! layouts {
    ($($(#[$only:meta])? $test:ident: $file:literal, $bucket:literal;)*) => {$(
        $(#[$only])?
        #[tokio::test]
        #[ignore = "needs HBase"]
        async fn $test() {
            verify($file, $bucket).await;
        }
    )*};
}

layouts! {
    events: "events", 0;
    orders: "orders", 0;
    calls: "calls", 0;
    salted: "salted", 1;
    delimited: "recipes/delimited", 0;
    zero_padded: "recipes/zero-padded", 0;
    newest_first_text: "recipes/newest-first-text", 0;
    newest_first_binary: "recipes/newest-first-binary", 0;
    bucket_number: "recipes/bucket-number", 2;
    md5_prefix: "recipes/md5-prefix", 0;
    reversed_id: "recipes/reversed-id", 0;
    fixed_binary: "recipes/fixed-binary", 0;
    salt_byte: "recipes/salt-byte", 1;
    phoenix_table: "recipes/phoenix", 1;
    random_prefix: "recipes/random-prefix", 1;
    digest_stretch: "recipes/digest-stretch", 0;
    digest_bucket: "recipes/digest-bucket", 2;
    murmur_byte: "recipes/murmur-byte", 1;
    crc32_prefix: "recipes/crc32-prefix", 0;
    snowflake: "recipes/snowflake", 0;
    periods: "recipes/periods", 4;
    ordered_bytes: "recipes/ordered-bytes", 0;
    #[cfg(feature = "protobuf")] protobuf: "recipes/protobuf", 0;
    #[cfg(feature = "avro")] avro: "recipes/avro", 0;
}

/// Each SQL type, its attributes, an SQL expression for a value `?`, and values in rising order.
#[rustfmt::skip]
const PHOENIX_TYPES: &[(&str, &str, &str, &[&str])] = &[
    ("VARCHAR", "type='text'", "'?'", &["a", "a b", "ab", "用户"]),
    ("CHAR(3)", "type='text', width=3, pad={right=' '}", "'?'", &["a", "ab", "abc", "b"]),
    ("TINYINT", "type='int', width=1", "?", &["-128", "-1", "0", "127"]),
    ("SMALLINT", "type='int', width=2", "?", &["-32768", "-1", "0", "32767"]),
    ("INTEGER", "type='int', width=4", "?", &["-2147483648", "-1", "0", "2147483647"]),
    ("BIGINT", "type='int'", "?", &["-9223372036854775807", "-1", "0", "9223372036854775807"]),
    ("UNSIGNED_INT", "type='int', width=4", "?", &["0", "1", "2147483647"]),
    ("FLOAT", "type='float', width=4", "?", &["-1.5", "0.0", "0.1", "3000.25"]),
    ("DOUBLE", "type='float'", "?", &["-1.5", "-0.1", "0.0", "1.5"]),
    ("BOOLEAN", "type='bool'", "?", &["false", "true"]),
    ("DECIMAL", "type='decimal'", "?", &[
        "-1234567890123456789012345678901234567.8", "-100", "-1.01", "-1", "-0.005", "0", "0.0001", "0.5",
        "1", "1.5", "99.99", "1000000", "12345678901234567890123456789012345678",
    ]),
    ("DATE", "type='timestamp'", "TO_DATE('?')", &["1969-12-31T23:59:59.999Z", "2023-11-14T22:13:20Z"]),
    ("TIMESTAMP", "type='timestamp', width=12", "TIMESTAMP '?'", &[
        "1970-01-01T00:00:00Z", "2023-11-14T22:13:20.123Z", "2023-11-14T22:13:20.123456789Z",
    ]),
];

#[tokio::test]
#[ignore = "needs HBase"]
async fn phoenix_types_in_keys_and_cells() {
    let (java, copy) = (
        Cluster::shared().table("phoenix"),
        Cluster::shared().table("phoenix_copy"),
    );
    java.create(&["0"]);
    let cases = PHOENIX_TYPES
        .iter()
        .flat_map(|case| [(case, false), (case, true)]);
    for (tag, (&(sql, attributes, expression, values), descending)) in (10..).zip(cases) {
        let (name, order) = (
            format!("\"{}_{tag}\"", java.name()),
            if descending { "DESC" } else { "ASC" },
        );
        let create = format!(
            "CREATE TABLE {name} (TAG CHAR(2) NOT NULL, K {sql} NOT NULL, N TINYINT NOT NULL, V {sql} \
            CONSTRAINT PK PRIMARY KEY (TAG, K {order}, N)) COLUMN_ENCODED_BYTES = 0"
        );
        let upsert = |value| {
            format!(
                "UPSERT INTO {name} VALUES ('{tag}', {0}, 7, {0})",
                expression.replace('?', str::trim_end_matches(value, 'Z'))
            )
        };
        let keys = phoenix(
            &java,
            &create,
            &values.iter().copied().map(upsert).collect::<Vec<_>>(),
        );
        let record = |(key, &value): (_, &&str)| Record {
            key,
            values: [&tag.to_string(), value, "7", value]
                .map(String::from)
                .into(),
        };
        let rising: Vec<_> = keys.into_iter().zip(values).map(record).collect();

        let separator = match (sql, descending) {
            ("VARCHAR" | "DECIMAL", false) => r"\x00",
            ("VARCHAR" | "DECIMAL", true) => r"\xFF",
            _ => "",
        };
        let encoding = if sql.starts_with("UNSIGNED") {
            "java"
        } else {
            "phoenix"
        };
        let layout = Layout::parse(&format!(
            "table = 't'\nkey = '{{tag}}{{k}}{separator}{{n}}'\n[fields]\ntag = {{ type = 'text', width = 2 }}\n\
            k = {{ {attributes}, encoding = '{encoding}', descending = {descending} }}\n\
            n = {{ type = 'int', encoding = 'phoenix', width = 1 }}\n\
            v = {{ {attributes}, encoding = '{encoding}', column = '0:V' }}"
        ))
        .unwrap();
        let (table, tagged) = (
            open(&layout, &java),
            Query::new().eq("tag", tag.to_string()).reverse(descending),
        );
        assert_eq!(records(&table, &tagged, 100).await, rising, "{sql} {order}");
        assert_compares(&table, &tagged, &rising).await;
        load(&open(&layout, &copy), &rising).await.unwrap();
    }
    assert_eq!(contents(&copy), contents(&java));
}

/// Each record has its value in `k` and in `v`.
async fn assert_compares(table: &Table, query: &Query, rising: &[Record]) {
    for (nth, record) in rising.iter().enumerate() {
        let value = &record.values[1];
        for (operator, wanted) in [
            ("<", &rising[..nth]),
            ("=", &rising[nth..=nth]),
            (">", &rising[nth + 1..]),
        ] {
            let condition = format!("k {operator} '{value}' and v {operator} '{value}'");
            let mut found = records(table, &query.clone().filter(&condition), 100).await;
            found.sort_by_key(|it| rising.iter().position(|other| other == it));
            assert_eq!(found, wanted, "{condition}\n{}", table.layout().text());
        }
    }
}

/// Each type of `OrderedBytes`, its attributes, and values in rising order.
#[rustfmt::skip]
const ORDERED_TYPES: &[(&str, &str, &[&str])] = &[
    ("string", "type='text'", &["a", "a b", "ab", "用户"]),
    ("int8", "type='int', width=1", &["-128", "0", "127"]),
    ("int16", "type='int', width=2", &["-32768", "-1", "32767"]),
    ("int32", "type='int', width=4", &["-2147483648", "1", "2147483647"]),
    ("int64", "type='int'", &["-9223372036854775808", "0", "9223372036854775807"]),
    ("float32", "type='float', width=4", &["-1.5", "0.0", "0.1"]),
    ("float64", "type='float'", &["-1.5", "-0.1", "0.0", "1.5"]),
    ("numeric", "type='decimal'", &[
        "-1234567890123456789012345.6", "-100", "-1.01", "-0.005", "0", "0.00001", "0.5", "1", "99.99",
        "1000000", "12345678901234567890123456",
    ]),
    ("blob", "type='bytes'", &[r"\x00", r"\x00\xFF", "abcdefg", "abcdefgh", r"\xFF"]),
    ("copy", "type='bytes'", &[r"\x01", "a", "ab", r"\xFE"]),
];

#[tokio::test]
#[ignore = "needs HBase"]
async fn ordered_bytes_in_keys_and_cells() {
    let [java, copy] = ["ordered", "ordered_copy"].map(|name| Cluster::shared().table(name));
    java.create(&["d"]);
    let cases = ORDERED_TYPES
        .iter()
        .flat_map(|case| [(case, false), (case, true)]);
    for (tag, (&(kind, attributes, values), descending)) in (10..).zip(cases) {
        let (tag, descends) = (tag.to_string(), descending.to_string());
        let arguments = [&[java.name(), &tag, kind, &descends], values].concat();
        let keys = Cluster::shared().call("Ordered.write", arguments);
        let record = |(key, &value): (_, &&str)| Record {
            key,
            values: [&tag, value, "7", value].map(String::from).into(),
        };
        let rising = Vec::from_iter(keys.into_iter().zip(values).map(record));

        let encoding = if kind == "copy" {
            "ordered-copy"
        } else {
            "ordered"
        };
        let attributes =
            format!("{attributes}, encoding = '{encoding}', descending = {descending}");
        let layout = Layout::parse(&format!(
            "table = 't'\nkey = '{{tag}}{{k}}{{n}}'\n[fields]\ntag = {{ type = 'text', width = 2 }}\n\
            k = {{ {attributes} }}\nn = {{ type = 'int', encoding = 'ordered', width = 1 }}\n\
            v = {{ {attributes}, column = 'd:v' }}"
        ))
        .unwrap();
        assert_compares(
            &open(&layout, &java),
            &Query::new().eq("tag", &tag),
            &rising,
        )
        .await;
        load(&open(&layout, &copy), &rising).await.unwrap();
    }
    assert_eq!(contents(&copy), contents(&java));
}
