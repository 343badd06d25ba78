//! Drafting a layout from sampled rows.
//!
//! The time is found first, since it is the easiest part to recognize. What lies before and after
//! it is then divided, and each sketch is judged by decoding the sample with it.

use std::fmt;

use hbpage_model::raw::{Column, Stamps, StoredRow};
use hbpage_model::value::quote_bytes;
use hbpage_model::{Error, Kind, Layout, Result};

use super::prefix::PrefixShape;
use super::segment::{REVERSED, Segmenter, cut, undivided};
use super::sketch::{Guess, KeyGuess, Sketch, count_fields, literal, toml_string};
use super::stamped::{self, StampedNumber};
use super::time::{Anchor, Times};
use super::{cells, decode, most, ordered, qualifiers, rows_in_words, spread, stamps};

/// How many rows the search for a prefix's formula uses.
const FORMULA_ROWS: usize = 300;

/// A guess at a table's layout. `Display` gives the layout file, with comments on what is unsure.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Draft {
    /// The layout that the text describes.
    pub layout: Layout,
    /// How many rows were sampled.
    pub rows: usize,
    /// How many of them the layout cannot decode.
    pub misfits: usize,
    text: String,
}

impl Draft {
    /// Adds a comment just above the `table` line.
    pub(super) fn note(&mut self, note: &str) {
        self.text = self
            .text
            .replacen("\ntable = ", &format!("\n# {note}\ntable = "), 1);
    }

    /// Finishes a sketch with what the sample says of it.
    pub(super) fn new(mut sketch: Sketch, rows: &[StoredRow]) -> Result<Self> {
        sketch.stamp_unit = stamps::other_unit(rows, Stamps::DEFAULT);
        let mut misfits = decode(&sketch.keys_and_columns()?, rows)?;
        misfits.retain(|row| row.error().is_some());
        if let Some(first) = misfits.first() {
            let (count, key) = (rows_in_words(misfits.len()), quote_bytes(first.key()));
            let note = format!("UNSURE: this leaves {count} undecoded, such as {key}.");
            sketch.notes.insert(sketch.notes.len().min(2), note);
        }
        Ok(Self {
            layout: sketch.layout()?,
            rows: rows.len(),
            misfits: misfits.len(),
            text: sketch.text(),
        })
    }
}

impl fmt::Display for Draft {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// The rows that have the usual shape, with their keys cut round the time.
struct Sample<'a> {
    table: &'a str,
    times: &'a Times,
    rows: Vec<StoredRow>,
    /// What comes before the time, or the whole key if it has none.
    heads: Vec<&'a [u8]>,
    time: Option<Guess>,
    tails: Vec<&'a [u8]>,
    cells: Vec<Guess>,
}

