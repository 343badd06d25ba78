//! What the pager shows, and how keys and replies change it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use hbpage::At;

use super::editor::Editor;
use super::sheet::Sheet;
use super::summary::{Groups, Outcome, Pane};
use super::text::wrap;

pub struct State {
    pub title: String,
    /// The condition of the rows now shown.
    pub condition: String,
    pub sheet: Sheet,
    pub total: Total,
    pub summary: Pane,
    pub mode: Mode,
    pub selected: usize,
    /// How many columns of the terminal the rows are scrolled sideways.
    pub left: usize,
    pub width: usize,
    pub height: usize,
    pub error: Option<String>,
    pub awaited: Option<Request>,
    shown: Option<Request>,
    fixed_size: Option<usize>,
    /// Whether the page size has changed since the last request.
    resized: bool,
    position: Position,
}

pub enum Mode {
    Rows,
    /// The selected row, scrolled down by this many lines.
    Detail(usize),
    Help,
    Summary,
    Condition(Editor),
    GoTo(Editor),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Total {
    Counting,
    Known { rows: u64, exact: bool },
    Failed,
}

/// What the pager needs done.
#[derive(Debug, PartialEq)]
pub enum Effect {
    /// Fetch this page, in place of any other on its way.
    Fetch(Request),
    /// Count the rows of the state's condition.
    Count,
    /// Read the state's summary, in place of any other on its way.
    Summarize,
    CancelSummary,
    Cancel,
    Quit,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub at: At,
    pub size: usize,
    /// The screen's width.
    pub width: usize,
    pub condition: String,
    /// A page reached by cursor has no offset, so its position is worked out from its neighbour's.
    neighbour: Neighbour,
    /// The row to select; past the end means the last.
    select: usize,
    recount: bool,
}

/// How many rows lie on each side of a page, where that is known.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Position {
    before: Option<u64>,
    after: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Neighbour {
    None,
    /// The page starts at a gap that has this position.
    Above(Position),
    /// The page ends at it.
    Below(Position),
}

/// Why a page or a count could not be read.
pub struct FetchError {
    pub message: String,
    /// The byte of the condition that is wrong, or `None` if the condition is not at fault.
    pub place: Option<usize>,
}

impl State {
    pub fn new(
        title: String,
        condition: String,
        fixed_size: Option<usize>,
        (width, height): (u16, u16),
    ) -> Self {
        Self {
            title,
            condition,
            sheet: Sheet::default(),
            total: Total::Counting,
            summary: Pane::default(),
            mode: Mode::Rows,
            selected: 0,
            left: 0,
            width: width.into(),
            height: height.into(),
            error: None,
            awaited: None,
            shown: None,
            fixed_size,
            resized: false,
            position: Position::default(),
        }
    }

    /// The request for the first page.
    pub fn start(&mut self) -> Request {
        let request = Request {
            recount: true,
            ..self.request(At::First)
        };
        self.awaited.insert(request).clone()
    }

    /// The lines left for rows by the title, the column titles, the status and the prompt.
    pub fn body_height(&self) -> usize {
        self.height.saturating_sub(4).max(1)
    }

    /// The selected row in full, wrapped to the screen.
    pub fn detail(&self) -> Vec<String> {
        let lines = self.sheet.details.get(self.selected).into_iter().flatten();
        lines
            .flat_map(|line| wrap(line, self.width, "      "))
            .collect()
    }

    pub fn page_size(&self) -> usize {
        self.fixed_size.unwrap_or(self.body_height())
    }

    pub fn offset(&self) -> Option<u64> {
        let from_end = || {
            self.exact_total()?
                .checked_sub(self.position.after? + self.sheet.lines.len() as u64)
        };
        self.position.before.or_else(from_end)
    }

    /// How many pages there are, once that is known.
    pub fn pages(&self) -> Option<u64> {
        Some(self.exact_total()?.div_ceil(self.page_size() as u64))
    }

    fn exact_total(&self) -> Option<u64> {
        match self.total {
            Total::Known { rows, exact: true } => Some(rows),
            _ => None,
        }
    }

