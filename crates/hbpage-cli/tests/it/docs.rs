//! Runs the `console` blocks of the README and the docs.
//!
//! Each file gets a scratch directory in which `hbpage demo` has run. A line that starts with `$ `
//! is a command for bash, and the lines below it are what it prints, on either stream; if there
//! are none, anything may be printed. It must succeed, unless one of them starts with `error`.
//! `...` stands for any text within a line or, alone on its line, for any number of lines.

use std::fs;

use crate::support::{Scratch, checkout};

#[derive(Debug, PartialEq)]
struct Example<'a> {
    line: usize,
    command: String,
    shown: Vec<&'a str>,
}

fn examples(markdown: &str) -> Vec<Example<'_>> {
    let mut examples: Vec<Example<'_>> = Vec::new();
    let (mut in_console, mut has_command) = (false, false);
    for (line, text) in (1..).zip(markdown.lines()) {
        if let Some(language) = text.trim_start().strip_prefix("```") {
            (in_console, has_command) = (language.trim() == "console", false);
        } else if !in_console {
        } else if let Some(command) = text.strip_prefix("$ ") {
            has_command = true;
            examples.push(Example {
                line,
                command: command.into(),
                shown: Vec::new(),
            });
        } else {
            assert!(
                has_command,
                "line {line}: a console block must open with `$ `"
            );
            let example = examples.last_mut().unwrap();
            match example.shown.is_empty() && example.command.ends_with('\\') {
                true => example.command += &format!("\n{text}"),
                false => example.shown.push(text),
            }
        }
    }
    examples
}

fn line_matches(shown: &str, printed: &str) -> bool {
    let Some((head, tail)) = shown.split_once("...") else {
        return shown == printed;
    };
    printed.strip_prefix(head).is_some_and(|rest| {
        (0..=rest.len()).any(|at| rest.get(at..).is_some_and(|rest| line_matches(tail, rest)))
    })
}

fn lines_match(shown: &[&str], printed: &[&str]) -> bool {
    match (shown, printed) {
        ([], printed) => printed.is_empty(),
        (["...", shown @ ..], _) => {
            (0..=printed.len()).any(|at| lines_match(shown, &printed[at..]))
        }
        ([first, shown @ ..], [line, printed @ ..]) => {
            line_matches(first, line) && lines_match(shown, printed)
        }
        (_, []) => false,
    }
}

fn output_matches(shown: &str, printed: &str) -> bool {
    let [shown, printed] = [shown, printed].map(|text| {
        text.trim_end()
            .lines()
            .map(str::trim_end)
            .collect::<Vec<_>>()
    });
    shown.is_empty() || lines_match(&shown, &printed)
}

/// What is wrong with the example, if anything.
fn fault(dir: &Scratch, example: &Example<'_>) -> Option<String> {
    let output = dir
        .shell(&format!("exec 2>&1\n{}", example.command))
        .output()
        .unwrap();
    let (shown, printed) = (
        example.shown.join("\n"),
        String::from_utf8_lossy(&output.stdout),
    );
    let should_fail = example.shown.iter().any(|line| line.starts_with("error"));
    let is_sound = output.status.success() != should_fail && output_matches(&shown, &printed);
    (!is_sound).then(|| {
        format!(
            "$ {}\n{shown}\n--- but with {}, it printed ---\n{printed}",
            example.command, output.status
        )
    })
}

#[test]
fn every_console_block_does_what_it_shows() {
    let folders = [checkout(), checkout().join("docs")].map(|folder| fs::read_dir(folder).unwrap());
    let (mut faults, mut commands) = (Vec::new(), 0);
    for path in folders
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path())
    {
        if path.extension().is_none_or(|extension| extension != "md") {
            continue;
        }
        let markdown = fs::read_to_string(&path).unwrap();
        let dir = std::cell::LazyCell::new(|| {
            let dir = Scratch::new();
            dir.ok(&["demo"]);
            dir
        });
        for example in examples(&markdown) {
            commands += 1;
            let place = format!("{}:{}", path.file_name().unwrap().display(), example.line);
            faults.extend(fault(&dir, &example).map(|fault| format!("{place}\n{fault}")));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(commands > 0);
}

#[test]
fn a_block_that_shows_something_else_is_caught() {
    let dir = Scratch::new();
    let is_sound = |block: &str| {
        let markdown = format!("```sh\n$ false\n```\n```console\n{block}\n```\n$ false");
        examples(&markdown)
            .iter()
            .all(|example| fault(&dir, example).is_none())
    };
    for block in [
        "$ seq 9",
        "$ seq 9 \\\n  | tail -1\n9\n\n$ true",
        "$ seq 9\n1\n...\n9",
        "$ echo took 12 ms >&2\ntook ... ms",
        "$ echo error: no; false\nerror: ...",
    ] {
        assert!(is_sound(block), "{block}");
    }
    for block in [
        "$ false",
        "$ false | cat",
        "$ seq 3\n1\n2",
        "$ seq 9\n...\n8",
        "$ seq 2\n1...2",
        "$ echo error: no\nerror: no",
    ] {
        assert!(!is_sound(block), "{block}");
    }
}
