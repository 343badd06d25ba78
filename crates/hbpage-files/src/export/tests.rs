//! The encoders, fed rows that no store is needed for.

use std::io::{self, Read, Write};

use hbpage_engine::page::Page;
use hbpage_model::raw::Cell;
use hbpage_model::{Columns, Layout, Row};

use super::encoder::Output;
use super::{FileEncoder, Format, Options, encoder, write_rows};

const LAYOUT: &str = r#"
table = "t"
key = "{id}"
timezone = "Asia/Shanghai"
[fields]
id = { type = "text" }
note = { type = "text", column = "d:note" }
count = { type = "int", column = "d:count" }
uid = { type = "int", column = "d:uid", json = "string" }
ratio = { type = "float", column = "d:ratio" }
amount = { type = "decimal", column = "d:amount" }
paid = { type = "bool", column = "d:paid" }
at = { type = "timestamp", unit = "ms", column = "d:at" }
blob = { type = "bytes", column = "d:blob" }
"#;

pub(super) fn columns(select: &[&str]) -> Columns {
    let select: Vec<_> = select.iter().map(|name| name.to_string()).collect();
    Columns::new(&Layout::parse(LAYOUT).unwrap(), &select).unwrap()
}

pub(super) fn row(columns: &Columns, key: &str, cells: &[(&str, &str)]) -> Row {
    let cells = [("", "")]
        .iter()
        .chain(cells)
        .map(|(qualifier, value)| Cell {
            family: b"d",
            qualifier: qualifier.as_bytes(),
            timestamp: 0,
            value: value.as_bytes(),
        });
    let stored = hbpage_model::raw::StoredRow::from_cells(key.as_bytes(), cells).unwrap();
    Row::new(stored, columns.clone())
}

fn text(format: Format, columns: &Columns, rows: &[Row]) -> String {
    let mut out = Vec::new();
    write_rows(&mut out, format, columns, rows).unwrap();
    String::from_utf8(out).unwrap()
}

fn every_kind(columns: &Columns) -> [Row; 3] {
    let full = [
        ("note", "a,\"b\"\n"),
        ("count", "-7"),
        ("uid", "9007199254740993"),
        ("ratio", "0.5"),
        ("amount", "12.50"),
        ("paid", "true"),
        ("at", "1552521600123"),
        ("blob", "\0,\""),
    ];
    let odd = [("note", ""), ("ratio", "NaN"), ("blob", "")];
    [
        row(columns, "a", &full),
        row(columns, "b", &odd),
        row(columns, "c", &[]),
    ]
}

#[test]
fn csv_spells_every_kind_and_tells_null_from_empty() {
    let columns = columns(&[]);
    assert_eq!(
        text(Format::Csv, &columns, &every_kind(&columns)),
        "id,note,count,uid,ratio,amount,paid,at,blob\n\
         a,\"a,\"\"b\"\"\n\",-7,9007199254740993,0.5,12.50,true,2019-03-14T08:00:00.123+08:00,\"\\x00,\"\"\"\n\
         b,\"\",,,NaN,,,,\"\"\n\
         c,,,,,,,,\n"
    );
}

#[test]
fn json_lines_are_the_rows_of_a_page() {
    let columns = columns(&[]);
    let mut rows = every_kind(&columns).to_vec();
    rows.push(row(&columns, "misfit", &[("count", "seven")]));
    let serialized = rows
        .iter()
        .map(|row| serde_json::to_string(row).unwrap() + "\n");
    assert_eq!(
        text(Format::JsonLines, &columns, &rows),
        serialized.collect::<String>()
    );
    let mut page = Page::default();
    (page.rows, page.next, page.offset) = (rows, Some("a\"b".into()), Some(3));
    page.as_of = Some(jiff::Timestamp::UNIX_EPOCH);
    for page in [page, Page::default()] {
        assert_eq!(page.to_json(), serde_json::to_vec(&page).unwrap());
    }
}

#[test]
fn a_column_that_differs_in_one_byte_is_another_column() {
    for name in (1..=20).map(|length| "q".repeat(length)) {
        let field = format!("v = {{ type = 'text', column = 'd:{name}' }}");
        let layout =
            format!("table = 't'\nkey = '{{k}}'\n[fields]\nk = {{ type = 'text' }}\n{field}");
        let columns = Columns::new(&layout.parse().unwrap(), &[]).unwrap();
        for place in 0..name.len() {
            let mut other = name.clone();
            other.replace_range(place..=place, "a");
            let rows = [row(&columns, "a", &[(&other, "no"), (&name, "yes")])];
            assert_eq!(text(Format::Csv, &columns, &rows), "k,v\na,yes\n");
        }
    }
}

#[test]
fn no_rows_leave_a_header_and_a_lone_null_leaves_no_blank_line() {
    let (two, one) = (columns(&["id", "note"]), columns(&["note"]));
    assert_eq!(text(Format::Tsv, &two, &[]), "id\tnote\n");
    assert_eq!(
        text(Format::Csv, &one, &[row(&one, "a", &[])]),
        "note\n\"\"\n"
    );
}

