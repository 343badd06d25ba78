//! Small tables on which hand-written paging code loses rows without a word.

use std::fmt::Write;

use crate::support::{Scratch, assert_has, field};

on_both_stores!(
    an_undelimited_user_is_not_a_prefix,
    a_time_range_includes_both_its_ends,
    orders_match_by_whole_days_and_whole_fields,
    pages_are_full_across_regions,
    a_wide_row_is_one_row,
    the_later_record_wins,
    a_key_that_cannot_be_read_back_is_refused,
    any_bytes_and_long_numbers_come_back_exactly,
);

const MAX: i64 = i64::MAX;

fn an_undelimited_user_is_not_a_prefix(dir: &Scratch) {
    dir.example_layout("events");
    let mut csv = String::from("user,at,uid,kind,points\n");
    for user in ["1", "15", "19", "1922337"] {
        for day in 1..=3 {
            writeln!(csv, "{user},2019-03-0{day}T00:00:00Z,{day},,").unwrap();
        }
    }
    dir.load("events", csv);
    for range in [
        "",
        "--from 1970-01-01 --to 9000-01-01",
        "--from 2019-03-01 --before 2019-03-04",
    ] {
        let query = format!("events.toml --eq user=1 {range}");
        let pages = dir.walk(&format!("{query} --size 2"));
        assert_eq!(
            [field(&pages, "user"), field(&pages, "uid")],
            ["1 1 1", "3 2 1"]
        );
        assert_eq!(dir.count(&query), 3);
    }
}

fn a_time_range_includes_both_its_ends(dir: &Scratch) {
    dir.example_layout("events");
    let mut csv = String::from("user,at,uid,kind,points\n");
    for at in ["09:59:59.999", "10:00:00", "11:00:00", "11:00:00.001"] {
        writeln!(
            csv,
            "u42,2019-03-14T{at}Z,0,{at},\nu42,2019-03-14T{at}Z,{MAX},{at},"
        )
        .unwrap();
    }
    dir.load("events", csv + "u42,2019-03-14T00:00:00Z,7,,\n");
    let from = "events.toml --eq user=u42 --from 2019-03-14T10:00:00Z";
    let page = dir.page(&format!("{from} --to 2019-03-14T11:00:00Z"));
    assert_eq!(
        field([&page], "kind"),
        "11:00:00 11:00:00 10:00:00 10:00:00"
    );
    assert_eq!(field([&page], "uid"), format!("0 {MAX} 0 {MAX}"));
    assert_eq!(
        dir.count(&format!("{from} --before 2019-03-14T11:00:00Z")),
        2
    );

    let oldest = dir.page("events.toml --reverse --size 1 --select _key");
    assert_eq!(
        field([&oldest], "_key"),
        "u4292233704843331758070000000000000000007"
    );
}

fn orders_match_by_whole_days_and_whole_fields(dir: &Scratch) {
    dir.example_layout("orders");
    dir.load(
        "orders",
        "user,date,game,status\nu1,2013-01-01,5,z\nu1,2013-01-02,2,a\nu1,2013-01-02,21,a\n\
         u1,2013-01-02,1,2\nu1,2013-01-09,5,y\nu1,2013-01-10,5,x\n",
    );
    let range = dir.page("orders.toml --eq user=u1 --from 2013-01-02 --to 2013-01-09");
    assert_eq!(field([&range], "status"), "y 2 a a");
    for condition in ["--eq game=2", "--eq user=u1 --where game=2"] {
        let page = dir.page(&format!("orders.toml {condition} --select _key"));
        assert_eq!(field([&page], "_key"), "u1$979869898$2$a");
    }
}

fn pages_are_full_across_regions(dir: &Scratch) {
    dir.layout(
        "t",
        "key = '{user}/{n}'\n[fields]\nuser.type = 'text'\nn = { type = 'int', width = 3 }",
    );
    let said = dir
        .sh("hbpage create t.toml --split-at u/020 --split-at 'u\\x2F040' --split-at u/060")
        .stderr;
    assert_has(&said, &["4 regions"]);
    let numbers: Vec<_> = (1..=80).map(|n| n.to_string()).collect();
    dir.load("t", format!("user,n\nu,{}", numbers.join("\nu,")));

    let pages = dir.walk("t.toml --eq user=u --size 15");
    let sizes: Vec<_> = pages
        .iter()
        .map(|page| page["rows"].as_array().unwrap().len())
        .collect();
    assert_eq!(sizes, [15, 15, 15, 15, 15, 5]);
    assert_eq!(field(&pages, "n"), numbers.join(" "));
    assert_eq!(
        field([&dir.page("t.toml --offset 9 --size 5")], "n"),
        "10 11 12 13 14"
    );
}