/// `versioned` lists the columns that hold several versions, each with the most that a cell has.
pub fn draft_with_versions(
    table: &str,
    rows: &[StoredRow],
    versioned: &[(Column, usize)],
) -> Result<Draft> {
    if rows.is_empty() {
        return Err(Error::request(format!(
            "the table `{table}` is empty, so there is nothing to infer from; write its layout by hand"
        )));
    }
    let is_phoenix = cells::are_phoenix(rows);
    let times = Times::new(is_phoenix);
    let keys: Vec<_> = rows.iter().map(StoredRow::key).collect();
    let is_ordered = ordered::fields(&keys, &times).is_some();
    let anchor = (times.anchor(&keys)).filter(|it| !is_ordered || it.is_ordered_bytes());
    let stamped =
        (!is_ordered).then(|| StampedNumber::find(rows, stamps::of(rows), anchor.as_ref()));
    let stamped = stamped.flatten();
    let anchor = anchor.filter(|_| stamped.is_none());
    let (time, places) = match (&anchor, &stamped) {
        (Some(anchor), _) => (Some(anchor.guess(&keys)), Some(&anchor.places)),
        (_, Some(stamped)) => (Some(stamped.guess()), Some(&stamped.places)),
        _ => (None, None),
    };

    let mut sample = Sample {
        table,
        times: &times,
        rows: Vec::new(),
        heads: Vec::new(),
        time,
        tails: Vec::new(),
        cells: Vec::new(),
    };
    for (position, (row, key)) in rows.iter().zip(&keys).enumerate() {
        let place = match places {
            Some(places) => places[position].clone(),
            None => Some(key.len()..key.len()),
        };
        if let Some(place) = place {
            sample.rows.push(row.clone());
            sample.heads.push(&key[..place.start]);
            sample.tails.push(&key[place.end..]);
        }
    }
    // Phoenix numbers its columns in binary, and those are no data.
    let events = qualifiers::data_family(rows).filter(|_| !is_phoenix);
    let mut left_out = 0;
    if events.is_none() {
        (sample.cells, left_out) = cells::guesses(&sample.rows, &times, is_phoenix);
    }

    let mut sketch = sample.best_sketch(&keys);
    sample.reverse_ids(&mut sketch);
    let layout = sketch.layout()?;
    let example = quote_bytes(sample.rows[sample.rows.len() / 2].key());
    let sampled = rows_in_words(rows.len());
    let mut notes = vec![
        format!("Drafted from {sampled} of {table}, with keys such as {example}."),
        "Rename the fields, settle what is marked UNSURE, and run `hbpage check` on this file."
            .into(),
    ];
    if left_out > 0 {
        notes.push(format!(
            "UNSURE: the qualifiers may be data; the {left_out} rarest columns are left out."
        ));
    }
    if is_phoenix {
        let note = "UNSURE: Phoenix wrote this table, but SYSTEM.CATALOG could not be read or does not list it, so names and types are guessed, and defaults are missing.";
        notes.push(note.into());
    }
    sketch.notes = notes;
    let has_own_time = events
        .as_ref()
        .is_some_and(|events| events.draft(&mut sketch, &times, versioned));
    let has_id = sketch.key_fields().any(|guess| guess.name == stamped::ID);
    match stamped.as_ref().map(StampedNumber::time_within) {
        _ if has_own_time => {}
        Some(Some(time)) if has_id => sketch.add_time(time),
        Some(None) if sketch.time.is_some() => {}
        _ => settle_time(&mut sketch, &layout, anchor.as_ref(), rows),
    }
    let drafted = events.as_ref().map(|events| events.name);
    let others = versioned
        .iter()
        .filter(|(column, _)| drafted != Some(&column.family[..]));
    sketch.notes.extend(versions_note(others));
    Draft::new(sketch, rows)
}

/// Names the column with the most versions.
fn versions_note<'a>(columns: impl Iterator<Item = &'a (Column, usize)>) -> Option<String> {
    let (Column { family, qualifier }, count) = columns.max_by_key(|(_, count)| *count)?;
    let cells = format!("{}:{}", literal(family), literal(qualifier));
    Some(format!(
        "`{}` holds up to {count} versions of a cell, and this draft shows only the newest. For its \
         history, use cells = {} with versions = true, and fields with from = \"value\" and \"timestamp\".",
        cells::spell((family, qualifier)),
        toml_string(&cells),
    ))
}

