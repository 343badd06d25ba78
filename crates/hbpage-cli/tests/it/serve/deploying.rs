//! The files in `deploy/`, under the real systemd-analyze and nginx.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::process::Child;

use super::checkers::passes;
use super::{Served, items};
use crate::support::{Scratch, assert_has, checkout, wait_until};

const TOKEN: &str = "0123456789abcdef0123456789abcdef";

fn deployed(name: &str) -> String {
    fs::read_to_string(checkout().join("deploy").join(name)).unwrap()
}

#[test]
#[ignore = "needs systemd-analyze"]
fn the_units_are_sound_and_their_commands_run() {
    let dir = Scratch::new();
    let verify = |name: &str, unit: &str| {
        dir.write(
            name,
            unit.replace("/usr/local/bin/hbpage", env!("CARGO_BIN_EXE_hbpage")),
        );
        // It only warns of an unknown setting.
        let line = format!("systemd-analyze verify ./{name} 2>&1 | grep {name} || true");
        passes(dir.shell(&line))
    };
    let [serve, follow] = ["hbpage-serve.service", "hbpage-follow@.service"].map(deployed);
    assert_eq!(verify("serve.service", &serve), "");
    assert_eq!(verify("follow@orders.service", &follow), "");
    assert_ne!(verify("wrong.service", &serve.replace("User=", "Usr=")), "");

    let command = |unit: &str| {
        let mut lines = unit.lines();
        let line = lines.find_map(|it| it.strip_prefix("ExecStart=/usr/local/bin/"));
        line.unwrap().replace("%i", "orders-indexed")
    };
    dir.sh("hbpage demo && cp layouts/orders.toml .");
    dir.write("tokens", format!("shop {TOKEN}"));
    let line = command(&serve).replace(" --listen 127.0.0.1:8080", "");
    assert_eq!(Served::start(&dir, &line).get("/healthz").status, 200);
    dir.sh(&format!("timeout --preserve-status 3 {}", command(&follow)));
}

struct Nginx(Child);

impl Drop for Nginx {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
#[ignore = "needs nginx"]
fn nginx_passes_pages_ids_and_the_break_in_an_export() {
    let dir = Scratch::new();
    let table = items(&dir, 20_000);
    // Under this layout the last row is a misfit, which breaks an export once it has begun.
    let layout = dir.read("items.toml");
    dir.write(
        "bytes.toml",
        layout.replace(r#"owner = { type = "text""#, r#"owner = { type = "bytes""#),
    );
    dir.load("bytes", "user,day,id,owner\ncy,2024-01-01,1,\\xFF\n");
    dir.write("tokens", format!("shop {TOKEN}"));
    let server = Served::start(&dir, "hbpage serve items.toml --token-file tokens");

    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let here = dir.path("").display().to_string();
    let site = deployed("nginx.conf")
        .replace("127.0.0.1:8080", &server.address)
        .replace("listen 443", &format!("listen {address}"))
        .replace("/etc/hbpage/", &here);
    let scratch = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|it| format!("{it}_temp_path {it};"));
    dir.write(
        "nginx.conf",
        format!(
            "daemon off; master_process off; pid pid; events {{}} http {{ {} {site} }}",
            scratch.concat()
        ),
    );
    dir.sh("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout tls.key -out tls.crt \
            -subj /CN=hbpage.example.com");
    let start = "PATH=$PATH:/usr/sbin; exec nginx -e stderr -p $PWD -c nginx.conf";
    let _nginx = Nginx(dir.shell(start).spawn().unwrap());
    wait_until("nginx listens", || TcpStream::connect(address).is_ok());

    let curl = |rest: &str| {
        format!(
            "curl -fsS --noproxy '*' --cacert tls.crt --connect-to ::{address} \
             -H 'Authorization: Bearer {TOKEN}' https://hbpage.example.com{table}/{rest}"
        )
    };
    let page = passes(dir.shell(&curl("page?eq=user=ann -i -H 'X-Request-Id: mine'")));
    assert_has(
        &page,
        &["x-request-id: mine", "rel=\"next\"", r#""user":"ann""#],
    );
    server.wait_for_log(r#"caller=shop request_id="mine""#);
    assert_has(&passes(dir.shell(&curl("count -i"))), &["x-request-id: "]);
    let whole = passes(dir.shell(&curl("export?eq=user=bob")));
    assert_eq!(whole.lines().count(), 20_001);
    let broken = dir.shell(&curl("export")).output().unwrap();
    assert!(!broken.status.success() && broken.stdout.starts_with(b"user,"));
    server.wait_for_log("does not fit the layout");
}