fn a_wide_row_is_one_row(dir: &Scratch) {
    let (mut layout, mut header) = (
        String::from("key = '{k}'\n[fields]\nk.type = 'text'\n"),
        String::from("k"),
    );
    for n in 0..250 {
        writeln!(layout, "c{n} = {{ type = 'int', column = 'd:{n}' }}").unwrap();
        write!(header, ",c{n}").unwrap();
    }
    dir.layout("t", &layout);
    let (full, bare) = (",1".repeat(250), ",".repeat(250));
    dir.load("t", format!("{header}\na{full}\nb{bare}\nc{full}\n"));
    let page = dir.page("t.toml --size 2 --total");
    assert_eq!(
        [field([&page], "k"), field([&page], "c249")],
        ["a b", "1 null"]
    );
    assert_eq!(page["total"]["rows"], 3);
}

fn the_later_record_wins(dir: &Scratch) {
    dir.example_layout("orders");
    let said = dir.load(
        "orders",
        "user,date,game,status,amount,note\nu1,2024-03-05,2,paid,1,first\n\
         u2,2024-03-05,2,paid,2,other\nu1,2024-03-05,2,paid,3,\n",
    );
    assert_has(
        &said,
        &[
            "1 record replaced within the file",
            "line 4 replaced line 2",
            "loaded 2 rows",
        ],
    );
    let page = dir.page("orders.toml");
    assert_eq!(
        [field([&page], "amount"), field([&page], "note")],
        ["3 2", "null other"]
    );
}

fn a_key_that_cannot_be_read_back_is_refused(dir: &Scratch) {
    dir.example_layout("orders");
    dir.write("a.csv", "user,date,game,status\na$b,2024-03-05,2,paid\n");
    assert_has(
        &dir.sh_fails(2, "hbpage load orders.toml a.csv"),
        &["a.csv, line 2", "`user`"],
    );
    dir.example_layout("events");
    dir.write(
        "b.jsonl",
        "\n{\"user\":\"u1\",\"at\":\"2024-03-05T00:00:00Z\",\"uid\":-7}\n",
    );
    assert_has(
        &dir.sh_fails(2, "hbpage load events.toml b.jsonl"),
        &["b.jsonl, line 2", "`uid`"],
    );
}

fn any_bytes_and_long_numbers_come_back_exactly(dir: &Scratch) {
    const KEY: &str = r"\x00\xFF\x5C\xE7\x94\xA8\xE6\x88\xB7";
    let layout = "key = '{k}'\n[fields]\nk.type = 'bytes'\nn = { type = 'int', encoding = 'java', column = 'd:n' }";
    dir.layout("t", layout);
    dir.load(
        "t",
        "k,n\n\\x00,1\n\\x00\\xFF\\x5C用户,9007199254740993\nz,3\n",
    );
    let check = |layout: &str| {
        let pages = dir.walk(&format!("{layout}.toml --size 1"));
        assert_eq!(field(&pages, "n"), "1 9007199254740993 3");
        let key = hbpage::unescape_bytes(pages[1]["rows"][0]["k"].as_str().unwrap()).unwrap();
        assert_eq!(key, hbpage::unescape_bytes(KEY).unwrap());
        let back = dir.page(&format!(
            "{layout}.toml --size 1 --cursor {}",
            pages[2]["prev"]
        ));
        assert_eq!(back["rows"], pages[1]["rows"]);
    };
    check("t");
    for format in ["csv", "jsonl"] {
        dir.layout(format, layout);
        dir.sh(&format!(
            "hbpage page t.toml --format {format} | hbpage load {format}.toml -"
        ));
        check(format);
    }
}
