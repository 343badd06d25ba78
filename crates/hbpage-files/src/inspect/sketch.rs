//! A layout in the making, and its text.

use std::collections::HashSet;
use std::fmt::Write;

use hbpage_model::{Layout, Result, escape_bytes};

/// A guess at one field.
#[derive(Clone, Debug)]
pub(super) struct Guess {
    /// Empty until the sketch names it.
    pub name: String,
    /// As they stand between the braces.
    pub attributes: String,
    pub width: Width,
    pub comments: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Width {
    /// The attributes fix it.
    Fixed,
    /// All sampled values have it. Others may not, so it is declared only if the key needs it.
    Seen(usize),
    Varies,
    /// It varies, and the values may hold the delimiter after them.
    HoldsDelimiter,
}

/// One part of a drafted key template.
#[derive(Clone, Debug)]
pub(super) enum KeyGuess {
    Literal(Vec<u8>),
    Field(Guess),
}

impl Guess {
    pub fn new(attributes: impl Into<String>, width: Width) -> Self {
        Self {
            name: String::new(),
            attributes: attributes.into(),
            width,
            comments: Vec::new(),
        }
    }

    pub fn named(mut self, name: &str) -> Self {
        self.name = name.into();
        self
    }

    pub fn unsure(mut self, doubt: &str) -> Self {
        self.comments.push(format!("UNSURE: {doubt}"));
        self
    }

    /// Lets a field of no fixed width hold the delimiter after it.
    pub fn hold_delimiter(&mut self) {
        if matches!(self.width, Width::Seen(_) | Width::Varies) {
            self.attributes += ", holds_delimiter = true";
            self.width = Width::HoldsDelimiter;
        }
    }

    fn declare_width(&mut self) {
        if let Width::Seen(width) = self.width {
            let _ = write!(self.attributes, ", width = {width}");
            self.width = Width::Fixed;
        }
    }
}

/// What `cells` and `versions` will say.
#[derive(Clone, Debug)]
pub(super) struct CellRowsGuess {
    pub family: Vec<u8>,
    pub qualifier: Vec<KeyGuess>,
    pub versions: bool,
}

/// A draft that can still be changed. It is tested by parsing its text as a layout.
#[derive(Clone, Debug, Default)]
pub(super) struct Sketch {
    table: String,
    pub key: Vec<KeyGuess>,
    cell_rows: Option<CellRowsGuess>,
    cells: Vec<Guess>,
    pub time: Option<String>,
    pub zone: Option<String>,
    pub stamp_unit: Option<&'static str>,
    /// Comments for the head of the file.
    pub notes: Vec<String>,
}

impl Sketch {
    /// Gives every field a name of its own. Those that the key's fields have are kept.
    pub fn new(table: &str, mut key: Vec<KeyGuess>, cells: Vec<Guess>) -> Self {
        declare_needed_widths(&mut key);
        let mut sketch = Self {
            table: table.into(),
            key,
            cells,
            ..Self::default()
        };
        sketch.name_fields();
        sketch
    }

    /// Makes each cell of a family a row, with these fields besides those of the templates.
    pub fn set_cell_rows(&mut self, mut cell_rows: CellRowsGuess, fields: Vec<Guess>) {
        declare_needed_widths(&mut cell_rows.qualifier);
        (self.cell_rows, self.cells) = (Some(cell_rows), fields);
        self.name_fields();
    }

    /// Adds a field that has no bytes of its own, as the layout's `time`.
    pub fn add_time(&mut self, time: Guess) {
        self.cells.insert(0, time);
        self.name_fields();
        self.time = Some(self.cells[0].name.clone());
    }

    fn name_fields(&mut self) {
        let mut taken: HashSet<_> = ["_key", "_written", "_error"].map(String::from).into();
        let mut parts = 0;
        for guess in self.fields() {
            while guess.name.is_empty() {
                parts += 1;
                guess.name = Some(format!("part{parts}"))
                    .filter(|name| !taken.contains(name))
                    .unwrap_or_default();
            }
            let stem = guess.name.clone();
            for number in 2.. {
                if taken.insert(guess.name.clone()) {
                    break;
                }
                guess.name = format!("{stem}_{number}");
            }
        }
    }

    /// All fields, in the layout's order.
    pub fn fields(&mut self) -> impl Iterator<Item = &mut Guess> {
        let qualifier = self.cell_rows.iter_mut().map(|cells| &mut cells.qualifier);
        let in_templates = guesses(&mut self.key).chain(qualifier.flat_map(|parts| guesses(parts)));
        in_templates.chain(&mut self.cells)
    }

