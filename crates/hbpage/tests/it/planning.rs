//! What conditions become, and what is said of wrong ones. No store is needed.

use hbpage::{Explanation, Layout, Query};

fn layout(name: &str) -> Layout {
    Layout::load(format!(
        "{}/../../layouts/{name}.toml",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}

fn explain(name: &str, condition: &str) -> Explanation {
    Query::new()
        .filter(condition)
        .explain(&layout(name))
        .unwrap()
}

#[test]
fn leading_key_fields_become_ranges_and_need_no_filter() {
    let plan = explain(
        "orders",
        "user in (u1, u2) and date between 2013-01-02 and 2013-01-05",
    );
    assert_eq!(
        plan.ranges,
        [
            r#"from "u1$979869895" to before "u1$979869899""#,
            r#"from "u2$979869895" to before "u2$979869899""#
        ]
    );
    assert!(
        plan.server.is_empty() && plan.client.is_empty() && plan.warnings.is_empty(),
        "{plan}"
    );

    let plan = explain(
        "orders",
        "(user = a and date = 2013-01-02 and game = 2) or user = b",
    );
    assert_eq!(
        plan.ranges,
        [
            r#"keys that start with "a$979869898$2$""#,
            r#"keys that start with "b$""#
        ]
    );
    assert!(plan.server.is_empty(), "{plan}");
    assert_eq!(explain("orders", "user = 'a$b'").range_count, 0);
}

#[test]
fn the_server_filters_what_bytes_can_decide() {
    let plan = explain(
        "orders",
        "user = u1 and game = 2 and note != x and amount > 5",
    );
    assert_eq!(
        plan.server,
        [
            "game = '2'",
            "note != 'x'",
            "drops some of the rows that fail amount > '5'"
        ]
    );
    assert!(
        plan.client.len() == 1 && plan.client[0].starts_with("amount > '5'"),
        "{plan}"
    );
}

#[test]
fn hashes_narrow_only_when_their_inputs_are_given() {
    assert_eq!(
        explain("calls", "phone = 13812345678").ranges,
        [r#"keys that start with "4c01_87654321831""#]
    );
    assert_eq!(explain("recipes/bucket-number", "user = user42").buckets, 1);
    assert_eq!(explain("salted", "user = u1").buckets, 8);
}

#[test]
fn a_full_scan_is_warned_of_with_its_remedy() {
    for (name, condition, field) in [
        ("orders", "note = x", "`user`"),
        ("calls", "seconds > 5", "`phone`"),
        ("salted", "final = true", "`user`"),
    ] {
        let warnings = explain(name, condition).warnings;
        assert!(
            warnings[0].contains("full scan") && warnings[0].contains(field),
            "{warnings:?}"
        );
    }
    let sought = explain("orders", "date = 2024-03-01");
    assert!(
        sought.warnings.is_empty() && sought.notes[0].contains("seeks"),
        "{sought}"
    );
}

#[test]
fn a_date_is_its_whole_day_across_a_clock_change() {
    let berlin = "table = 't'\nkey = '{at}'\ntime = 'at'\ntimezone = 'Europe/Berlin'\n[fields]\nat = { type = 'timestamp', unit = 's' }";
    let plan = Query::new()
        .from("2024-03-31")
        .to("2024-03-31")
        .explain(&Layout::parse(berlin).unwrap())
        .unwrap();
    // 23 hours.
    assert_eq!(plan.ranges, [r#"from "1711839600" to before "1711922400""#]);
}

#[test]
fn a_time_of_day_takes_in_the_days_of_a_date_field_that_it_touches() {
    let ranges = |query: Query| {
        query
            .eq("user", "u")
            .explain(&layout("orders"))
            .unwrap()
            .ranges
    };
    let whole_days = ranges(Query::new().from("2024-03-01").to("2024-03-05"));
    assert_eq!(
        ranges(
            Query::new()
                .from("2024-03-01 12:00")
                .before("2024-03-05T00:00:01")
        ),
        whole_days
    );
    assert_eq!(
        ranges(
            Query::new()
                .from("2024-02-29T16:00:00Z")
                .before("2024-03-06T00:00")
        ),
        whole_days
    );
}

#[test]
fn wrong_conditions_name_the_place_and_the_remedy() {
    let refusal = |query: Query| query.explain(&layout("orders")).unwrap_err();
    for (condition, place, words) in [
        (
            "user = u1 and staus = paid",
            "staus",
            "did you mean `status`",
        ),
        ("amount > ten", "ten", "amount"),
        ("date = 01/02/2024", "01/02/2024", "date"),
        ("amount like '1%'", "amount", "text and bytes"),
        ("note matches '('", "'('", "bad regex"),
        ("amount between 9 and 1", "9", "backward"),
    ] {
        let error = refusal(Query::new().filter(condition));
        let (text, span) = error.place().unwrap();
        assert!(
            &text[span] == place && error.message().contains(words),
            "{error}"
        );
    }
    assert!(
        refusal(Query::new().filter("note = 用户 and x = 1"))
            .to_string()
            .ends_with("\n  note = 用户 and x = 1\n                  ^")
    );
    for (from, to) in [
        ("2024-03-02", "2024-03-01"),
        ("2024-03-01T10:00", "2024-03-01T09:00"),
    ] {
        let error = refusal(Query::new().from(from).to(to));
        assert!(error.message().contains("runs backward"), "{error}");
    }
    assert!(
        refusal(Query::new().from("soon"))
            .message()
            .starts_with("`from`")
    );
    // Neither a value nor one condition can reach into another.
    assert_eq!(
        Query::new()
            .eq("user", "a' or user = 'b")
            .explain(&layout("orders"))
            .unwrap()
            .range_count,
        1
    );
    assert!(
        refusal(
            Query::new()
                .eq("user", "a")
                .filter("user = a) or (user = b")
        )
        .message()
        .contains("never opened")
    );
}

fn hashed(prefix: &str, user: &str) -> Layout {
    let fields = format!("p = {{ of = '{{user}}', {prefix} }}\nuser = {{ type = 'text' {user} }}");
    Layout::parse(&format!(
        "table = 't'\nkey = '{{p}}_{{id}}'\n[fields]\nid = {{ type = 'text' }}\n{fields}"
    ))
    .unwrap()
}

#[test]
fn only_a_long_hash_stands_in_for_a_field_that_is_not_stored() {
    let one_user = |prefix| Query::new().eq("user", "a").explain(&hashed(prefix, ""));
    assert_eq!(one_user("hash = 'md5', width = 8").unwrap().range_count, 1);
    for short in [
        "hash = 'md5', width = 7",
        "hash = 'java-string', buckets = 2, width = 1",
    ] {
        let error = one_user(short).unwrap_err();
        assert!(
            error.message().contains("cannot tell its values apart"),
            "{error}"
        );
    }
}

#[test]
fn a_full_scan_is_not_blamed_on_an_input_that_cannot_narrow_it() {
    let layout = hashed("hash = 'md5', width = 4", ", column = 'd:user'");
    let plan = Query::new().eq("user", "a").explain(&layout).unwrap();
    assert!(
        plan.to_string().contains("add a condition on `_key`"),
        "{plan}"
    );
}
