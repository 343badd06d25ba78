//! Recognizing a family whose qualifiers are data, and drafting a template for them.

use std::collections::{BTreeMap, BTreeSet};

use hbpage_model::raw::{Column, StoredRow};

use super::segment::{Segmenter, undivided};
use super::sketch::{CellRowsGuess, Guess, KeyGuess, Sketch, Width, count_fields};
use super::time::Times;
use super::{cells, run_of, spread};

/// A family with fewer distinct qualifiers than this is better served by a field for each.
const FEWEST: usize = 16;
/// So many names may be data even though they look like names.
const MANY: usize = 50;
/// How many of a family's cells its template and type are judged by.
const JUDGED: usize = 5000;

/// A family that holds a column for each event.
pub(super) struct DataFamily<'a> {
    pub name: &'a [u8],
    /// What all the events' qualifiers begin with.
    lead: &'a [u8],
    /// Of some of its cells, without `lead`.
    qualifiers: Vec<&'a [u8]>,
    values: Vec<&'a [u8]>,
    /// How many cells the sample has in all.
    total: usize,
    /// How many of those are no events of this family.
    others: usize,
}

/// The template of a qualifier.
struct Template {
    parts: Vec<KeyGuess>,
    /// The position of the time among its fields.
    time: Option<usize>,
    needs_zone: bool,
}

/// The family with the most cells under qualifiers that are data, if those are most of the sample.
pub(super) fn data_family(rows: &[StoredRow]) -> Option<DataFamily<'_>> {
    let columns = cells::by_column(rows);
    let total: usize = columns.values().map(Vec::len).sum();
    let mut families = BTreeMap::<_, Vec<_>>::new();
    for ((family, qualifier), values) in &columns {
        families
            .entry(*family)
            .or_default()
            .push((*qualifier, values));
    }
    let events = families.into_iter().filter_map(|(name, columns)| {
        let events = events(&columns, rows.len())?;
        Some((name, events))
    });
    let (name, events) = events.max_by_key(|(_, events)| events.len())?;
    if 2 * events.len() < total {
        return None;
    }
    let lead = common_lead(events.iter().map(|(qualifier, _)| *qualifier));
    let judged = spread(&events, JUDGED).into_iter();
    let (qualifiers, values) = judged
        .map(|(qualifier, value)| (&qualifier[lead.len()..], value))
        .unzip();
    Some(DataFamily {
        name,
        lead,
        qualifiers,
        values,
        total,
        others: total - events.len(),
    })
}

/// The qualifier and value of each event, if the columns of one family are events.
fn events<'a>(
    columns: &[(&'a [u8], &Vec<&'a [u8]>)],
    rows: usize,
) -> Option<Vec<(&'a [u8], &'a [u8])>> {
    let (names, data): (Vec<_>, Vec<_>) = columns
        .iter()
        .partition(|(qualifier, _)| is_name(qualifier));
    let filled: usize = names.iter().map(|(_, values)| values.len()).sum();
    let is_sparse = 4 * filled < names.len() * rows;
    // As in item1, item2 and so on.
    let stems = names
        .iter()
        .map(|(name, _)| Vec::from_iter(name.iter().filter(|byte| !byte.is_ascii_digit())));
    let are_numbered = BTreeSet::from_iter(stems).len() <= 3;
    let are_events = match names.len() {
        ..MANY => false,
        MANY..=cells::MAX_COLUMNS => is_sparse && are_numbered,
        _ => is_sparse || are_numbered,
    };
    let chosen = if are_events {
        // Among sparse columns, one that most rows have is an ordinary column.
        let is_event = |(_, values): &(_, &Vec<_>)| !is_sparse || 2 * values.len() <= rows;
        names.into_iter().filter(is_event).chain(data).collect()
    } else {
        data
    };
    let cells = |(qualifier, values): (&'a [u8], &Vec<&'a [u8]>)| {
        Vec::from_iter(values.iter().map(|value| (qualifier, *value)))
    };
    (chosen.len() >= FEWEST).then(|| chosen.into_iter().flat_map(cells).collect())
}

/// Whether a person might have named a column so.
fn is_name(qualifier: &[u8]) -> bool {
    const MOST_DIGITS: usize = 5;
    let is_word = |text: &str| {
        text.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && !text.contains(char::is_control)
            && text.matches(|c: char| c.is_ascii_digit()).count() <= MOST_DIGITS
    };
    let is_position = qualifier.len() <= 2 && qualifier.iter().all(u8::is_ascii_digit);
    is_position || str::from_utf8(qualifier).is_ok_and(is_word)
}

