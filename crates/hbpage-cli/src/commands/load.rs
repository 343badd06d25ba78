use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use hbpage::ErrorKind;
use hbpage::load::{self, Input, Options, Report};

use crate::args::{self, read_layout};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::term::{self, plural};

#[derive(clap::Args)]
pub struct Args {
    /// The TOML file that describes the table's key and columns
    #[arg(value_hint = clap::ValueHint::FilePath, required_unless_present = "cells")]
    layout: Option<PathBuf>,

    /// CSV, TSV or JSON Lines, also as .gz or .zst; - for standard input
    #[arg(value_hint = clap::ValueHint::FilePath, required_unless_present = "cells")]
    file: Option<PathBuf>,

    /// With --table and no layout: the file has what `export --cells` writes
    #[arg(long, requires = "table", conflicts_with = "file")]
    cells: bool,

    /// Write to this table instead of the layout's
    #[arg(long, value_name = "NAME")]
    table: Option<String>,

    /// The file's format [default: jsonl if it opens with a JSON object]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,

    /// The file's encoding, such as gbk or windows-1252 [default: utf-8]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,

    /// The file has no header, and these are its columns; - passes one over
    #[arg(
        long,
        value_name = "A,B,C",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    columns: Option<Vec<String>>,

    /// What stands between cells, such as ';', tab or Hive's '\x01' [default: as the first line suggests]
    #[arg(long, value_name = "C", value_parser = character)]
    delimiter: Option<char>,

    /// What encloses a cell, or none if quotes are only text [default: "]
    #[arg(long, value_name = "C|none", value_parser = quote)]
    quote: Option<Quote>,

    /// What makes the next character text, such as '\' in Spark's CSV and under Hive's ESCAPED BY
    #[arg(long, value_name = "C", value_parser = character)]
    escape: Option<char>,

    /// Take an unquoted cell with this text as null, such as '\N'; repeatable
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    null: Vec<String>,

    /// Give a field the same value in every record; repeatable
    #[arg(long, value_name = "FIELD=VALUE", value_parser = args::pair)]
    set: Vec<(String, String)>,

    /// Leave a stored column as it is where the file has a null
    #[arg(long)]
    merge: bool,

    /// Delete the stored column of a field that the file does not mention
    #[arg(long, conflicts_with = "merge")]
    replace: bool,

    /// What stands before a number's fraction [default: refuse what could be read two ways]
    #[arg(long, value_enum, value_name = "MARK", ignore_case = true)]
    decimal_mark: Option<DecimalMark>,

    /// Carry on past bad records, and keep them in this new file
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    skip_bad: Option<PathBuf>,

    /// Pass over columns that name no field, even when a field has no column
    #[arg(long)]
    ignore_extra: bool,

    /// Give a new table this many regions, sharing the file's keys evenly
    #[arg(long, value_name = "N", value_parser = args::positive)]
    regions: Option<usize>,

    /// Write at most this many batches at once [default: 4]
    #[arg(long, value_name = "N", value_parser = args::positive)]
    jobs: Option<usize>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Csv,
    Tsv,
    Jsonl,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum DecimalMark {
    #[value(alias = ".")]
    Point,
    #[value(alias = ",")]
    Comma,
}

#[derive(Clone, Copy)]
struct Quote(Option<char>);

fn quote(text: &str) -> std::result::Result<Quote, &'static str> {
    match text.is_empty() || text.eq_ignore_ascii_case("none") {
        true => Ok(Quote(None)),
        false => character(text).map(|quote| Quote(Some(quote))),
    }
}