    pub fn key_fields(&mut self) -> impl Iterator<Item = &mut Guess> {
        guesses(&mut self.key)
    }

    pub fn layout(&self) -> Result<Layout> {
        Layout::parse(&self.text())
    }

    /// The layout for whole stored rows, which one with `cells` cannot decode.
    pub fn keys_and_columns(&self) -> Result<Layout> {
        match self.cell_rows {
            Some(_) => Self::new(&self.table, self.key.clone(), Vec::new()).layout(),
            None => self.layout(),
        }
    }

    pub fn text(&self) -> String {
        let mut fields = Vec::new();
        let key = template(&self.key, &mut fields);
        let cells = self.cell_rows.as_ref().map(|cells| {
            let qualifier = template(&cells.qualifier, &mut fields);
            let template = format!("{}:{qualifier}", literal(&cells.family));
            format!("cells = {}", toml_string(&template))
        });
        fields.extend(&self.cells);

        let mut lines: Vec<_> = self.notes.iter().map(|note| format!("# {note}")).collect();
        lines.push(format!("table = \"{}\"", self.table));
        lines.push(format!("key = {}", toml_string(&key)));
        lines.extend(cells);
        if self.cell_rows.as_ref().is_some_and(|cells| cells.versions) {
            lines.push("versions = true".into());
        }
        let setting = |name: &str, value: Option<&str>| Some(format!("{name} = \"{}\"", value?));
        lines.extend(setting("time", self.time.as_deref()));
        lines.extend(setting("timezone", self.zone.as_deref()));
        lines.extend(setting("timestamp_unit", self.stamp_unit));
        lines.push("\n[fields]".into());
        let name = |guess: &Guess| match guess.name.is_ascii() {
            true => guess.name.clone(),
            false => toml_string(&guess.name),
        };
        let widths = fields.iter().map(|guess| name(guess).chars().count());
        let width = widths.max().unwrap_or(0);
        for guess in fields {
            lines.extend(guess.comments.iter().map(|comment| format!("# {comment}")));
            let (name, attributes) = (name(guess), &guess.attributes);
            lines.push(format!("{name:width$} = {{ {attributes} }}"));
        }
        lines.join("\n") + "\n"
    }
}

/// Spells a template, and adds its fields to `fields`.
fn template<'a>(parts: &'a [KeyGuess], fields: &mut Vec<&'a Guess>) -> String {
    let spell = |part: &'a KeyGuess| match part {
        KeyGuess::Literal(bytes) => literal(bytes),
        KeyGuess::Field(guess) => {
            fields.push(guess);
            format!("{{{}}}", guess.name)
        }
    };
    parts.iter().map(spell).collect()
}

/// How many of a template's parts are fields.
pub(super) fn count_fields(parts: &[KeyGuess]) -> usize {
    let is_field = |part: &&KeyGuess| matches!(part, KeyGuess::Field(_));
    parts.iter().filter(is_field).count()
}

fn guesses(key: &mut [KeyGuess]) -> impl Iterator<Item = &mut Guess> {
    key.iter_mut().filter_map(|piece| match piece {
        KeyGuess::Field(guess) => Some(guess),
        KeyGuess::Literal(_) => None,
    })
}

/// A field with no delimiter after it needs a width, unless all that follows has one.
fn declare_needed_widths(key: &mut [KeyGuess]) {
    for position in 0..key.len() {
        let [KeyGuess::Field(guess), rest @ ..] = &mut key[position..] else {
            continue;
        };
        if guess.width == Width::HoldsDelimiter {
            guesses(rest).for_each(Guess::declare_width);
            continue;
        }
        if guess.width == Width::Fixed || !matches!(rest.first(), Some(KeyGuess::Field(_))) {
            continue;
        }
        if guesses(rest).all(|later| later.width == Width::Fixed) {
            continue;
        }
        let is_settled =
            guesses(rest).all(|later| matches!(later.width, Width::Fixed | Width::Seen(_)));
        match guess.width {
            Width::Seen(_) if !is_settled => guess.declare_width(),
            _ => guesses(rest).for_each(Guess::declare_width),
        }
    }
}

/// Bytes as they stand in a template.
pub(super) fn literal(bytes: &[u8]) -> String {
    escape_bytes(bytes).replace('{', "{{").replace('}', "}}")
}

/// Quotes text that has no control characters, and backslashes only in `\xHH`.
pub(super) fn toml_string(text: &str) -> String {
    match text.contains(['\\', '"']) {
        true => format!("'{}'", text.replace('\'', r"\x27")),
        false => format!("\"{text}\""),
    }
}