/// A tag such as `e!` or `item_`, which ends at its first punctuation.
fn common_lead<'a>(mut qualifiers: impl Iterator<Item = &'a [u8]>) -> &'a [u8] {
    let first = qualifiers.next().unwrap_or_default();
    let letters = run_of(first, u8::is_ascii_alphabetic);
    let is_tag = letters > 0 && first.get(letters).is_some_and(u8::is_ascii_punctuation);
    let lead = &first[..if is_tag { letters + 1 } else { 0 }];
    match qualifiers.all(|qualifier| qualifier.starts_with(lead)) {
        true => lead,
        false => &[],
    }
}

impl DataFamily<'_> {
    /// Adds `cells` to a sketch of the key. Returns whether that gave it a time of the cells' own.
    pub fn draft(&self, sketch: &mut Sketch, times: &Times, versioned: &[(Column, usize)]) -> bool {
        let template = self.template(times);
        let versions = versioned
            .iter()
            .any(|(column, _)| column.family == self.name);
        let has_no_time = template.time.is_none() && sketch.time.is_none();
        let written =
            Guess::new(r#"type = "timestamp", from = "timestamp""#, Width::Fixed).named("written");
        let mut fields = Vec::from_iter((versions || has_no_time).then_some(written));
        fields.push(cells::value_guess(&self.values, times));
        let (in_key, in_qualifier) = (count_fields(&sketch.key), count_fields(&template.parts));
        let cell_rows = CellRowsGuess {
            family: self.name.to_vec(),
            qualifier: template.parts,
            versions,
        };
        sketch.set_cell_rows(cell_rows, fields);

        sketch
            .notes
            .push("The qualifiers are data, so `cells` makes each cell a row.".into());
        if self.others > 0 {
            sketch.notes.push(format!(
                "UNSURE: this leaves out {} of the {} sampled cells, or shows them as misfits. They need another layout.",
                self.others, self.total
            ));
        }
        if template.needs_zone {
            sketch.notes.push("UNSURE: the qualifier does not say its time zone. Unless it is UTC, add a `timezone`.".into());
        }
        let time = template.time.or(has_no_time.then_some(in_qualifier));
        let field = time.and_then(|time| sketch.fields().nth(in_key + time));
        let name = field.map(|field| field.name.clone());
        name.map(|name| sketch.time = Some(name)).is_some()
    }

    /// The most detailed template that decodes every judged qualifier.
    fn template(&self, times: &Times) -> Template {
        let whole = |parts| Template {
            parts,
            time: None,
            needs_zone: false,
        };
        let divided = whole(Segmenter::new(times, true).divide(&self.qualifiers));
        let mut candidates = self.round_the_time(times).into_iter().chain([divided]);
        let fitting = candidates.find(|template| self.fits(&template.parts));
        let mut template = fitting.unwrap_or_else(|| whole(undivided(&self.qualifiers)));
        if !self.lead.is_empty() {
            template
                .parts
                .insert(0, KeyGuess::Literal(self.lead.to_vec()));
        }
        template
    }

    fn round_the_time(&self, times: &Times) -> Option<Template> {
        let anchor = times.anchor(&self.qualifiers)?;
        let places: Vec<_> = anchor.places.iter().cloned().collect::<Option<_>>()?;
        let around = self.qualifiers.iter().zip(places);
        let (heads, tails): (Vec<_>, Vec<_>) = around
            .map(|(qualifier, place)| (&qualifier[..place.start], &qualifier[place.end..]))
            .unzip();
        let mut parts = Segmenter::new(times, false).divide(&heads);
        let time = count_fields(&parts);
        parts.push(KeyGuess::Field(anchor.guess(&self.qualifiers)));
        parts.extend(Segmenter::new(times, true).divide(&tails));
        Some(Template {
            parts,
            time: Some(time),
            needs_zone: anchor.form.needs_zone(),
        })
    }

    /// A qualifier follows the rules of a key, so it is tried as one.
    fn fits(&self, parts: &[KeyGuess]) -> bool {
        let layout = Sketch::new("t", parts.to_vec(), Vec::new()).layout();
        layout.is_ok_and(|layout| self.qualifiers.iter().all(|it| layout.is_valid_key(it)))
    }
}
