//! Layout files as people type them, right and wrong.

use super::*;
use crate::ErrorKind;

#[track_caller]
fn assert_refused(text: &str, line: usize, words: &str) {
    let error = Layout::parse(text).expect_err(text);
    let message = error.message();
    assert_eq!(error.kind(), ErrorKind::Layout);
    assert!(
        message.starts_with(&format!("layout:{line}: ")) && message.contains(words),
        "{text}\n{message}"
    );
}

#[test]
fn a_wrong_field_is_refused_with_its_line_and_remedy() {
    #[rustfmt::skip]
    let cases = [
        ("", "`type` is missing"),
        ("type='string'", "use one of text, int"),
        ("type='timestmap'", "did you mean `timestamp`?"),
        ("type='text', widht=3", "did you mean `width`?"),
        ("type='text', Type='int'", "given twice"),
        ("type=3", "text in quotes"),
        ("type='text', width=0", "from 1 to 32767"),
        ("type='text', width=99999999999999999", "from 1 to 32767"),
        ("type='text', reverse_chars='yes'", "true or false"),
        ("type='text', pad={left='0'}", "needs a `width`"),
        ("type='text', width=3, pad='0'", "{ left = \"0\" }"),
        ("type='text', width=3, pad={left='0', right='0'}", "either"),
        ("type='text', width=3, pad={left='ab'}", "one byte"),
        ("type='text', unit='ms'", "only to dates and timestamps"),
        ("type='text', subtract_from=1", "only to ints"),
        ("type='text', json='string'", "only to ints"),
        ("type='text', sign='abs'", "with a `hash`"),
        ("type='text', column='d:f'", "a field of its own"),
        ("type='int', subtract_from='min'", "or \"max\""),
        ("type='int', encoding='java', width=9", "1 to 8"),
        ("type='int', encoding='java', reverse_chars=true", "stored as text"),
        ("type='int', encoding='java', width=4, subtract_from='max'", "2147483647"),
        ("type='decimal', encoding='java', width=8", "remove it"),
        ("type='bool', width=1", "use an int"),
        ("type='timestamp'", "add unit"),
        ("type='timestamp', encoding='java'", "add unit"),
        ("type='timestamp', unit='ms', format='%Y'", "not both"),
        ("type='timestamp', unit='ms', subtract_from='max', width=13", "19 digits"),
        ("type='timestamp', unit='ms', subtract_from=9999999999", "negative digits"),
        ("type='timestamp', unit='ms', encoding='java', width=4", "do not fit in 4 bytes"),
        ("type='date', format='yyyyMMdd'", "%Y%m%d"),
        ("type='date', format='%m%d'", "whole date"),
        ("type='date', format='%Y%m%d%H'", "use the type timestamp"),
        ("type='date', format='%Y-%m-%d', subtract_from=1", "digits alone"),
        ("type='date', format='%Y-%m-%d', width=8", "always has 10 bytes"),
        ("hash='xxhash'", "use one of md5"),
        ("hash='md5', width=33", "from 1 to 32"),
        ("hash='md5', buckets=4", "remove it"),
        ("hash='md5', of='{f}'", "names the prefix"),
        ("hash='md5', of='{kk}'", "not in [fields]"),
        ("hash='java-string'", "`buckets` is missing"),
        ("hash='value', buckets=4", "`of` is missing"),
        ("buckets=4097", "from 1 to 4096"),
        ("buckets=11, width=1", "raise `width`"),
        ("buckets=257, encoding='java', width=1", "raise `width`"),
        ("buckets=4, encoding='java'", "width = 1"),
        ("buckets=4, of='{k}'", "with a `hash`"),
        ("buckets=4, column='d:b'", "this is a prefix"),
        ("buckets=4, type='date'", "remove `type`"),
        ("values=[]", "1 to 4096"),
        ("values=['a', 'a']", "twice"),
        ("values=['a', '']", "empty prefix"),
        ("values=['a', 'b_']", "holds the delimiter"),
    ];
    for (attributes, words) in cases {
        let fields = format!("k = {{ type = 'text' }}\nf = {{ {attributes} }}");
        assert_refused(&text_of("{f}_{k}", &fields), 6, words);
    }
}