impl Sample<'_> {
    /// The most detailed sketch that decodes all keys of the usual shape.
    fn best_sketch(&self, keys: &[&[u8]]) -> Sketch {
        let tail = self.divide(&self.tails, true);
        let head = |prefix: Option<PrefixShape>| {
            let (_, rest) = cut(&self.heads, |head| {
                prefix.map_or(0, |prefix| prefix.length(head))
            });
            let placeholder = prefix.map(|prefix| KeyGuess::Field(prefix.placeholder()));
            let rest = self.divide(&rest, self.time.is_none());
            placeholder.into_iter().chain(rest).collect()
        };
        let with_prefix = |mut sketch: Sketch, prefix: Guess| {
            sketch.key[0] = KeyGuess::Field(prefix);
            Some(sketch).filter(|sketch| self.fits(sketch))
        };

        // The first digits of a number spelled backwards are also its remainder, as a bucket is.
        let whole = self.sketch(head(None), &tail);
        if matches!(self.reversed_cells(&whole)[..], [(0, _), ..]) && self.fits(&whole) {
            return whole;
        }

        let prefixes = PrefixShape::candidates(&self.heads);
        let few_rows = spread(&self.rows, FORMULA_ROWS);
        let computed = prefixes.iter().find_map(|&prefix| {
            let plain = self.sketch(head(Some(prefix)), &tail);
            std::iter::once(plain.clone())
                .chain(with_an_id_reversed(&plain))
                .find_map(|sketch| {
                    let guess = prefix.computed(&sketch.layout().ok()?, &few_rows)?;
                    with_prefix(sketch, guess)
                })
        });
        let enumerated = || {
            prefixes.iter().find_map(|&prefix| {
                let guess = prefix.enumerated(&self.heads)?;
                // With no other field before the time, it is more likely to be the id.
                let head: Vec<_> = head(Some(prefix));
                let has_id = count_fields(&head[1..]) + count_fields(&tail) > 0;
                with_prefix(has_id.then(|| self.sketch(head, &tail))?, guess)
            })
        };
        let plain = || {
            let coarse = self.sketch(undivided(&self.heads), &undivided(&self.tails));
            [whole.clone(), coarse]
                .into_iter()
                .find(|sketch| self.fits(sketch))
        };
        (computed.or_else(enumerated).or_else(plain))
            .unwrap_or_else(|| Sketch::new(self.table, undivided(keys), self.cells.clone()))
    }

    fn divide(&self, stretch: &[&[u8]], is_tail: bool) -> Vec<KeyGuess> {
        // Beside a time of another encoding, a type byte is likelier to be data.
        let may_be_ordered = (self.time.iter()).all(|time| time.attributes.contains("ordered"));
        (may_be_ordered
            .then(|| ordered::fields(stretch, self.times))
            .flatten())
        .unwrap_or_else(|| Segmenter::new(self.times, is_tail).divide(stretch))
    }

    fn sketch(&self, mut key: Vec<KeyGuess>, tail: &[KeyGuess]) -> Sketch {
        let before_time = count_fields(&key);
        key.extend(self.time.clone().map(KeyGuess::Field));
        key.extend_from_slice(tail);
        let mut sketch = Sketch::new(self.table, key, self.cells.clone());
        let time = sketch.key_fields().nth(before_time);
        sketch.time = (time.map(|time| time.name.clone())).filter(|name| name != stamped::ID);
        sketch
    }

    fn fits(&self, sketch: &Sketch) -> bool {
        let fits = |layout: Layout| self.rows.iter().all(|row| layout.is_valid_key(row.key()));
        sketch.layout().is_ok_and(fits)
    }

    /// The key fields that spell a cell's value backwards, by position, with that cell's name.
    fn reversed_cells(&self, sketch: &Sketch) -> Vec<(usize, String)> {
        const SHORTEST: usize = 4;
        let Ok(layout) = sketch.layout() else {
            return Vec::new();
        };
        let rows = decode(&layout, &spread(&self.rows, FORMULA_ROWS)).unwrap_or_default();
        let mirrors = |key: usize, cell: usize| {
            let is_mirrored = |row: &hbpage_model::Row| {
                let place = str::from_utf8(layout.place(row.key(), key)?).ok()?;
                let text = row.field(cell).ok()?.text(layout.timezone());
                let is_backwards = text != place && text.chars().rev().eq(place.chars());
                Some(place.len() >= SHORTEST && is_backwards)
            };
            let mirrored = rows.iter().filter(|row| is_mirrored(row) == Some(true));
            most(mirrored.count(), rows.len())
        };
        let fields = || layout.fields().iter().enumerate();
        let keys = fields()
            .filter(|(_, field)| field.is_key() && matches!(field.kind(), Kind::Text | Kind::Int));
        keys.filter_map(|(key, _)| {
            let (_, cell) =
                fields().find(|(cell, field)| field.column().is_some() && mirrors(key, *cell))?;
            Some((key, cell.name().to_owned()))
        })
        .collect()
    }

    /// Settles the fields that [`Self::reversed_cells`] finds.
    fn reverse_ids(&self, sketch: &mut Sketch) {
        for (position, cell) in self.reversed_cells(sketch) {
            if let Some(id) = sketch.key_fields().nth(position) {
                // Zeros that lead in the key are no padding, so the id is text.
                if id.attributes.starts_with(r#"type = "int", width"#) {
                    let as_text = id.attributes.replace("int", "text");
                    id.attributes = as_text.replace(r#", json = "string""#, "") + REVERSED;
                } else if !id.attributes.contains(REVERSED) {
                    id.attributes += REVERSED;
                }
                id.comments = vec![format!("This is `{cell}`, spelled backwards.")];
            }
        }
    }
}