/// One character, or an escape as shells, Hive and Java spell it.
pub(super) fn character(text: &str) -> std::result::Result<char, &'static str> {
    let code = |prefix: &str, radix| {
        char::from_u32(u32::from_str_radix(text.strip_prefix(prefix)?, radix).ok()?)
    };
    let escaped = match text.to_ascii_lowercase().as_str() {
        r"\t" | "tab" => Some('\t'),
        "space" => Some(' '),
        "^a" => Some('\x01'),
        _ => code(r"\x", 16).or(code(r"\u", 16)).or(code(r"\", 8)),
    };
    (escaped.or(text.parse().ok()))
        .ok_or(r"give one character, tab, or a code in quotes such as '\x01'")
}

impl Args {
    fn options(&self) -> Options {
        let format = self.format.map(|format| match format {
            Format::Csv | Format::Tsv => load::Format::Delimited,
            Format::Jsonl => load::Format::JsonLines,
        });
        let mark = self.decimal_mark.map(|mark| match mark {
            DecimalMark::Point => load::DecimalMark::Point,
            DecimalMark::Comma => load::DecimalMark::Comma,
        });
        let mut options = Options::new()
            .ignore_extra(self.ignore_extra)
            .merge(self.merge)
            .replace(self.replace)
            .on_refused(|error| term::warn(error.with_flags()));
        options = format.into_iter().fold(options, Options::format);
        options = mark.into_iter().fold(options, Options::decimal_mark);
        options = self.encoding.iter().fold(options, Options::encoding);
        options = self.columns.iter().fold(options, Options::columns);
        options = self.delimiter.into_iter().fold(options, Options::delimiter);
        options = (self.quote.iter()).fold(options, |options, quote| options.quote(quote.0));
        options = self.escape.into_iter().fold(options, Options::escape);
        options = self.null.iter().fold(options, Options::null);
        options =
            (self.set.iter()).fold(options, |options, (field, value)| options.set(field, value));
        options = self.skip_bad.iter().fold(options, Options::skip_bad);
        options = self.regions.into_iter().fold(options, Options::regions);
        self.jobs.into_iter().fold(options, Options::jobs)
    }
}

pub async fn run(args: Args, context: &Context) -> Result {
    let (layout, file) = match (&args.layout, &args.file, args.table.as_deref()) {
        (Some(layout), Some(file), table) => (read_layout(layout, table)?, file),
        // With --cells, the only path is the file's.
        (Some(file), None, Some(table)) => (hbpage::Layout::raw_cells(table)?, file),
        _ => {
            return Err(Failure::request(
                "name the file to load, or - for standard input",
            ));
        }
    };
    let input = match file == Path::new("-") {
        true => Input::reader("standard input", std::io::stdin()),
        false => Input::file(file)?,
    };
    let table = context.open_or_create()?.table(layout);
    context.on_interrupt(
        "interrupted; some records may be written, and loading the file again is safe",
    );

    let (progress, started) = (hbpage::Progress::default(), Instant::now());
    let options = args.options().progress(progress.clone());
    let meter = term::Meter::of_rows(&progress, "loaded".into());
    let outcome = table.load(input, &options).await;
    drop(meter);

    let report = outcome.map_err(|error| {
        let written = plural(progress.rows(), "record");
        match (progress.rows(), error.kind()) {
            (0, _) => Failure::from(error),
            (_, ErrorKind::Ineffective) => Failure::from(error).with_note("the other good records are loaded"),
            // Such an error says itself what was written.
            _ if error.with_flags().message().contains("--encoding") => Failure::from(error),
            (_, ErrorKind::Record) if args.skip_bad.is_none() => Failure::from(error).with_note(format_args!(
                "loaded the {written} before it; mend it and load the file again, or use --skip-bad FILE"
            )),
            _ => Failure::from(error).with_note(format_args!(
                "loaded at least {written}; loading the file again is safe"
            )),
        }
    })?;
    summarize(
        &report,
        table.layout().table(),
        args.merge,
        started.elapsed(),
    );
    match args.skip_bad.filter(|_| report.refused > 0) {
        Some(path) => Err(Failure::request(format_args!(
            "refused {}, now kept in {}",
            plural(report.refused, "record"),
            path.display()
        ))),
        None => Ok(()),
    }
}

fn summarize(report: &Report, table: &str, merge: bool, elapsed: Duration) {
    report.warnings_with_flags().iter().for_each(term::warn);
    if let Some((before, line)) = report.first_repeat {
        let records = plural(report.replaced, "record");
        term::warn(match merge {
            true => format!(
                "{records} merged with a later one with the same key; line {line} updated line {before}"
            ),
            false => format!(
                "{records} replaced within the file by a later one with the same key; line {line} replaced line {before}"
            ),
        });
    }
    term::note(format_args!(
        "loaded {} into {}{table} in {:.2} s",
        plural(report.records - report.replaced, "row"),
        if report.created { "the new table " } else { "" },
        elapsed.as_secs_f64(),
    ));
}