#[test]
fn a_wrong_key_is_refused_with_its_line_and_remedy() {
    #[rustfmt::skip]
    let cases = [
        ("{a}{b}", "b = { type = 'text' }", 2, "nothing says where `a` ends"),
        ("{a}_{a}", "", 2, "twice"),
        ("{a}_{bee}", "beee = { type = 'text' }", 2, "did you mean `beee`?"),
        ("{a", "", 2, "without a partner"),
        ("a}", "", 2, "without a partner"),
        ("a", "", 2, "names no field"),
        ("{a:03}", "", 2, "belong in [fields]"),
        ("{a:stored}", "", 2, "only in `of`"),
        (r"{a}\0", "", 2, r"\x5C"),
        ("{a}_{b}", "b = { type = 'text', width = 32767 }", 2, "HBase allows"),
        ("{a}", "b = { type = 'text' }", 6, "stored nowhere"),
        ("{a}{b}", "'' = { type = 'text' }", 2, "not in [fields]"),
        ("{a}", "b = { type = \u{201C}text\u{201D} }", 6, "replace U+201C"),
        ("{a}", r#"b = { column = "d:\q" }"#, 6, "single quotes"),
        ("{a}", "b = 'text'", 6, "such as { type"),
        ("{a}", "time = 'a'", 6, "above [fields]"),
        ("{a}", "b = { type = 'text', column = 'b' }", 6, "family:qualifier"),
        ("{a}", r#"b = { type = 'text', column = "d:\x80" }"#, 6, "single quotes"),
        ("{a}", "b = { type = 'text', column = 'd:x' }\nc = { type = 'int', column = 'd:x' }", 7, "same column"),
        ("{a}", "_key = { type = 'text', column = 'd:x' }", 6, "reserved"),
        ("{a}", "b-c = { type = 'text', column = 'd:x' }", 6, "letters, digits"),
        ("{a}", "b = { buckets = 2 }", 6, "add {b} to `key`"),
        ("{a}_{b}", "b = { buckets = 2 }", 6, "first field"),
        ("{a}_{b}", "b = { hash = 'md5' }", 6, "say what is hashed"),
        ("{b}{c}{a}", "b = { buckets = 2 }\nc = { buckets = 2 }", 7, "at most one"),
        ("{a}_{b}", "b = { type = 'text' ", 6, "not valid TOML"),
    ];
    for (key, more, line, words) in cases {
        assert_refused(
            &text_of(key, &format!("a = {{ type = 'text' }}\n{more}")),
            line,
            words,
        );
    }
    let undelimited = text_of(
        "{b}{a}",
        "a = { type = 'int', width = 2 }\nb = { buckets = 11 }",
    );
    assert_refused(&undelimited, 6, "differ in length");
}

#[test]
fn a_wrong_heading_is_refused_with_its_line_and_remedy() {
    let right = text_of("{a}", "a = { type = 'text' }");
    for (old, new, line, words) in [
        ("table = 't'", "", 1, "`table` is missing"),
        ("table = 't'", "tabel = 't'", 1, "did you mean `table`?"),
        ("'t'", "'a b'", 1, "not a table name"),
        ("'t'", "'a:b:c'", 1, "not a table name"),
        ("America/New_York", "Mars", 3, "Asia/Shanghai"),
        ("[fields]", "time = 'a'\n[fields]", 4, "date or timestamp"),
    ] {
        assert_refused(&right.replace(old, new), line, words);
    }
}

#[test]
fn files_as_people_save_them_mean_the_same() {
    let clean = "table = 't'\nkey = '{a}_{at}'\ntimezone = 'Asia/Shanghai'\n[fields]\n\
        a = { type = 'text' }\nat = { type = 'timestamp', unit = 'ms', subtract_from = 'max' }\n";
    let expected = Layout::parse(clean).unwrap().definition();
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("t.toml");
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [
        format!("\u{FEFF}{}", clean.replace('\n', "\r\n")).into_bytes(),
        utf16(&format!("\u{FEFF}{clean}")),
        clean
            .replace("'text'", "'TEXT'")
            .replace("'max'", "'Max'")
            .replace("unit", "Unit")
            .into(),
        clean
            .replace("Asia/Shanghai", "asia/shanghai")
            .replace("{a}", "{ a }")
            .into(),
        clean
            .replace("'max'", "9_223_372_036_854_775_807, width = '19'")
            .into(),
        clean.replace("'t'", "'default:t'").into(),
    ] {
        std::fs::write(&path, saved).unwrap();
        assert_eq!(Layout::load(&path).unwrap().definition(), expected);
    }

    std::fs::write(&path, clean.replace("'ms'", "'days'")).unwrap();
    let message = Layout::load(&path).unwrap_err().to_string();
    assert!(
        message.starts_with(&format!("{}:6: field `at`", path.display())),
        "{message}"
    );
    std::fs::write(&path, b"# \xD3\xC3\n").unwrap();
    assert!(
        Layout::load(&path)
            .unwrap_err()
            .message()
            .contains("save it as UTF-8")
    );
}

#[test]
fn a_zone_may_be_an_offset() {
    let text = text_of("{a}", "a = { type = 'text' }").replace("America/New_York", "+08:00");
    assert!(
        Layout::parse(&text)
            .unwrap()
            .key_definition()
            .starts_with("zone 28800\n")
    );
}

#[test]
fn limits() {
    let mut text = text_of("{b}_{a}", "a = { type = 'text' }\nb = { buckets = 4096 }") + "#";
    text += &" ".repeat((1 << 20) - text.len());
    assert_eq!(
        Layout::parse(&text)
            .unwrap()
            .buckets()
            .unwrap()
            .prefixes
            .len(),
        4096
    );
    text.push(' ');
    assert!(
        Layout::parse(&text)
            .unwrap_err()
            .message()
            .contains("1 MiB")
    );
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    assert!(Layout::load(&file).unwrap_err().message().contains("1 MiB"));

    let key: String = (0..65).map(|n| format!("{{f{n}}}_")).collect();
    let fields: String = (0..65)
        .map(|n| format!("f{n} = {{ type = 'text' }}\n"))
        .collect();
    assert_refused(&text_of(&key, &fields), 2, "at most 64 fields");
    assert_refused(
        &format!("key = {}", "[".repeat(100_000)),
        1,
        "not valid TOML",
    );
}
