//! `browse` on a terminal, which util-linux's `script` provides.
#![cfg(target_os = "linux")]

use std::io::Write;
use std::process::Stdio;

use crate::support::{Scratch, wait_until};

#[test]
fn pages_filters_and_gives_the_terminal_back() {
    const LEAVE_ALTERNATE_SCREEN: &str = "\x1b[?1049l";
    let dir = Scratch::new();
    dir.sh("hbpage load layouts/orders.toml examples/orders.csv; touch screen");
    let line =
        "script -qec 'stty rows 8 cols 80; hbpage browse layouts/orders.toml' /dev/null > screen";
    let mut browse = dir.shell(line).stdin(Stdio::piped()).spawn().unwrap();
    let mut keyboard = browse.stdin.take().unwrap();
    for (keys, shown) in [
        ("", "rows 1-4 of 7, page 1 of 2"),
        ("n", "rows 5-7 of 7, page 2 of 2"),
        ("/usr = bob\r", "did you mean `user`?"),
        ("\x04\x04\x04user\r", "rows 1-2 of 2"),
        ("\r", "Fields"),
        ("qq", LEAVE_ALTERNATE_SCREEN),
    ] {
        keyboard.write_all(keys.as_bytes()).unwrap();
        wait_until(&format!("the screen shows {shown:?}"), || {
            String::from_utf8_lossy(&std::fs::read(dir.path("screen")).unwrap()).contains(shown)
        });
    }
    assert!(browse.wait().unwrap().success());
}
