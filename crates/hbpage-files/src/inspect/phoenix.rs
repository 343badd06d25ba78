//! Drafting the layout of a Phoenix table from `SYSTEM.CATALOG`.

use hbpage_engine::StoredTable;
use hbpage_model::raw::StoredRow;
use hbpage_model::{Error, Layout, Result, Row, Value};

use super::sketch::{Guess, KeyGuess, Sketch, Width};
use super::{Draft, cells, decode};

/// What is needed of the catalog. A table has a row there, and so has each of its columns.
const CATALOG: &str = "
    table = 'catalog'
    key = '{path}'
    [fields]
    path       = { type = 'bytes' }
    salt       = { type = 'int', encoding = 'phoenix', width = 4, column = '0:SALT_BUCKETS' }
    storage    = { type = 'int', encoding = 'phoenix', width = 1, column = '0:IMMUTABLE_STORAGE_SCHEME' }
    sql_type   = { type = 'int', encoding = 'phoenix', width = 4, column = '0:DATA_TYPE' }
    size       = { type = 'int', encoding = 'phoenix', width = 4, column = '0:COLUMN_SIZE' }
    scale      = { type = 'int', encoding = 'phoenix', width = 4, column = '0:DECIMAL_DIGITS' }
    position   = { type = 'int', encoding = 'phoenix', width = 4, column = '0:ORDINAL_POSITION' }
    order      = { type = 'int', encoding = 'phoenix', width = 4, column = '0:SORT_ORDER' }
    qualifier  = { type = 'bytes', column = '0:COLUMN_QUALIFIER' }
    expression = { type = 'text', column = '0:COLUMN_DEF' }
";
const DESCENDING: i64 = 1;
/// The storage scheme `SINGLE_CELL_ARRAY_WITH_OFFSETS`.
const PACKED: i64 = 2;

/// One row of the catalog.
struct Entry(Row);

