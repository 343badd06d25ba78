//! Known bytes, in both directions.

use super::*;
use crate::escape_bytes;
use crate::layout::{Formula, Sign};

fn hex(bytes: &[u8]) -> String {
    let pairs: Vec<_> = bytes.iter().map(|byte| format!("{byte:02X}")).collect();
    pairs.join(" ")
}

#[track_caller]
fn assert_stored(attributes: &str, typed: &str, expected: &str, spell: fn(&[u8]) -> String) {
    for field in [key_field(attributes), cell_field(attributes)] {
        let value = field.parse(typed).unwrap();
        let stored = field.codec.write(&value).unwrap();
        assert_eq!(spell(&stored), expected, "{attributes}: {typed}");
        assert_eq!(field.read(&stored).unwrap(), value, "{attributes}: {typed}");
    }
}

#[test]
fn text_encodings() {
    #[rustfmt::skip]
    let cases = [
        ("type='timestamp', unit='ms', subtract_from='max'", "1700000000000", "9223370336854775807"),
        ("type='timestamp', unit='ms', subtract_from=9999999999999", "1700000000000", "8299999999999"),
        ("type='timestamp', unit='s'", "1999-01-01T00:00Z", "0915148800"),
        ("type='timestamp', unit='us', width=19", "1970-01-01T00:00:01Z", "0000000000001000000"),
        ("type='date', format='%Y%m%d', subtract_from=99999999", "2023-11-14", "79768885"),
        ("type='date', unit='s'", "2024-03-05", "1709614800"),
        ("type='date', format='%y%m%d'", "2099-03-05", "990305"),
        ("type='date', format='%Y%m'", "2024-03-01", "202403"),
        ("type='date', format='%d/%m/%Y'", "05/03/2024", "05/03/2024"),
        ("type='date', format='%d%b%Y'", "2024-03-05", "05Mar2024"),
        ("type='date'", "2024-03-05", "2024-03-05"),
        ("type='timestamp', format='%F %T%.3f'", "2024-03-05T14:30:00.12Z", "2024-03-05 09:30:00.120"),
        ("type='timestamp', format='%Y%m%d%H%M%S%6f'", "2024-03-05 09:30:00.000007", "20240305093000000007"),
        ("type='timestamp', format='%Y%m%d%H%M%S', reverse_chars=true", "2024-03-05 09:30", "00039050304202"),
        ("type='timestamp', format='%FT%T%:z'", "2024-07-01T12:00Z", "2024-07-01T08:00:00-04:00"),
        ("type='text', reverse_chars=true", "13812345678", "87654321831"),
        ("type='text', reverse_chars=true", "a用", r"\xE7\x94\xA8a"),
        ("type='text', width=5, pad={left='0'}, reverse_chars=true", "123", "32100"),
        (r"type='text', width=4, pad={right='\x00'}", "ab", r"ab\x00\x00"),
        ("type='int', width=5, reverse_chars=true", "120", "02100"),
        ("type='int', width=3, pad={left='0'}", "0", "000"),
        ("type='int', width=3, pad={left=' '}", "7", "  7"),
        ("type='decimal', width=7", "12.50", "0012.50"),
        ("type='float'", "1.5", "1.5"),
        ("type='bool'", "Yes", "true"),
    ];
    for (attributes, typed, expected) in cases {
        assert_stored(attributes, typed, expected, escape_bytes);
    }
}

#[test]
fn java_and_phoenix_encodings() {
    #[rustfmt::skip]
    let cases = [
        ("java", "type='int', width=4", "-2", "FF FF FF FE"),
        ("java", "type='int'", "9007199254740993", "00 20 00 00 00 00 00 01"),
        ("java", "type='timestamp', unit='ms', subtract_from='max'", "1700000000000", "7F FF FE 74 30 1A 97 FF"),
        ("java", "type='timestamp', unit='ms', subtract_from='max'", "-1", "80 00 00 00 00 00 00 00"),
        ("java", "type='timestamp', unit='s', width=4", "1699999200", "65 53 ED E0"),
        ("java", "type='date', format='%Y%m%d', width=4", "2024-03-05", "01 34 D7 B1"),
        ("java", "type='float'", "-1.5", "BF F8 00 00 00 00 00 00"),
        ("java", "type='float', width=4", "0.1", "3D CC CC CD"),
        ("java", "type='bool'", "true", "FF"),
        ("java", "type='decimal'", "12.34", "00 00 00 02 04 D2"),
        ("java", "type='decimal'", "-1.28", "00 00 00 02 80"),
        ("java", "type='decimal'", "-18446744073709551616", "00 00 00 00 FF 00 00 00 00 00 00 00 00"),
        ("phoenix", "type='int', width=4", "1", "80 00 00 01"),
        ("phoenix", "type='int', width=4", "-1", "7F FF FF FF"),
        ("phoenix", "type='float'", "1.5", "BF F8 00 00 00 00 00 01"),
        ("phoenix", "type='timestamp'", "1700000000000", "80 00 01 8B CF E5 68 00"),
        ("phoenix", "type='timestamp', descending=true", "1700000000000", "7F FF FE 74 30 1A 97 FF"),
        ("phoenix", "type='timestamp', width=12", "2023-11-14T22:13:20.000000258Z", "80 00 01 8B CF E5 68 00 00 00 01 02"),
        ("phoenix", "type='bool'", "true", "01"),
        ("phoenix", "type='decimal'", "0", "80"),
        ("phoenix", "type='decimal'", "1", "C1 02"),
        ("phoenix", "type='decimal'", "1.50", "C1 02 33"),
        ("phoenix", "type='decimal'", "-1", "3E 64 66"),
        ("phoenix", "type='text', descending=true", "ab", "9E 9D"),
    ];
    for (encoding, attributes, typed, expected) in cases {
        assert_stored(
            &format!("encoding='{encoding}', {attributes}"),
            typed,
            expected,
            hex,
        );
    }
}