    pub fn press(&mut self, key: KeyEvent) -> Option<Effect> {
        if key.code == KeyCode::Char('c') && key.modifiers == KeyModifiers::CONTROL {
            return Some(Effect::Quit);
        }
        self.error = None;
        if key.code == KeyCode::Esc && self.awaited.take().is_some() {
            return Some(Effect::Cancel);
        }
        match (&mut self.mode, key.code) {
            (Mode::Rows, code) => return self.press_on_rows(code),
            (Mode::Summary, _) => {
                match self.summary.press(key, (self.width, self.body_height()))? {
                    Outcome::Read => return self.summarize(),
                    Outcome::Close => {
                        self.mode = Mode::Rows;
                        return Some(Effect::CancelSummary);
                    }
                }
            }
            (Mode::Help, _) | (_, KeyCode::Esc) => self.mode = Mode::Rows,
            (Mode::Detail(scroll), code) => {
                let scroll = *scroll;
                return self.press_on_detail(code, scroll);
            }
            (Mode::Condition(editor), KeyCode::Enter) => {
                let condition = editor.text.clone();
                self.mode = Mode::Rows;
                return self.fetch(Request {
                    condition,
                    recount: true,
                    ..self.request(At::First)
                });
            }
            (Mode::GoTo(editor), KeyCode::Enter) => {
                let typed = editor.text.replace(',', "");
                return (self.go_to(typed.trim())).inspect(|_| self.mode = Mode::Rows);
            }
            (Mode::Condition(editor) | Mode::GoTo(editor), _) => editor.press(key),
        }
        None
    }

    fn press_on_rows(&mut self, code: KeyCode) -> Option<Effect> {
        use KeyCode::{Char, Down, End, Enter, Home, Left, PageDown, PageUp, Right, Up};
        let sideways = (self.width / 4).max(1);
        match code {
            Char('q') => return Some(Effect::Quit),
            Char('n' | ' ') | PageDown => return self.next(),
            Char('p' | 'b') | PageUp => return self.previous(0),
            Char('j') | Down => return self.down(),
            Char('k') | Up => return self.up(),
            Char('g') | Home => return self.fetch(self.request(At::First)),
            Char('G') | End => return self.last(),
            Char('r') => return self.refresh(true),
            Char('h') | Left => self.left = self.left.saturating_sub(sideways),
            Char('l') | Right => self.left = (self.left + sideways).min(self.max_left()),
            Enter if !self.sheet.lines.is_empty() => self.mode = Mode::Detail(0),
            Char('/') => self.mode = Mode::Condition(Editor::new(self.condition.clone())),
            Char(':') => self.mode = Mode::GoTo(Editor::new(String::new())),
            Char(digit @ '1'..='9') => self.mode = Mode::GoTo(Editor::new(digit.into())),
            Char('s') if self.awaited.is_none() => return self.summarize(),
            Char('?') => self.mode = Mode::Help,
            _ => {}
        }
        None
    }

    fn press_on_detail(&mut self, code: KeyCode, scroll: usize) -> Option<Effect> {
        use KeyCode::{Char, Down, Enter, Left, PageDown, PageUp, Right, Up};
        let screenful = self.body_height();
        let (scroll, effect) = match code {
            Char('q') | Enter => {
                self.mode = Mode::Rows;
                return None;
            }
            Char('j') | Down => (scroll + 1, None),
            Char('k') | Up => (scroll.saturating_sub(1), None),
            Char(' ') | PageDown => (scroll + screenful, None),
            Char('b') | PageUp => (scroll.saturating_sub(screenful), None),
            Char('n' | 'l') | Right => (0, self.down()),
            Char('p' | 'h') | Left => (0, self.up()),
            _ => (scroll, None),
        };
        let most = self.detail().len().saturating_sub(screenful + 1);
        self.mode = Mode::Detail(scroll.min(most));
        effect
    }

    fn summarize(&mut self) -> Option<Effect> {
        self.mode = Mode::Summary;
        self.summary.clear();
        Some(Effect::Summarize)
    }

    pub fn summary_arrived(&mut self, reply: Result<Groups, String>) {
        match reply {
            Ok(groups) => self.summary.groups = Some(groups),
            Err(message) => {
                self.error = Some(message);
                self.summary.edit();
            }
        }
    }

    fn max_left(&self) -> usize {
        self.sheet.width().saturating_sub(self.width)
    }

    fn down(&mut self) -> Option<Effect> {
        if self.selected + 1 >= self.sheet.lines.len() {
            return self.next();
        }
        self.selected += 1;
        None
    }

    fn up(&mut self) -> Option<Effect> {
        if self.selected == 0 {
            return self.previous(usize::MAX);
        }
        self.selected -= 1;
        None
    }

    /// A key held down must not keep replacing the request that it is waiting for.
    fn step(&self, cursor: &Option<String>) -> Option<Request> {
        let cursor = cursor.clone().filter(|_| self.awaited.is_none())?;
        Some(self.request(At::Cursor(cursor)))
    }

    fn next(&mut self) -> Option<Effect> {
        let shown = self.sheet.lines.len() as u64;
        let gap = Position {
            before: self.position.before.map(|rows| rows + shown),
            ..self.position
        };
        self.fetch(Request {
            neighbour: Neighbour::Above(gap),
            ..self.step(&self.sheet.next)?
        })
    }