/// A draft of the table that `sample` is from, if Phoenix wrote it and its catalog can be read.
///
/// Fails if the catalog describes a table that no layout can.
pub async fn draft_from_catalog(
    table: &StoredTable,
    sample: &[StoredRow],
) -> Result<Option<Draft>> {
    if !cells::are_phoenix(sample) {
        return Ok(None);
    }
    let name = table.layout.table();
    let rows = hbpage_store::phoenix_catalog(&*table.backend, name).await;
    let entries = Vec::from_iter(
        decode(&Layout::parse(CATALOG)?, &rows)?
            .into_iter()
            .map(Entry),
    );
    let Some((header, columns)) = entries.split_first() else {
        return Ok(None);
    };
    let refuse = |cause: String| {
        Error::request(format!(
            "no layout can describe {name}: {cause}; read it through Phoenix"
        ))
    };
    if header.int("storage") == Some(PACKED) {
        let cause = "Phoenix packs its columns into one cell (IMMUTABLE_ROWS, with the storage scheme SINGLE_CELL_ARRAY_WITH_OFFSETS)";
        return Err(refuse(cause.into()));
    }
    let mut columns = Vec::from_iter(columns.iter().filter(|it| it.int("sql_type").is_some()));
    columns.sort_by_key(|column| column.int("position"));
    let (in_key, in_cells): (Vec<_>, Vec<_>) =
        columns.into_iter().partition(|it| it.path().1.is_empty());

    let salt = header
        .int("salt")
        .filter(|&buckets| buckets > 0)
        .map(|buckets| {
            let attributes =
                format!(r#"hash = "java-bytes", buckets = {buckets}, encoding = "phoenix""#);
            KeyGuess::Field(Guess::new(attributes, Width::Fixed).named("salt"))
        });
    let mut key = Vec::from_iter(salt);
    for (column, nth) in in_key.iter().zip(1..) {
        key.extend(column.key_parts(nth == in_key.len()).map_err(refuse)?);
    }
    let mut sketch = Sketch::new(name, key, in_cells.into_iter().map(Entry::cell).collect());
    let time = sketch
        .fields()
        .find(|it| it.attributes.contains(r#"type = "timestamp""#));
    sketch.time = time.map(|time| time.name.clone());
    sketch.notes = vec![format!(
        "Drafted from what Phoenix's SYSTEM.CATALOG says of {name}."
    )];
    Draft::new(sketch, sample).map(Some)
}

impl Entry {
    fn int(&self, name: &str) -> Option<i64> {
        match self.0.get(name)? {
            Value::Int(int) => Some(int),
            _ => None,
        }
    }

    /// The column's name, and its family unless it is in the key.
    fn path(&self) -> (&[u8], &[u8]) {
        let mut parts = self.0.key().split(|&byte| byte == 0).skip(3);
        (
            parts.next().unwrap_or_default(),
            parts.next().unwrap_or_default(),
        )
    }

    /// `None` for a type that layouts lack. The numbers are JDBC's, and Phoenix's own for unsigned types.
    fn typed(&self) -> Option<Guess> {
        let size = self.int("size").unwrap_or(1);
        let (kind, is_signed, width) = match self.int("sql_type")? {
            12 => ("text", true, None),
            1 => ("text", true, Some(size)),
            -3 => ("bytes", true, None),
            -2 => ("bytes", true, Some(size)),
            3 => ("decimal", true, None),
            16 => ("bool", true, Some(1)),
            code @ (-6 | 11) => ("int", code == -6, Some(1)),
            code @ (5 | 13) => ("int", code == 5, Some(2)),
            code @ (4 | 9) => ("int", code == 4, Some(4)),
            code @ (-5 | 10) => ("int", code == -5, Some(8)),
            code @ (6 | 14) => ("float", code == 6, Some(4)),
            code @ (8 | 15) => ("float", code == 8, Some(8)),
            code @ (91 | 92 | 18 | 19) => ("timestamp", code > 90, Some(8)),
            93 => ("timestamp", true, Some(12)),
            _ => return None,
        };
        let encoding = if is_signed { "phoenix" } else { "java" };
        let mut attributes = format!(r#"type = "{kind}", encoding = "{encoding}""#);
        attributes.extend(width.map(|width| format!(", width = {width}")));
        match (kind, self.int("scale")) {
            ("text", _) if width.is_some() => attributes += r#", pad = { right = " " }"#,
            ("timestamp", _) if !is_signed => attributes += r#", unit = "ms""#,
            ("decimal", Some(scale @ 0..=38)) => attributes += &format!(", scale = {scale}"),
            _ => {}
        }
        let width = if width.is_some() {
            Width::Fixed
        } else {
            Width::Varies
        };
        Some(Guess::new(attributes, width).named(&cells::name(self.path().0)))
    }

    fn guess(&self) -> Guess {
        let mut guess = self.typed().unwrap_or_else(|| {
            let bytes = Guess::new(r#"type = "bytes""#, Width::Varies);
            (bytes.named(&cells::name(self.path().0))).unsure("layouts lack this column's type, such as an array, so it is shown as it is stored.")
        });
        if self.int("order") == Some(DESCENDING) {
            guess.attributes += ", descending = true";
        }
        guess
    }

    /// The column's field, and any separator after it.
    fn key_parts(&self, is_last: bool) -> Result<Vec<KeyGuess>, String> {
        let guess = self.guess();
        let is_bytes = guess.attributes.contains(r#""bytes""#);
        let separator = match (guess.width, self.int("order") == Some(DESCENDING)) {
            (Width::Fixed, _) => None,
            _ if is_bytes && !is_last => {
                return Err(format!(
                    "layouts lack the type of its key's column `{}`",
                    guess.name
                ));
            }
            (_, true) if !is_bytes => Some(0xFF),
            _ => (!is_last).then_some(0),
        };
        let separator = separator.map(|byte| KeyGuess::Literal(vec![byte]));
        Ok([KeyGuess::Field(guess)]
            .into_iter()
            .chain(separator)
            .collect())
    }

    fn cell(&self) -> Guess {
        let ((name, family), mut guess) = (self.path(), self.guess());
        let qualifier = match self.0.get("qualifier") {
            Some(Value::Bytes(encoded)) => encoded,
            _ => name.into(),
        };
        guess.attributes += &format!(", column = {}", cells::quoted((family, &qualifier)));
        let Some(Value::Text(expression)) = self.0.get("expression") else {
            return guess;
        };
        // Where a column has a default, Phoenix stores a null as an empty cell.
        let default = serde_json::Value::from(constant(&expression));
        let attributes = format!(r#"{}, default = {default}, null = [""]"#, guess.attributes);
        let trial = format!(
            "table = 't'\nkey = '{{k}}'\n[fields]\nk.type = 'text'\nv = {{ {attributes} }}"
        );
        match !attributes.contains(r#"type = "bytes""#) && Layout::parse(&trial).is_ok() {
            true => Guess {
                attributes,
                ..guess
            },
            false => guess.unsure(&format!(
                "a missing cell means {}; give its value as `default`.",
                hbpage_model::value::quote(&expression)
            )),
        }
    }
}

/// The value of an SQL expression that is a constant: a number, a boolean, or text in quotes with
/// at most the name of a time's type before it.
fn constant(expression: &str) -> Option<String> {
    let expression = expression.trim();
    let Some((kind, quoted)) = expression.split_once('\'') else {
        return (expression.parse::<f64>().is_ok()
            || expression.to_lowercase().parse::<bool>().is_ok())
        .then(|| expression.to_lowercase());
    };
    let text = quoted.strip_suffix('\'')?;
    let is_plain = !text.replace("''", "").contains(['\'', '\\']);
    let is_known = matches!(kind.trim(), "" | "DATE" | "TIME" | "TIMESTAMP");
    (is_plain && is_known).then(|| text.replace("''", "'"))
}