#[test]
fn the_example_layouts_build_their_keys() {
    let key = |name, typed: &[_]| escape_bytes(&encode(&example(name), typed).unwrap().key);
    assert_eq!(
        key(
            "events",
            &[("user", "u42"), ("at", "1552521600000"), ("uid", "7")]
        ),
        "u4292233704843331758070000000000000000007"
    );
    assert_eq!(
        key(
            "orders",
            &[
                ("user", "u1"),
                ("date", "2013-01-02"),
                ("game", "2"),
                ("status", "a")
            ]
        ),
        "u1$979869898$2$a"
    );
    assert_eq!(
        key(
            "calls",
            &[("phone", "13812345678"), ("at", "2024-03-05T01:30:00Z")]
        ),
        "4c01_87654321831_20240305093000"
    );
}

#[test]
fn the_signs_tell_hashes_apart() {
    let cases: [(_, &[u8], _); 6] = [
        (Formula::JavaBytes, b"a", [8, 8, 8]),
        (Formula::JavaBytes, b"\xFF", [0, 0, 0]),
        (Formula::JavaBytes, b"user0001", [7, 1, 3]),
        (Formula::JavaBytes, b"\x80\x00\x00\x01", [6, 2, 4]),
        (Formula::JavaString, b"user42", [7, 1, 3]),
        (Formula::Value, b"-7", [7, 1, 3]),
    ];
    for (formula, input, expected) in cases {
        let buckets = [Sign::Abs, Sign::Mask, Sign::Floor]
            .map(|sign| formula.remainder(formula.hash(input).unwrap(), sign, 10));
        assert_eq!(buckets, expected, "{input:?}");
    }
}

#[test]
fn a_hash_takes_plain_or_stored_inputs() {
    let fields = "u = { type = 'text', reverse_chars = true }\nh = { hash = 'md5', width = 4";
    for (of, typed) in [
        (", of = '{u}'", "user42"),
        (", of = '{u:stored}'", "24resu"),
        ("", "24resu"),
    ] {
        let layout = layout("{h}_{u}", &format!("{fields}{of} }}"));
        let key = encode(&layout, &[("u", typed)]).unwrap().key;
        assert!(key.starts_with(b"fd86_"), "{of}");
        let hash = &layout.hashes()[0];
        assert!(hash.holds(&layout, &key));
        assert!(!hash.holds(&layout, &[b"0", &key[1..]].concat()));
        let expected = (!of.is_empty()).then(|| b"fd86".to_vec());
        assert_eq!(hash.stored(&layout, &[Value::Text(typed.into())]), expected);
    }
}

#[test]
fn a_hash_may_pick_from_listed_values_by_a_field_that_is_not_stored() {
    let fields = "b = { hash = 'value', of = '{n}', values = ['x', 'yy', 'z'] }\nn = { type = 'int' }\nk = { type = 'text' }";
    let layout = layout("p/{b}/{k}", fields);
    assert_eq!(
        encode(&layout, &[("n", "7"), ("k", "a")]).unwrap().key,
        b"p/yy/a"
    );
    assert!(layout.hashes()[0].holds(&layout, b"p/z/a"));
    assert_eq!(layout.split_keys(3).unwrap(), [&b"p/yy/"[..], b"p/z/"]);
}

#[test]
fn regions_share_a_prefix_evenly() {
    assert_eq!(example("salted").split_keys(4).unwrap(), [[2], [4], [6]]);
    assert_eq!(example("calls").split_keys(3).unwrap(), [b"5555", b"aaaa"]);
    assert!(example("orders").split_keys(1).unwrap().is_empty());
    for (name, regions) in [("orders", 2), ("salted", 9)] {
        let error = example(name).split_keys(regions).unwrap_err();
        let error = error.with_flags();
        assert!(error.message().contains("--split-at"), "{error}");
    }
}

