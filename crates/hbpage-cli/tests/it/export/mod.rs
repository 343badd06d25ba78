//! `hbpage export`.

mod command;
mod formats;
mod partitions;
mod resume;

use std::fs;
use std::process::Command;

use crate::support::{Scratch, checkout};

/// Writes `notes.toml` and loads its table, in three regions: ids from 0, each with a note of
/// `size` bytes. The count of the row `misfit` is not a number.
pub fn load_notes(dir: &Scratch, rows: usize, size: usize, misfit: Option<usize>) {
    dir.layout(
        "notes",
        r#"key = "{id}"
        [fields]
        id = { type = "int", width = 5 }
        count = { type = "int", column = "d:count" }
        note = { type = "text", column = "d:note" }"#,
    );
    let lax = dir
        .read("notes.toml")
        .replace(r#""int", column"#, r#""text", column"#);
    dir.write("lax.toml", lax);
    let (first, second) = (rows / 3, rows * 2 / 3);
    dir.sh(&format!(
        "hbpage create notes.toml --split-at {first:05} --split-at {second:05}"
    ));
    let records = (0..rows).map(|id| {
        let count = if misfit == Some(id) {
            "many".into()
        } else {
            id.to_string()
        };
        format!("{id},{count},{}\n", note(id, size))
    });
    dir.load(
        "lax",
        "id,count,note\n".to_owned() + &records.collect::<String>(),
    );
}

/// Writes `t.toml` and loads ann's rows, of 200 kB each. One row of ann_lee is stored after them.
pub fn load_longer_ids(dir: &Scratch, rows: usize) {
    dir.layout(
        "t",
        "key = '{user}_{at}'\n[fields]\nuser = { type = 'text' }\n\
         at = { type = 'int', width = 4 }\nnote = { type = 'text', column = 'd:note' }",
    );
    let holding = "'text', holds_delimiter = true }";
    dir.write("lax.toml", dir.read("t.toml").replace("'text' }", holding));
    let records = (0..rows).map(|at| format!("ann,{at},{}\n", note(at, 200_000)));
    let records: String = records.collect();
    dir.load("lax", format!("user,at,note\n{records}ann_lee,1,hers\n"));
}

fn note(id: usize, size: usize) -> String {
    format!("{id:04}x").repeat(size / 5)
}

/// The names in the directory that begin with `out`.
fn outputs(dir: &Scratch) -> Vec<String> {
    let entries = fs::read_dir(dir.path(".")).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.filter(|name| name.starts_with("out")).collect();
    names.sort();
    names
}

/// What `read_back.py` makes of a file.
pub fn read_back(dir: &Scratch, name: &str) -> String {
    let output = Command::new(checkout().join("target/python-env/bin/python"))
        .arg(checkout().join("crates/hbpage-cli/tests/it/export/read_back.py"))
        .arg(dir.path(name))
        .output()
        .expect("this test needs Python's readers: run testbed/python-env");
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}
