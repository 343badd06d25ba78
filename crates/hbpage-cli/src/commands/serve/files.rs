//! The files that a server reads when it starts, and again when it reloads.

use std::fs;
use std::path::{Path, PathBuf};

use hbpage::Layout;
use hbpage_server::Token;

use crate::args::read_layout;
use crate::failure::{Failure, Result};

pub struct Files {
    /// Each is a path, or `NAME=PATH`.
    pub layouts: Vec<PathBuf>,
    pub table: Option<String>,
    pub tokens: Option<PathBuf>,
}

impl Files {
    /// Each layout, with the name that it is served under.
    pub fn layouts(&self) -> Result<Vec<(String, Layout)>> {
        let named =
            |name: Option<&str>, layout: Layout| (name.unwrap_or(layout.name()).into(), layout);
        match (self.layouts.as_slice(), self.table.as_deref()) {
            ([], Some(table)) => Ok(vec![named(None, Layout::raw(table)?)]),
            ([_, _, ..], Some(_)) => Err(Failure::request(
                "--table renames one table; give it one layout at most",
            )),
            (arguments, table) => (arguments.iter().map(|it| name_and_path(it)))
                .map(|(name, path)| Ok(named(name, read_layout(path, table)?)))
                .collect(),
        }
    }

    /// Those of the file, or else of the environment.
    pub fn tokens(&self) -> Result<Vec<Token>> {
        let Some(path) = &self.tokens else {
            return Ok(super::default_settings().tokens);
        };
        let text = fs::read_to_string(path).map_err(|cause| cause.to_string());
        text.and_then(|text| Token::read_all(&text))
            .map_err(|cause| {
                let path = path.display();
                Failure::request(format_args!("cannot read the token in {path}: {cause}"))
            })
    }
}

/// A file's own name may hold `=`.
fn name_and_path(argument: &Path) -> (Option<&str>, &Path) {
    let is_name = |name: &str| {
        name.starts_with(char::is_alphanumeric)
            && name
                .chars()
                .all(|c| c.is_alphanumeric() || "_-.:".contains(c))
    };
    match argument.to_str().and_then(|text| text.split_once('=')) {
        Some((name, path)) if is_name(name) && !argument.exists() => (Some(name), Path::new(path)),
        _ => (None, argument),
    }
}