#[test]
fn values_that_would_not_read_back_are_refused() {
    #[rustfmt::skip]
    let cases = [
        ("{f}${k}", "type='text'", "a$b", "holds the delimiter `$`"),
        ("{f}__{k}", "type='text'", "a_", "holds the delimiter `__`"),
        ("{f}{k}", "type='int', width=19", "-7", "negative digits"),
        ("{f}_{k}", "type='int'", "-7", "negative digits"),
        ("{f}{k}", "type='int', width=2", "100", "width is 2"),
        ("{f}{k}", "type='int', encoding='java', width=1", "128", "does not fit"),
        ("{f}{k}", "type='text', width=3", "ab", "with no `pad`"),
        ("{f}{k}", "type='text', width=3, pad={left='0'}", "07", "read back as `7`"),
        ("{f}{k}", "type='timestamp', unit='s'", "2024-03-05T00:00:00.5Z", "read back as"),
        ("{f}{k}", "type='timestamp', format='%F %T'", "2024-11-03T01:30-05:00", "01:30:00-04:00"),
        ("{f}{k}", "type='date', format='%y%m%d'", "1999-12-31", "negative digits"),
        ("{f}{k}", "type='float', encoding='java', width=4", "0.123456789012", "read back as"),
        ("{k}{f}", "type='timestamp', unit='ms', encoding='java'", "1969-12-31T00:00Z", "1970 to 9999"),
        (r"{k}\x00{f}", "type='text', encoding='phoenix'", "", "null"),
        (r"{f}\xFF{k}", "type='text', encoding='phoenix', descending=true", "", "null"),
        ("{k}_{f}", "type='text'", &"x".repeat(32_766), "HBase allows 1 to 32767"),
    ];
    for (key, attributes, typed, cause) in cases {
        let layout = layout(
            key,
            &format!("f = {{ {attributes} }}\nk = {{ type = 'text' }}"),
        );
        let error = encode(&layout, &[("f", typed), ("k", "k")]).unwrap_err();
        assert_eq!(error.field, "f");
        assert!(error.message.contains(cause), "{attributes}: {error}");
    }
    let error = encode(&example("orders"), &[("user", "u1")]).unwrap_err();
    assert!(error.message.contains("no value"), "{error}");
}

#[test]
fn a_prefix_of_unknown_formula_is_not_written() {
    let layout = layout("{b}{k}", "b = { buckets = 4 }\nk = { type = 'text' }");
    assert!(
        layout
            .check_writable()
            .unwrap_err()
            .message()
            .contains("`hash`")
    );
    assert_eq!(encode(&layout, &[("k", "a")]).unwrap_err().field, "b");
    assert!(Layout::raw("t").unwrap().check_writable().is_err());
    example("salted").check_writable().unwrap();
}

#[test]
fn a_row_with_no_values_gets_a_marker_that_no_field_reads() {
    let layout = layout(
        "{k}",
        "k = { type = 'text' }\nv = { type = 'int', column = 'e:_0' }",
    );
    let cells = |typed: &[_]| -> Vec<_> {
        let cells = encode(&layout, typed).unwrap().cells.into_iter();
        cells
            .map(|(column, value)| (escape_bytes(&column.qualifier), value))
            .collect()
    };
    assert_eq!(
        cells(&[("k", "a")]),
        [("_0".into(), None), ("_00".into(), Some(vec![]))]
    );
    assert_eq!(
        cells(&[("k", "a"), ("v", "1")]),
        [("_0".into(), Some(b"1".to_vec()))]
    );
}

/// Cursors and page maps hold hashes of these.
#[test]
fn definitions_keep_their_spelling() {
    let key = "zone Asia/Shanghai\nfield digest md5 hex width=4 of={phone}\nliteral _\n\
        field phone text text width=11 reverse_chars\nliteral _\n\
        field at timestamp text width=14 format=%Y%m%d%H%M%S\n";
    assert_eq!(example("calls").key_definition(), key);
    let whole = format!("table calls\ntime at\n{key}column c:seconds field seconds int text\n");
    assert_eq!(example("calls").definition(), whole);
    assert_eq!(
        example("salted").key_definition(),
        "zone UTC\nfield salt buckets \\x00\\,\\x01\\,\\x02\\,\\x03\\,\\x04\\,\\x05\\,\\x06\\,\\x07 java-bytes abs\n\
        field user text text\nliteral \\x00\n\
        field at timestamp java width=8 unit=ms subtract_from=9223372036854775807\nfield id int java width=4\n"
    );
}