    fn previous(&mut self, select: usize) -> Option<Effect> {
        let shown = self.sheet.lines.len() as u64;
        let gap = Position {
            after: self.position.after.map(|rows| rows + shown),
            ..self.position
        };
        self.fetch(Request {
            neighbour: Neighbour::Below(gap),
            select,
            ..self.step(&self.sheet.prev)?
        })
    }

    /// The tail needs no count. Once the total is in, it is cut to the last numbered page.
    fn last(&mut self) -> Option<Effect> {
        let mut request = self.request(At::Tail);
        if let Some(rows @ 1..) = self.exact_total() {
            request.size = ((rows - 1) % request.size as u64) as usize + 1;
        }
        self.fetch(request)
    }

    fn go_to(&mut self, typed: &str) -> Option<Effect> {
        match typed.parse::<u64>() {
            Ok(number @ 1..) if self.pages().is_none_or(|pages| number < pages) => {
                self.fetch(self.request(At::Number(number)))
            }
            Ok(1..) => self.last(),
            _ if typed.eq_ignore_ascii_case("last") => self.last(),
            _ => {
                self.error = Some("give a page number from 1, or last".into());
                None
            }
        }
    }

    /// Asks again for the page now shown, at the present size.
    fn refresh(&mut self, recount: bool) -> Option<Effect> {
        let shown = self.shown.clone()?;
        let at = match (shown.at, self.offset()) {
            (At::Number(_), Some(offset)) => At::Offset(offset),
            (at, _) => at,
        };
        self.fetch(Request {
            neighbour: shown.neighbour,
            select: self.selected,
            recount,
            ..self.request(at)
        })
    }

    pub fn resize(&mut self, (width, height): (u16, u16)) -> Option<Effect> {
        let old_size = self.page_size();
        (self.width, self.height) = (width.into(), height.into());
        self.left = self.left.min(self.max_left());
        self.resized |= self.page_size() != old_size;
        self.refill()
    }

    /// Fits the page to a new height, once the rows are in view and nothing is awaited.
    pub fn refill(&mut self) -> Option<Effect> {
        let is_idle = self.awaited.is_none() && matches!(self.mode, Mode::Rows);
        (is_idle && self.resized).then(|| self.refresh(false))?
    }

    fn request(&self, at: At) -> Request {
        Request {
            at,
            size: self.page_size(),
            width: self.width,
            condition: self.condition.clone(),
            neighbour: Neighbour::None,
            select: 0,
            recount: false,
        }
    }

    fn fetch(&mut self, request: Request) -> Option<Effect> {
        self.resized = false;
        self.awaited = Some(request.clone());
        Some(Effect::Fetch(request))
    }

    pub fn page_arrived(&mut self, reply: Result<Sheet, FetchError>) -> Option<Effect> {
        let request = self.awaited.take()?;
        let sheet = match reply {
            Ok(sheet) => sheet,
            Err(error) => {
                if request.condition != self.condition {
                    let text = request.condition;
                    let cursor = text.floor_char_boundary(error.place.unwrap_or(text.len()));
                    self.mode = Mode::Condition(Editor { text, cursor });
                }
                self.error = Some(error.message);
                return None;
            }
        };
        self.position = Position::of(&sheet, request.neighbour);
        self.selected = request.select.min(sheet.lines.len().saturating_sub(1));
        self.sheet = sheet;
        self.left = self.left.min(self.max_left());
        self.condition = request.condition.clone();
        if matches!(self.mode, Mode::Detail(_)) && self.sheet.lines.is_empty() {
            self.mode = Mode::Rows;
        }
        let recount = self.shown.insert(request).recount;
        recount.then(|| {
            self.total = Total::Counting;
            Effect::Count
        })
    }

    pub fn total_arrived(&mut self, reply: Result<(u64, bool), FetchError>) {
        self.total = match reply {
            Ok((rows, exact)) => Total::Known { rows, exact },
            Err(error) => {
                self.error = Some(error.message);
                Total::Failed
            }
        };
    }
}

impl Position {
    fn of(sheet: &Sheet, neighbour: Neighbour) -> Self {
        let less_sheet = |rows: Option<u64>| rows?.checked_sub(sheet.lines.len() as u64);
        let (before, after) = match neighbour {
            Neighbour::None => (None, None),
            Neighbour::Above(gap) => (gap.before, less_sheet(gap.after)),
            Neighbour::Below(gap) => (less_sheet(gap.before), gap.after),
        };
        Self {
            before: sheet
                .offset
                .or(sheet.prev.is_none().then_some(0))
                .or(before),
            after: sheet.next.is_none().then_some(0).or(after),
        }
    }
}
