//! Writing to the terminal. Text from a table or a user never reaches it as control codes.

use std::borrow::Cow;
use std::fmt::{Display, Write as _};
use std::io::{self, IsTerminal, Write};
use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use hbpage_common::lock;
use indicatif::{HumanBytes, HumanCount, HumanDuration, ProgressBar, ProgressStyle};

/// Writes data to standard output, and ends the line.
pub fn print(text: impl Display) -> io::Result<()> {
    let text = safe_lines(text);
    above_meter(|| write_out(text.as_bytes()))
}

/// Writes JSON to standard output, with what a terminal would act on spelled as escapes.
pub fn print_json(value: &impl serde::Serialize) -> io::Result<()> {
    let json = serde_json::to_string_pretty(value)?;
    let mut escaped = String::with_capacity(json.len() + 1);
    for c in json.chars() {
        match c {
            c if c != '\n' && is_active(c) => _ = write!(escaped, "\\u{:04x}", u32::from(c)),
            c => escaped.push(c),
        }
    }
    escaped.push('\n');
    write_out(escaped.as_bytes())
}

/// Writes data to standard output as it is, except that a terminal gets no controls but tabs and line ends.
pub fn print_data(data: &[u8]) -> io::Result<()> {
    if !io::stdout().is_terminal() {
        return write_out(data);
    }
    let text = String::from_utf8_lossy(data);
    let safe_line = |line: &str| Vec::from_iter(line.split('\t').map(safe)).join("\t") + "\n";
    write_out(text.lines().map(safe_line).collect::<String>().as_bytes())
}

fn write_out(data: &[u8]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    (out.write_all(data).and_then(|()| out.flush()))
        .map_err(|cause| io::Error::new(cause.kind(), format!("cannot write the output: {cause}")))
}

/// Writes a line to standard error. There is nowhere to report a failure to do so.
pub fn note(text: impl Display) {
    let text = safe_lines(text);
    _ = above_meter(|| io::stderr().write_all(text.as_bytes()));
}

pub fn warn(text: impl Display) {
    note(format_args!("warning: {text}"));
}

pub fn warn_of(reads: &hbpage::Progress) {
    (reads.warnings_for(hbpage::Interface::CommandLine).iter()).for_each(warn);
}

fn safe_lines(text: impl Display) -> String {
    let text = text.to_string();
    let lines = text.strip_suffix('\n').unwrap_or(&text).split('\n');
    lines.flat_map(|line| [safe(line), "\n".into()]).collect()
}

/// Whether a terminal would act on this character: a control, a line separator or a change of direction.
fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text on one line, with its control characters spelled out.
pub fn safe(text: &str) -> Cow<'_, str> {
    if !text.contains(is_active) {
        return text.into();
    }
    let mut spelled = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        match c {
            '\t' | '\n' | '\r' => spelled.extend(c.escape_default()),
            c if c.is_ascii_control() => _ = write!(spelled, "\\x{:02X}", u32::from(c)),
            c if is_active(c) => spelled.extend(c.escape_unicode()),
            c => spelled.push(c),
        }
    }
    spelled.into()
}

/// This program as it was called, so that a printed command runs even when it is not on the PATH.
pub fn program() -> String {
    let called = std::env::args_os().next();
    called.map_or("hbpage".into(), |name| name.to_string_lossy().into_owned())
}

/// Words quoted so that a shell reads them back unchanged.
pub fn command(words: impl IntoIterator<Item: AsRef<str>>) -> String {
    let quoted: Vec<_> = words.into_iter().map(|word| quote(word.as_ref())).collect();
    quoted.join(" ")
}

fn quote(word: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_-+=,./:@%".contains(c);
    if !word.is_empty() && !word.starts_with('=') && word.chars().all(is_plain) {
        return word.into();
    }
    if !word.contains(is_active) {
        return format!("'{}'", word.replace('\'', r"'\''"));
    }
    let mut quoted = String::from("$'");
    for c in word.chars() {
        if is_active(c) || "'\\!".contains(c) {
            (c.to_string().bytes()).for_each(|byte| _ = write!(quoted, "\\{byte:03o}"));
        } else {
            quoted.push(c);
        }
    }
    quoted + "'"
}

