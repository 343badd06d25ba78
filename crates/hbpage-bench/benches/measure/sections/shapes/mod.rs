//! Every kind of work, through every interface, on tables that nothing was tuned to. The results
//! name the widest gaps, and standard error gets every time.

mod interfaces;
mod tables;

use anyhow::{Context, Result};

use self::interfaces::{Interface, Interfaces, Question, Work};
use self::tables::{Odd, SIZES, TABLES};
use crate::bench::Bench;
use crate::race::check;
use crate::report::{Line, Unit, attempt};

const WORKS: [Work; 5] = [
    Work::Page,
    Work::Count,
    Work::Sort,
    Work::Summary,
    Work::Export,
];
const INTERFACES: [(Interface, &str); 4] = [
    (Interface::Library, "The library"),
    (Interface::CommandLine, "The command line"),
    (Interface::Http, "HTTP"),
    (Interface::Python, "Python"),
];
/// A question is asked again until it has taken this long, at least twice and at most 20 times.
const PATIENCE_SECONDS: f64 = 0.04;

/// What was timed.
#[derive(Clone, Copy, PartialEq)]
struct Case {
    table: &'static str,
    store: &'static str,
    size: &'static str,
    work: Work,
    interface: Interface,
}

pub fn shapes(bench: &Bench) -> Result<Vec<Line>> {
    let (mut times, mut lines) = (Vec::new(), Vec::new());
    eprintln!("| Table | Store | Size | Work | Library | Command line | HTTP | Python |");
    for odd in TABLES {
        lines.extend(attempt(odd.name, || {
            measure(bench, odd, &mut times).map(|()| vec![])
        }));
    }
    let usual = TABLES[0].name;
    for odd in &TABLES[1..] {
        for store in ["live", "snapshot"] {
            lines.extend(widest_gap(&times, odd.name, usual, |case| {
                let is_it = (case.table, case.store) == (odd.name, store);
                (is_it && case.interface == Interface::Library).then_some(Case {
                    table: usual,
                    ..case
                })
            }));
        }
    }
    for (interface, name) in &INTERFACES[1..] {
        // Fixed costs, such as a process's start, would hide the gaps in long work.
        let is_long = |case: Case| case.size == SIZES[0].0 && case.work != Work::Page;
        for long in [true, false] {
            lines.extend(widest_gap(&times, name, "the library", |case| {
                let is_it = case.interface == *interface && is_long(case) == long;
                is_it.then_some(Case {
                    interface: Interface::Library,
                    ..case
                })
            }));
        }
    }
    lines.extend(widest_gap(&times, "A snapshot", "the live table", |case| {
        (case.store == "snapshot").then_some(Case {
            store: "live",
            ..case
        })
    }));
    Ok(lines)
}

/// Of the cases for which `other` names one to compare with, the one that compares worst.
fn widest_gap(
    times: &[(Case, f64)],
    subject: &str,
    other_name: &str,
    other: impl Fn(Case) -> Option<Case>,
) -> Option<Line> {
    let pairs = times.iter().filter_map(|&(case, ours)| {
        let other = other(case)?;
        let &(_, theirs) = times.iter().find(|(case, _)| *case == other)?;
        Some((case, ours, theirs))
    });
    let (case, ours, theirs) = pairs.max_by(|a, b| (a.1 / a.2).total_cmp(&(b.1 / b.2)))?;
    let (
        Case {
            table, store, size, ..
        },
        work,
    ) = (case, format!("{:?}", case.work));
    let work = format!(
        "{subject}: {} of a {size} history ({table}, {store})",
        work.to_lowercase()
    );
    Some(Line::cost(&work, Unit::Seconds, ours, other_name, theirs))
}

fn measure(bench: &Bench, odd: Odd, times: &mut Vec<(Case, f64)>) -> Result<()> {
    for (store, place) in [("live", bench.live()), ("snapshot", odd.load(bench)?)] {
        let mut interfaces = Interfaces::open(bench, odd, &place)?;
        for (user, (size, _)) in SIZES.into_iter().enumerate() {
            for work in WORKS {
                let of_snapshot = place.snapshot.is_some();
                let question = Question {
                    odd,
                    user,
                    work,
                    of_snapshot,
                };
                let (expected, table) = (question.expected(), odd.name);
                let mut row = format!("| {table} | {store} | {size} | {work:?} |");
                for (interface, name) in INTERFACES {
                    let seconds = least_time(&mut interfaces, interface, question, expected)
                        .with_context(|| format!("{row} {name}"))?;
                    row += &format!(" {} |", Unit::Seconds.show(seconds));
                    times.push((
                        Case {
                            table,
                            store,
                            size,
                            work,
                            interface,
                        },
                        seconds,
                    ));
                }
                eprintln!("{row}");
            }
        }
    }
    Ok(())
}

fn least_time(
    interfaces: &mut Interfaces,
    interface: Interface,
    question: Question,
    expected: u64,
) -> Result<f64> {
    let mut times = Vec::new();
    while times.len() < 2 || times.len() < 20 && times.iter().sum::<f64>() < PATIENCE_SECONDS {
        let (seconds, answer) = interfaces.ask(interface, question)?;
        check("a table of an odd shape", answer, expected)?;
        times.push(seconds);
    }
    Ok(times.into_iter().fold(f64::INFINITY, f64::min))
}
