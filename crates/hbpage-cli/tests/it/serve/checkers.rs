//! The server as other programs see it: schemathesis, a generated client and the manual's examples.

use std::process::Command;

use super::Served;
use crate::support::{Scratch, assert_has, checkout};

#[track_caller]
pub(super) fn passes(mut command: Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|cause| panic!("cannot run {command:?}: {cause}"));
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{command:?}\n{stdout}{stderr}");
    stdout.into()
}

#[test]
#[ignore = "needs Python"]
fn the_api_keeps_to_its_openapi_document() {
    let dir = Scratch::new();
    // Few rows, since some exports will ask for one row a second.
    dir.sh("head -n 3 examples/orders.csv | hbpage load layouts/orders.toml -");
    dir.write(
        "events.csv",
        "user,at,uid,kind,points\nu1,2024-03-05T10:00:00Z,7,login,3\n",
    );
    dir.sh("hbpage load layouts/events.toml events.csv");
    let server = Served::start(
        &dir,
        "HBPAGE_TOKEN=t hbpage serve layouts/orders.toml layouts/events.toml",
    );
    let mut schemathesis = Command::new(checkout().join("target/python-env/bin/schemathesis"));
    schemathesis.current_dir(dir.path(".")).arg("--config-file");
    schemathesis.arg(checkout().join("crates/hbpage-server/tests/schemathesis.toml"));
    schemathesis.args(["run", &format!("http://{}/openapi.json", server.address)]);
    passes(schemathesis);

    // Every route's answer was held against its schema, not only its refusals.
    let log = server.log();
    for route in [
        "page", "count", "export", "explain", "summary", "timeline", "row", "storage",
    ] {
        assert_has(&log, &[&format!("/{route}\" status=200")]);
    }
    assert!(
        !log.contains("status=5") && !log.contains("panicked"),
        "{log}"
    );
}

#[test]
#[ignore = "needs Java and Maven"]
fn a_generated_java_client_pages_and_exports() {
    let dir = Scratch::new();
    let server = Served::start(&dir, "HBPAGE_TOKEN=t hbpage demo --serve");
    let document = server.send("GET", "/openapi.json", &[("Authorization", "Bearer t")], "");
    dir.write("openapi.json", document.text);
    let [script, program] = ["testbed/jar", "testbed/Generated.java"].map(|it| checkout().join(it));
    let (script, program, address) = (script.display(), program.display(), &server.address);
    let run = format!("java -cp $({script} client openapi.json) {program} http://{address}");
    assert_eq!(
        passes(dir.shell(&run)),
        "1234 rows by GET, 1234 by POST, 1235 lines, 400 invalid_request\n"
    );
}

#[test]
#[ignore = "needs curl, Python and Java"]
fn the_manuals_examples_run() {
    let dir = Scratch::new();
    let server = Served::start(&dir, "hbpage demo --serve");
    let manual = std::fs::read_to_string(checkout().join("docs/http.md")).unwrap();
    let manual = manual.replace("localhost:8080", &server.address);
    for (opening, file, program, expected) in [
        (
            "```sh\ncurl",
            "example.sh",
            "bash -e",
            r#"{"rows":1234,"exact":true"#,
        ),
        ("```python\n", "example.py", "python3", "1234 orders"),
        ("```java\n", "Example.java", "java", "13 pages"),
    ] {
        let block = &manual[manual.find(opening).unwrap()..];
        let (_, code) = block.split_once('\n').unwrap();
        dir.write(file, code.split_once("```").unwrap().0);
        assert_has(
            &passes(dir.shell(&format!("{program} {file}"))),
            &[expected],
        );
    }
    assert_eq!(dir.read("u1.csv").lines().count(), 1235);
}
