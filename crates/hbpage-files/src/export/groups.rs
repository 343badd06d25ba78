//! A summary's groups as lines of text.

use std::io::Write;

use hbpage_engine::aggregate::Summary;
use hbpage_model::row::write_json;
use hbpage_model::{Error, Result, Value};

use super::delimited::Cells;
use super::{Format, explain};

/// Writes a summary's groups as CSV, TSV or JSON Lines, spelled as an export spells rows.
pub fn write_groups(out: &mut impl Write, format: Format, summary: &Summary) -> Result<()> {
    let mut text = Vec::new();
    match format {
        Format::JsonLines => {
            for group in &summary.groups {
                write_json(group, &mut text);
                text.push(b'\n');
            }
        }
        Format::Csv | Format::Tsv => {
            let cells = Cells::new(format);
            let names = summary
                .columns()
                .iter()
                .map(|column| Value::Text(column.name.as_str().into()));
            let header = Vec::from_iter(names);
            for line in [&header[..]]
                .into_iter()
                .chain(summary.groups.iter().map(|group| group.values()))
            {
                line.iter()
                    .for_each(|value| cells.value(value, summary.zone(), &mut text));
                text.pop();
                text.push(b'\n');
            }
        }
        _ => {
            return Err(Error::request(format!(
                "a summary cannot be written as {}; use csv, tsv or jsonl",
                format.extension()
            )));
        }
    }
    out.write_all(&text)
        .map_err(|cause| explain("the groups", cause))
}
