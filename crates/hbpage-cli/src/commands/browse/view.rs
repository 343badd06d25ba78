//! Turns the pager's state into the lines of one screen.

use unicode_width::UnicodeWidthStr;

use super::editor::Editor;
use super::state::{Mode, State, Total};
use super::text::{excerpt, window, wrap};
use crate::commands::page::describe_span;
use crate::term::{self, grouped};

/// Exactly the terminal's lines, none wider than it.
pub struct Frame {
    pub lines: Vec<(Style, String)>,
    /// The column of the text cursor, on the last line.
    pub cursor: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    Plain,
    Bar,
    Heading,
    Selected,
    Faint,
    Error,
}

const HELP: &str = "
Keys
  n  Space  PgDn   next page
  p  b  PgUp       previous page
  g  Home          first page
  G  End           last page
  :  or a digit    go to a page by its number
  ↑ ↓  or  k j     move among the rows
  ← →  or  h l     scroll sideways
  Enter            show the whole row, with its key taken apart
  /                edit the condition, such as  status in (paid, sent) and amount > 10
  s                sum up the rows; there / edits how, such as  --by status --sum amount
  r                read the page and count again
  Esc              stop waiting for a page
  q  Ctrl-C        quit";

pub fn render(state: &State) -> Frame {
    let width = state.width;
    let mut title = format!(" {}", state.title);
    if !state.condition.trim().is_empty() {
        title += &format!("  where {}", state.condition);
    }
    let mut lines = vec![(Style::Bar, term::safe(&title).into_owned())];
    let in_sections = |line: String| match line.starts_with(' ') {
        true => (Style::Plain, line),
        false => (Style::Heading, line),
    };
    match state.mode {
        Mode::Detail(scroll) => {
            lines.extend(state.detail().into_iter().skip(scroll).map(in_sections))
        }
        Mode::Help => lines.extend(HELP.lines().map(String::from).map(in_sections)),
        Mode::Summary => lines.extend(groups(state)),
        _ => lines.extend(rows(state)),
    }

    let (prompt, cursor) = prompt(state);
    let mut footer = match &state.error {
        Some(error) => (wrap(&term::safe(error), width, "").into_iter().take(4))
            .map(|line| (Style::Error, line))
            .collect(),
        None => vec![(Style::Bar, status(state))],
    };
    footer.push(prompt);
    let above = state.height.saturating_sub(footer.len());
    lines.resize(above, (Style::Plain, String::new()));
    lines.extend(footer);
    lines.drain(..lines.len() - state.height);
    for (_, line) in &mut lines {
        *line = window(line, 0, width);
    }
    Frame { lines, cursor }
}

fn rows(state: &State) -> Vec<(Style, String)> {
    let (sheet, height) = (&state.sheet, state.body_height());
    let visible = |line| excerpt(line, state.left, state.width);
    let mut lines = vec![(Style::Heading, visible(&sheet.titles))];
    let top = (state.selected + 1).saturating_sub(height);
    for (index, line) in sheet.lines.iter().enumerate().skip(top).take(height) {
        let style = if index == state.selected {
            Style::Selected
        } else {
            Style::Plain
        };
        lines.push((style, visible(line)));
    }
    if sheet.lines.is_empty() {
        let why = match (&sheet.next, &sheet.prev) {
            (Some(_), _) => "No rows yet. Press n to look further.",
            (None, Some(_)) => "No rows this far. Press G for the last page.",
            (None, None) => "No rows match. Press / to edit the condition.",
        };
        lines.extend([(Style::Plain, String::new()), (Style::Faint, why.into())]);
    }
    lines
}

fn groups(state: &State) -> Vec<(Style, String)> {
    let pane = &state.summary;
    let Some(groups) = &pane.groups else {
        return Vec::new();
    };
    let lines = groups.lines.iter().skip(pane.top).take(state.body_height());
    ([(Style::Heading, &groups.titles)].into_iter())
        .chain(lines.map(|line| (Style::Plain, line)))
        .map(|(style, line)| (style, excerpt(line, pane.left, state.width)))
        .collect()
}

fn status(state: &State) -> String {
    if let Mode::Summary = state.mode {
        let pane = &state.summary;
        let status = match (&pane.groups, &pane.editor) {
            (Some(groups), _) => &groups.status,
            (None, None) => "summing… (Esc stops)",
            (None, Some(_)) => "no summary yet",
        };
        return format!(" {status}  ·  {}", term::safe(&pane.flags));
    }
    let total = match state.total {
        Total::Known { rows, exact } => Some((rows, exact)),
        Total::Counting | Total::Failed => None,
    };
    let (offset, size) = (state.offset(), state.page_size());
    let mut text = match state.mode {
        Mode::Detail(_) => {
            let offset = offset.map(|offset| offset + state.selected as u64);
            describe_span(offset, 1, None, total)
        }
        _ => describe_span(offset, state.sheet.lines.len(), Some(size), total),
    };
    let on_rows = !matches!(state.mode, Mode::Detail(_) | Mode::Help);
    let has_more = state.left + state.width < state.sheet.width();
    let sideways = (state.left > 0, has_more);
    for (applies, remark) in [
        (state.sheet.partial, "cut short by the budget"),
        (state.sheet.withheld, "rows withheld (see --all-keys)"),
        (state.total == Total::Counting, "counting…"),
        (state.total == Total::Failed, "no total"),
        (state.awaited.is_some(), "loading… (Esc stops)"),
        (on_rows && sideways == (true, false), "← more"),
        (on_rows && sideways == (false, true), "more →"),
        (on_rows && sideways == (true, true), "← more →"),
    ] {
        if applies {
            text += &format!("  ·  {remark}");
        }
    }
    format!(" {text}")
}

fn prompt(state: &State) -> ((Style, String), Option<usize>) {
    let keys = match &state.mode {
        Mode::Condition(editor) => return typing("where ", editor, state.width),
        Mode::GoTo(editor) => {
            let label = match state.pages() {
                Some(pages @ 1..) => format!("page (1-{}): ", grouped(pages)),
                _ => "page: ".into(),
            };
            return typing(&label, editor, state.width);
        }
        Mode::Rows => {
            " q quit  ? help  n/p page  g/G first/last  : go to  / where  s sum  Enter row"
        }
        Mode::Summary => match &state.summary.editor {
            Some(editor) => return typing("summary ", editor, state.width),
            None => " Esc back  / edit the summary  r read again  ↑↓←→ scroll",
        },
        Mode::Detail(_) => " Esc back  n/p next/previous row  ↑↓ scroll",
        Mode::Help => " Any key goes back",
    };
    ((Style::Faint, keys.into()), None)
}

/// A label and the text being typed, scrolled so that the cursor shows.
fn typing(label: &str, editor: &Editor, width: usize) -> ((Style, String), Option<usize>) {
    let room = width.saturating_sub(label.width()).max(1);
    let column = term::safe(&editor.text[..editor.cursor]).width();
    let left = (column + 1).saturating_sub(room);
    let line = format!("{label}{}", window(&term::safe(&editor.text), left, room));
    ((Style::Plain, line), Some(label.width() + column - left))
}
