//! The summary that `s` shows: what is asked, its lines, and the keys that move over them.

use clap::{Args, FromArgMatches};
use crossterm::event::{KeyCode, KeyEvent};
use hbpage::{Layout, Summary, SummaryRequest};
use unicode_width::UnicodeWidthStr;

use super::editor::Editor;
use crate::commands::summary::{Grouping, caveats};
use crate::grid::{Grid, is_numeric};
use crate::term::{grouped, plural};

/// Nobody scrolls further, and laying out a million lines would freeze the screen.
const MOST_GROUPS: usize = 10_000;

#[derive(Default)]
pub struct Pane {
    /// What is asked, in the flags of `hbpage summary`.
    pub flags: String,
    /// The flags, while they are being edited.
    pub editor: Option<Editor>,
    /// `None` until the summary has been read.
    pub groups: Option<Groups>,
    /// How far the lines are scrolled.
    pub top: usize,
    pub left: usize,
}

pub struct Groups {
    pub titles: String,
    pub lines: Vec<String>,
    pub status: String,
}

/// What a key asks of the pager.
pub enum Outcome {
    Read,
    Close,
}

impl Pane {
    /// `room` is the width and height that the lines have.
    pub fn press(&mut self, key: KeyEvent, room: (usize, usize)) -> Option<Outcome> {
        use KeyCode::{Char, Down, End, Enter, Esc, Home, Left, PageDown, PageUp, Right, Up};
        let (width, height) = room;
        match (&mut self.editor, key.code) {
            (Some(editor), Enter) => {
                self.flags = std::mem::take(&mut editor.text);
                return Some(Outcome::Read);
            }
            (Some(_), Esc) if self.groups.is_some() => self.editor = None,
            (_, Esc) | (None, Char('q' | 's')) => return Some(Outcome::Close),
            (Some(editor), _) => editor.press(key),
            (None, Char('/')) => self.edit(),
            (None, Char('r')) => return Some(Outcome::Read),
            (None, Char('j') | Down) => self.top += 1,
            (None, Char('k') | Up) => self.top = self.top.saturating_sub(1),
            (None, Char('n' | ' ') | PageDown) => self.top += height,
            (None, Char('p' | 'b') | PageUp) => self.top = self.top.saturating_sub(height),
            (None, Char('g') | Home) => self.top = 0,
            (None, Char('G') | End) => self.top = MOST_GROUPS,
            (None, Char('l') | Right) => self.left += width.div_ceil(4),
            (None, Char('h') | Left) => self.left = self.left.saturating_sub(width.div_ceil(4)),
            _ => {}
        }
        let (lines, columns) = (self.groups.as_ref())
            .map_or((0, 0), |groups| (groups.lines.len(), groups.titles.width()));
        self.top = self.top.min(lines.saturating_sub(height));
        self.left = self.left.min(columns.saturating_sub(width));
        None
    }

    pub fn edit(&mut self) {
        self.editor = Some(Editor::new(self.flags.clone()));
    }

    /// Keeps only what is asked.
    pub fn clear(&mut self) {
        *self = Self {
            flags: std::mem::take(&mut self.flags),
            ..Self::default()
        };
    }
}

impl Groups {
    pub fn new(mut summary: Summary) -> Self {
        let mut status = plural(summary.groups.len() as u64, "group");
        if summary.groups.len() > MOST_GROUPS {
            status = format!("the first {} of {status}", grouped(MOST_GROUPS as u64));
            summary.groups.truncate(MOST_GROUPS);
        }
        status.extend(caveats(&summary).map(|caveat| format!("  ·  {caveat}")));
        let grid = Grid::of_groups(&summary);
        Self {
            titles: grid.titles(),
            lines: grid.body().collect(),
            status,
        }
    }
}

/// The months of the history, with the sums of its numeric cells.
pub fn first_flags(layout: &Layout) -> String {
    let by = layout
        .time_field()
        .filter(|time| time.is_shown())
        .map(|time| format!("--by {}:month", time.name()));
    let numbers = layout.fields().iter().filter(|field| {
        is_numeric(field.kind()) && field.column().is_some() && field.name() != "_size"
    });
    let names = Vec::from_iter(numbers.map(|field| field.name()));
    let sum = (!names.is_empty()).then(|| format!("--sum {}", names.join(",")));
    Vec::from_iter(by.into_iter().chain(sum)).join(" ")
}

pub fn parse(flags: &str) -> Result<SummaryRequest, String> {
    let command = clap::Command::new("summary")
        .no_binary_name(true)
        .disable_help_flag(true);
    let matches = Grouping::augment_args(command).try_get_matches_from(flags.split_whitespace());
    match matches.and_then(|matches| Grouping::from_arg_matches(&matches)) {
        Ok(grouping) => Ok(grouping.request()),
        Err(error) => {
            let message = error.to_string();
            let first_line = message.lines().next().unwrap_or_default();
            let cause = first_line.trim_start_matches("error: ");
            Err(format!(
                "{cause}; write flags such as --by status --sum amount --top 10"
            ))
        }
    }
}
