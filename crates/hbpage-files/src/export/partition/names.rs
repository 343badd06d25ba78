//! Which directory a row belongs in, spelled as Hive spells it.

use std::fmt::Write;
use std::path::PathBuf;

use hbpage_engine::aggregate::TimeStep;
use hbpage_model::raw::StoredRow;
use hbpage_model::value::{quote, quote_bytes};
use hbpage_model::{Columns, Error, Result, Row, Value};

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
/// What Hive escapes, besides control characters.
const ESCAPED: &str = "\"#%'*/:=?\\[]^{";
/// The longest name that the usual file systems allow, in bytes.
const LONGEST_NAME: usize = 255;

pub(super) struct Names {
    levels: Vec<Level>,
    columns: Columns,
    /// A field that names a directory is left out of the files, as readers expect.
    pub in_files: Columns,
}

/// One level of directories.
struct Level {
    name: String,
    /// Of its field among the columns.
    position: usize,
    step: Option<TimeStep>,
}

impl Names {
    /// Each of `by` is a list such as `at:day,status`.
    pub fn new(by: &[String], columns: &Columns) -> Result<Self> {
        let terms = by.iter().flat_map(|list| list.split(','));
        let levels = (terms.map(|term| Level::new(term, columns))).collect::<Result<Vec<_>>>()?;
        let plain = levels.iter().filter(|level| level.step.is_none());
        let in_files = columns.without(&Vec::from_iter(plain.map(|level| level.position)));
        if in_files.is_empty() {
            return Err(Error::request(
                "<option:partition_by> would leave the files with no column: select one more",
            ));
        }
        for (index, Level { name, .. }) in levels.iter().enumerate() {
            let mut others = (levels[..index].iter().map(|it| &*it.name)).chain(in_files.names());
            if others.any(|other| other.eq_ignore_ascii_case(name)) {
                return Err(Error::request(format!(
                    "<option:partition_by> would give readers two columns named `{name}`: leave one out"
                )));
            }
        }
        let columns = columns.clone();
        Ok(Self {
            levels,
            columns,
            in_files,
        })
    }

    /// Gives each row its escaped values, with `/` between them, and tells whether any is a misfit.
    pub fn of_rows(
        &self,
        rows: Vec<StoredRow>,
        refuses_misfits: bool,
    ) -> Result<(Vec<(String, StoredRow)>, bool)> {
        let (mut named, mut has_misfit) = (Vec::with_capacity(rows.len()), false);
        let mut columns = self.columns.clone();
        for stored in rows {
            let row = Row::new(stored.clone(), columns);
            let mut values = vec![Value::Null; self.levels.len()];
            let error = row.decode(|position, value| {
                let levels = self.levels.iter().zip(&mut values);
                for (_, slot) in levels.filter(|(level, _)| level.position == position) {
                    *slot = value.clone();
                }
            });
            if let Some(error) = error.as_ref().filter(|_| refuses_misfits) {
                return Err(row.refuse_as_misfit(error));
            }
            has_misfit |= error.is_some();
            let mut key = String::new();
            for (level, value) in self.levels.iter().zip(values) {
                level.write(value, &row, &mut key)?;
                key.push('/');
            }
            key.pop();
            named.push((key, stored));
            columns = row.into_columns();
        }
        Ok((named, has_misfit))
    }

    /// The directory of the rows that have these values.
    pub fn directory(&self, values: &str) -> PathBuf {
        let levels = self.levels.iter().zip(values.split('/'));
        PathBuf::from_iter(levels.map(|(level, value)| format!("{}={value}", level.name)))
    }
}

impl Level {
    fn new(term: &str, columns: &Columns) -> Result<Self> {
        let (field, step) = match term.split_once(':') {
            Some((field, step)) => (field.trim(), Some(step.trim())),
            None => (term.trim(), None),
        };
        let Some((position, found)) =
            (columns.iter().enumerate()).find(|(_, it)| it.name() == field)
        else {
            return Err(Error::request(format!(
                "<option:partition_by> takes fields that are exported, and {} is not one: use {}",
                quote(field),
                Vec::from_iter(columns.names()).join(", ")
            )));
        };
        // Readers pass over a directory that starts with `_`.
        let name = field.trim_start_matches('_');
        Ok(Self {
            name: step.map_or(name.into(), |step| {
                format!("{name}_{}", step.to_ascii_lowercase())
            }),
            position,
            step: step
                .map(|step| TimeStep::of(step, field, found.kind()))
                .transpose()?,
        })
    }

    fn write(&self, value: Value<'_>, row: &Row, out: &mut String) -> Result<()> {
        let refuse = |fault: &str| {
            let (name, key) = (&self.name, quote_bytes(row.key()));
            Error::request(format!(
                "the directory `{name}=` of the row {key} {fault}: partition by something else"
            ))
        };
        let value = match self.step {
            None => value,
            Some(step) => (step.start(&value, row.columns().layout().timezone()))
                .ok_or_else(|| refuse("would begin before the calendar does"))?,
        };
        let start = out.len();
        match value {
            Value::Null => *out += NULL,
            value => escape(&row.columns().text(&value), out),
        }
        if self.name.len() + 1 + out.len() - start > LONGEST_NAME {
            return Err(refuse("would have a name of over 255 bytes"));
        }
        Ok(())
    }
}

fn escape(text: &str, out: &mut String) {
    // Readers take these for null, unless a letter is escaped.
    let looks_null = text == NULL || text.eq_ignore_ascii_case("null");
    for (index, c) in text.char_indices() {
        if c.is_ascii_control() || ESCAPED.contains(c) || index == 0 && looks_null {
            let _ = write!(out, "%{:02X}", c as u32);
        } else {
            out.push(c);
        }
    }
}
