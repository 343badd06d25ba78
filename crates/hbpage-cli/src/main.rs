//! The `hbpage` command.

fn main() {}