pub fn grouped(number: u64) -> String {
    HumanCount(number).to_string()
}

pub fn plural(count: u64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        grouped(count),
        if count == 1 { "" } else { "s" }
    )
}

/// The progress line now showing, which other output must step around.
static SHOWN: Mutex<Option<ProgressBar>> = Mutex::new(None);

fn above_meter<T>(write: impl FnOnce() -> T) -> T {
    match &*lock(&SHOWN) {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

/// A progress line on standard error, shown only on a terminal and only if the work takes a while.
pub struct Meter {
    drawing: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
    /// Its warnings are printed when the work ends.
    progress: hbpage::Progress,
}

impl Meter {
    /// `describe` is given the time since the start.
    pub fn start(mut describe: impl FnMut(Duration) -> String + Send + 'static) -> Self {
        const DELAY: Duration = Duration::from_millis(300);
        const REDRAW: Duration = Duration::from_millis(100);
        let mut meter = Self {
            drawing: None,
            progress: hbpage::Progress::default(),
        };
        if !io::stderr().is_terminal() {
            return meter;
        }
        let (running, stopped) = mpsc::channel();
        let started = Instant::now();
        let draw = move || {
            let mut pause = DELAY;
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let message = safe(&describe(started.elapsed())).into_owned();
                let mut shown = lock(&SHOWN);
                let bar = shown.get_or_insert_with(|| {
                    let style = ProgressStyle::with_template("{spinner} {wide_msg}");
                    ProgressBar::new_spinner().with_style(style.expect("the template is sound"))
                });
                bar.set_message(message);
                bar.tick();
                pause = REDRAW;
            }
            if let Some(bar) = lock(&SHOWN).take() {
                bar.finish_and_clear();
            }
        };
        meter.drawing = Some((running, std::thread::spawn(draw)));
        meter
    }

    /// Follows an export, load, update or deletion, whose rows are `done`, as in "loaded".
    pub fn of_rows(progress: &hbpage::Progress, done: String) -> Self {
        let progress = progress.clone();
        Self::start(move |elapsed| {
            let (rows, bytes) = (progress.rows(), progress.bytes());
            let percent = progress.fraction().map(|it| format!("{:.0}%", it * 100.0));
            if let (0, Some(percent)) = (rows, &percent) {
                return format!("reading, {percent}");
            }
            let rate = (rows as f64 / elapsed.as_secs_f64()) as u64;
            let parts = [
                Some(format!("{} {done}", plural(rows, "row"))),
                (bytes > 0).then(|| HumanBytes(bytes).to_string()),
                Some(plural(rate, "row") + "/s"),
                percent,
                (progress.time_left()).map(|left| format!("about {} left", HumanDuration(left))),
            ];
            Vec::from_iter(parts.into_iter().flatten()).join(", ")
        })
    }

    /// Follows the scans of a query.
    pub fn follow(query: hbpage::Query) -> (hbpage::Query, Self) {
        let progress = hbpage::Progress::default();
        (query.progress(progress.clone()), Self::watch(progress))
    }

    /// Follows the scans that report to `progress`.
    pub fn watch(progress: hbpage::Progress) -> Self {
        let watched = progress.clone();
        let mut meter = Self::start(move |elapsed| {
            let (stats, seconds) = (watched.stats(), elapsed.as_secs());
            let (rows, bytes) = (
                plural(stats.rows_scanned, "row"),
                HumanBytes(stats.bytes_received),
            );
            format!("{rows} scanned, {bytes} received, {seconds} s")
        });
        meter.progress = progress;
        meter
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        if let Some((running, drawing)) = self.drawing.take() {
            drop(running);
            _ = drawing.join();
        }
        warn_of(&self.progress);
    }
}

#[test]
fn control_characters_are_spelled_out() {
    assert_eq!(safe("用户 a\\b"), "用户 a\\b");
    assert_eq!(
        safe("\x1b[2J\n\t\x7f\u{9b}\u{202e}"),
        r"\x1B[2J\n\t\x7F\u{9b}\u{202e}"
    );
}
