//! Layouts whose `table` is a template.

use super::{encode, text_of};
use crate::{Layout, escape_bytes};

const FIELDS: &str = "at = { type = 'timestamp', unit = 's', width = 10 }
day = { type = 'date', format = '%Y%m%d', column = 'd:day' }";

fn set(table: &str, key: &str, more: &str) -> crate::Result<Layout> {
    Layout::parse(&text_of(key, &format!("{FIELDS}\n{more}")).replacen(
        "'t'",
        &format!("'{table}'"),
        1,
    ))
}

#[test]
fn a_row_goes_to_the_table_of_its_period_in_the_layouts_zone() {
    for (pattern, part) in [
        ("%Y", "2024"),
        ("%y%m", "2412"),
        ("%m_%Y", "12_2024"),
        ("%Gw%V", "2025w01"),
        ("%Y-%m-%d", "2024-12-31"),
        ("%Y%j", "2024366"),
        ("%Y%m%d%H", "2024123123"),
    ] {
        let layout = set(&format!("ns:t_{{at:{pattern}}}_v2"), "{at}", "").unwrap();
        let (set, name) = (layout.table_set().unwrap(), format!("ns:t_{part}_v2"));
        let write = encode(&layout, &[("at", "2025-01-01T04:59:59Z")]).unwrap();
        let tag = set.tag_of(&write.key);
        assert_eq!((set.tag(&name), set.table(tag)), (Some(tag), Some(name)));
        assert_eq!(set.own_key(&write.key), b"1735707599");
        for other in [
            format!("ns:t_{part}"),
            format!("ns:t_{part}x_v2"),
            format!("t_{part}_v2"),
        ] {
            assert_eq!(set.tag(&other), None, "{other}");
        }
    }
}

/// Cursors and indexes hold them.
#[test]
fn set_keys_never_change() {
    let key = |table, key, more| {
        let write = encode(
            &set(table, key, more).unwrap(),
            &[("at", "2024-01-01T05:00:00Z")],
        );
        escape_bytes(&write.unwrap().key)
    };
    // The month is the 24,276th, which is 0x5ED4. The time's digits hash to an odd number.
    let hashed = "s = { hash = 'java-string', of = '{at}', buckets = 2 }";
    assert_eq!(key("t{at:%Y%m}", "{at}", ""), r"\x00\x00^\xD41704085200");
    assert_eq!(key("t{s}", "{at}", hashed), r"\x00\x00\x00\x011704085200");
    assert_eq!(
        key("t{at:%Y%m}", "{s}{at}", hashed),
        r"\x80\x01\x00\x00^\xD41704085200\x00\x01\x80\x0111704085200"
    );
}

#[test]
fn the_table_after_a_skipped_hour_is_beside_the_one_before_it() {
    let layout = set("t{at:%Y%m%d%H}", "{at}", "").unwrap();
    let set = layout.table_set().unwrap();
    let near = set.near(set.tag("t2024031001").unwrap());
    assert!(near.contains(&set.tag("t2024031003").unwrap()));
}

#[test]
fn what_cannot_be_a_set_is_refused_by_name() {
    for (table, more, words) in [
        ("t{at:%m}", "", "does not name one year, month"),
        ("t{at:%Y%m%d%H%M}", "", "does not name one year, month"),
        ("t{at:%Y%W}", "", "ISO week"),
        ("t{at:%Y%U}", "", "ISO week"),
        ("t{at:%Y%V}", "", "ISO week"),
        ("t{at:%Y/%m}", "", "t2025/01"),
        ("t{at:%Y", "", "one whole placeholder"),
        (
            "t{at:%Y}_{s}",
            "s = { buckets = 2 }",
            "by time and by shard at once",
        ),
        ("t{at}", "", "`at` cannot pick a table"),
        ("t{day:%Y%m%d%H}", "", "`day` cannot pick a table"),
        ("t{when:%Y}", "", "`when`"),
        ("t{s}", "s = { values = ['a', 'b c'] }", "tb c"),
    ] {
        let error = set(table, "{at}", more).unwrap_err().to_string();
        assert!(error.contains(words), "{table}: {error}");
    }
}