/// A hash is often of an id as people write it, while the key has the id backwards.
fn with_an_id_reversed(sketch: &Sketch) -> Option<Sketch> {
    let mut sketch = sketch.clone();
    let id = sketch
        .key_fields()
        .find(|guess| guess.attributes == r#"type = "text""#)?;
    id.attributes += REVERSED;
    Some(sketch)
}

/// Falls back on a column for the time, and says what is known of the zone.
fn settle_time(
    sketch: &mut Sketch,
    layout: &Layout,
    anchor: Option<&Anchor<'_>>,
    rows: &[StoredRow],
) {
    let note = match anchor.filter(|_| sketch.time.is_some()) {
        None => {
            let cell = layout.fields().iter().find(|field| field.kind().is_time());
            sketch.time = cell.map(|field| field.name().to_owned());
            "UNSURE: no time was recognized in the key, so a time range cannot narrow a scan."
        }
        Some(anchor) if anchor.form.needs_zone() => {
            sketch.zone = offset_from_write_times(anchor, rows);
            match sketch.zone {
                Some(_) => {
                    "UNSURE: `timezone` is judged by when the cells were written. If its clocks change, name the zone."
                }
                None => {
                    r#"UNSURE: the key does not say its time zone. Unless it is UTC, add one such as timezone = "Asia/Shanghai"."#
                }
            }
        }
        Some(anchor) if anchor.form.needs_utc() => {
            sketch.zone = Some("UTC".into());
            "Keep `timezone` at UTC: the `Z` in the key's format is only a literal."
        }
        Some(_) => return,
    };
    sketch.notes.push(note.into());
}

/// Rows written as things happen show the offset: their keys' clock runs that far from their cells'.
fn offset_from_write_times(anchor: &Anchor<'_>, rows: &[StoredRow]) -> Option<String> {
    const STEP_MINUTES: i64 = 15;
    const TOLERANCE_MINUTES: i64 = 3;
    let minutes_ahead = |(row, place): (&StoredRow, &Option<std::ops::Range<usize>>)| {
        let wall = anchor.form.read(&row.key()[place.clone()?])?;
        let written = row.cells().map(|cell| cell.timestamp).min()?;
        Some(wall.as_millisecond().checked_sub(written)? / 60_000)
    };
    let mut leads = Vec::from_iter(rows.iter().zip(&anchor.places).filter_map(minutes_ahead));
    leads.sort_unstable();
    let offset =
        (leads.get(leads.len() / 2)? + STEP_MINUTES / 2).div_euclid(STEP_MINUTES) * STEP_MINUTES;
    let is_near = |lead: &&i64| (**lead - offset).abs() <= TOLERANCE_MINUTES;
    let near = leads.iter().filter(is_near).count();
    let sign = if offset < 0 { '-' } else { '+' };
    (most(near, leads.len()) && offset.abs() <= 14 * 60)
        .then(|| format!("{sign}{:02}:{:02}", offset.abs() / 60, offset.abs() % 60))
}
