//! Key templates, in a layout that declares each of these fields that they name.
#![no_main]

const FIELDS: &[(char, &str)] = &[
    ('a', r#"type = "text""#),
    ('b', r#"type = "bytes""#),
    (
        'c',
        r#"type = "text", width = 2, pad = { left = "0" }, reverse_chars = true"#,
    ),
    ('d', r#"type = "date", format = "%Y%m%d""#),
    ('e', r#"type = "int""#),
    ('f', r#"type = "int", encoding = "java", width = 1"#),
    (
        'g',
        r#"type = "timestamp", unit = "s", subtract_from = "max""#,
    ),
    ('h', r#"hash = "md5", width = 2"#),
    ('i', r#"hash = "java-string", buckets = 12"#),
    ('j', r#"values = ["x", "yy"]"#),
    (
        'k',
        r#"type = "text", encoding = "phoenix", descending = true"#,
    ),
    ('l', r#"type = "decimal", encoding = "phoenix""#),
];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (template, row) = hbpage_fuzz::text_and_rest(data);
    let mut text = format!("table = 't'\nkey = '''{template}'''\n[fields]\n");
    for (name, attributes) in FIELDS {
        if template.contains(&format!("{{{name}}}")) {
            text += &format!("{name} = {{ {attributes} }}\n");
        }
    }
    hbpage_fuzz::use_layout(&text, row);
});