#[test]
fn a_misfit_adds_its_columns_to_every_line() {
    for (select, header, sound, misfit) in [
        (["id", "count"], "id,count,_key,_error", "a,1,,", "b,,b,"),
        (["_key", "count"], "_key,count,_error", "a,1,", "b,,"),
    ] {
        let columns = columns(&select);
        let rows = [("a", "1"), ("b", "x"), ("a", "1")];
        let rows = rows.map(|(key, count)| row(&columns, key, &[("count", count)]));
        let csv = text(Format::Csv, &columns, &rows);
        let lines: Vec<_> = csv.lines().collect();
        assert_eq!([lines[0], lines[1], lines[3]], [header, sound, sound]);
        let error = lines[2].strip_prefix(misfit).unwrap();
        assert!(error.contains("field `count`"), "{csv}");
    }
}

/// An output that can be taken back, as a file can.
#[derive(Default)]
struct Rewindable(Vec<u8>);

impl Write for Rewindable {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Output for Rewindable {
    fn take_back(&mut self) -> io::Result<Option<Box<dyn Read>>> {
        Ok(Some(Box::new(io::Cursor::new(std::mem::take(&mut self.0)))))
    }
}

/// Writes `rows` in batches of `size`, and returns after how many batches the first bytes came.
fn encode(
    name: &str,
    options: Options,
    (rows, size): (&[Row], usize),
    out: &mut Rewindable,
) -> Option<usize> {
    let encoding = options.encoding(Some(name.as_ref())).unwrap();
    let mut file = FileEncoder::new(encoder(encoding, rows[0].columns()).unwrap());
    let mut first_cut = None;
    for (index, batch) in rows.chunks(size).enumerate() {
        let batch = batch.iter().map(|row| row.stored().clone());
        file.push(batch.collect(), out).unwrap();
        if !out.0.is_empty() {
            first_cut.get_or_insert(index + 1);
        }
    }
    file.finish(out).unwrap();
    first_cut
}

fn rows_with_a_late_misfit() -> Vec<Row> {
    let (columns, note) = (
        columns(&["id", "note", "count"]),
        "say \"so\\\n".repeat(5001),
    );
    let cells = |number| {
        [
            ("note", &*note),
            ("count", if number == 25 { "x" } else { "1" }),
        ]
    };
    (0..30)
        .map(|number| row(&columns, &format!("k{number}"), &cells(number)))
        .collect()
}

#[test]
fn a_late_misfit_gives_the_file_that_had_the_columns_from_the_start() {
    let rows = rows_with_a_late_misfit();
    let compressed = ["a.csv.gz", "a.tsv.zst"].into_iter();
    for (name, options) in compressed
        .filter(|_| cfg!(feature = "compression"))
        .chain(["a.csv"])
        .map(|name| (name, Options::new()))
        .chain([("b.csv", Options::new().escape('\\'))])
    {
        let (mut rewritten, mut wide) = (Rewindable::default(), Rewindable::default());
        assert!(encode(name, options.clone(), (&rows, 1), &mut rewritten).unwrap() < 25);
        encode(name, options.misfit_columns(true), (&rows, 7), &mut wide);
        assert!(rewritten.0 == wide.0, "{name}");
    }
}

#[cfg(all(feature = "parquet", feature = "compression"))]
#[test]
fn a_file_does_not_depend_on_how_its_rows_arrive() {
    let columns = columns(&["id", "note", "count"]);
    let rows = Vec::from_iter((0..25_000).map(|number| {
        let count = if number % 9000 == 8999 { "x" } else { "1" };
        let cells = [("note", &*format!("{number:060}")), ("count", count)];
        row(&columns, &format!("k{number}"), &cells)
    }));
    for name in ["a.parquet", "a.csv.zst"] {
        let [whole, ragged] = [rows.len(), 777].map(|size| {
            let mut out = Rewindable::default();
            encode(name, Options::new(), (&rows, size), &mut out);
            out.0
        });
        assert!(whole == ragged, "{name}");
    }
}

#[cfg(feature = "parquet")]
#[test]
fn a_row_group_is_measured_with_its_nulls() {
    let fields = (0..200).map(|n| format!("\nv{n} = {{ type = 'decimal', column = 'd:{n}' }}"));
    let layout = "table = 't'\nkey = '{k}'\n[fields]\nk.type = 'text'".to_owned();
    let layout = (layout + &String::from_iter(fields)).parse().unwrap();
    let rows = vec![row(&Columns::new(&layout, &[]).unwrap(), "k", &[]); 6000];
    let out = &mut Rewindable::default();
    let first_cut = encode("a.parquet", Options::new(), (&rows, 1000), out);
    assert_eq!(first_cut, Some(6));
}

#[cfg(all(feature = "parquet", feature = "xlsx"))]
#[test]
fn a_value_that_the_format_cannot_hold_is_refused_by_name() {
    let (columns, long) = (columns(&[]), "9".repeat(32_768));
    let refusal = |format, cells: &[(&str, &str)]| {
        let rows: Vec<_> = cells
            .iter()
            .map(|cell| row(&columns, "k", &[*cell]))
            .collect();
        let error = write_rows(&mut Vec::new(), format, &columns, &rows).err()?;
        assert!(error.kind().is_wrong_request());
        Some(error.message().to_owned())
    };
    assert_eq!(refusal(Format::Xlsx, &[("note", &long[1..])]), None);
    let message = refusal(Format::Xlsx, &[("note", &long)]).unwrap();
    assert!(message.contains("`note` of row k") && message.contains("32,767"));
    assert_eq!(refusal(Format::Parquet, &[("amount", &long[..20])]), None);
    for amount in [&long[..21], &long[..39], "0.0000000000000000001"] {
        let message = refusal(Format::Parquet, &[("amount", amount)]).unwrap();
        assert!(message.contains("field `amount`") && message.contains("`scale`"));
    }
}
