//! Files that need options, and what is said about them when the options are missing.

use super::*;

const ALL_TEXT: &str = "table = 't'\nkey = '{user}'\n[fields]\nuser.type = 'text'\n\
    note = { type = 'text', column = 'd:note' }\nn = { type = 'text', column = 'd:n' }";

/// The keys of the records, and the warnings.
fn keys_and_warnings(text: &str, options: &Options) -> Result<(String, String), String> {
    let (input, mut keys) = (Input::reader("f", Cursor::new(text.to_owned())), Vec::new());
    let warnings = records::read(input, &ALL_TEXT.parse().unwrap(), options, |record| {
        keys.push(String::from_utf8(record.write.unwrap().key).unwrap());
        Ok(())
    });
    let warnings = warnings.map_err(|error| error.with_flags().to_string())?;
    Ok((keys.join(" "), with_flags(&warnings.join("; "))))
}

#[test]
fn a_repeated_header_is_no_record_even_where_every_field_is_text() {
    for again in [
        "user,note,n",
        "\u{feff}user,note,n",
        "\"User\", NOTE ,\"n\",",
    ] {
        let text = format!("user,note,n\na,x,1\n{again}\nb,y,2\nuser,note,3\n");
        let (keys, warnings) = keys_and_warnings(&text, &Options::new()).unwrap();
        assert_eq!(keys, "a b user");
        assert!(warnings.starts_with("line 3: passed over"), "{warnings}");
    }
    let reordered = "user,note,n\na,x,1\nnote,user,n\ny,b,2\n";
    let fault = keys_and_warnings(reordered, &Options::new()).unwrap_err();
    assert!(fault.contains("line 3") && fault.contains("another order"));
    let listed = Options::new().columns(["-", "user", "note", "n"]);
    let (keys, _) = keys_and_warnings("id,user,note,n\n1,a,x,2\n", &listed).unwrap();
    assert_eq!(keys, "a");
    let renamed = "user,note,n\na,x,1\nuser,remark,n\nb,y,2\n";
    let (_, warnings) = keys_and_warnings(renamed, &Options::new()).unwrap();
    assert!(warnings.contains("line 3") && warnings.contains("other columns"));
    let one_name = Options::new().columns(["user", "-"]);
    let (keys, _) = keys_and_warnings("a,1\nuser,2\n\u{feff}b,3\n", &one_name).unwrap();
    assert_eq!(keys, "a user b");
}

#[test]
fn a_column_of_dates_with_points_is_read_in_one_order() {
    let last = |first: &str, second: &str| {
        read(format!("{HEADER}u,{first},1,\nu,{second},1,\n"))
            .pop()
            .unwrap()
    };
    assert_eq!(last("25.03.2024", "03.05.2024"), "u/20240503 1 -");
    assert_eq!(last("03.03.2024", "03.25.2024"), "u/20240325 1 -");
    for fault in [
        last("03.25.2024", "03.05.2024"),
        last("3.5.2024", "3.25.2024"),
    ] {
        assert!(
            fault.contains("whether the day or the month comes first"),
            "{fault}"
        );
    }
}

#[test]
fn a_stray_quote_that_swallows_records_brings_a_warning() {
    let text = "user\tnote\tn\nq4\t\"Tall tale\t4\nq5\tplain\t5\nq6\tdisk 5\"\t6\n";
    let (keys, warnings) = keys_and_warnings(text, &Options::new()).unwrap();
    assert_eq!(keys, "q4");
    assert!(warnings.starts_with("line 2: a quoted cell swallowed"));
    assert!(warnings.contains("--quote none"));
    let unquoted = keys_and_warnings(text, &Options::new().quote(None));
    assert_eq!(unquoted.unwrap(), ("q4 q5 q6".into(), String::new()));
    let letter = "user,note,n\na,\"Dear Bo,\nyes, it came.\nAnn\",1\n";
    assert_eq!(keys_and_warnings(letter, &Options::new()).unwrap().1, "");
}

#[test]
fn every_dialect_gives_the_same_rows() {
    let listed = || Options::new().columns(["user_id", "day", "amount", "note"]);
    let day = || Options::new().set("Day", "2024-03-05");
    for (text, options) in [
        ("\nu,2024-03-05,,\"a,b\"\n", listed()),
        ("u;2024-03-05;;a,b", listed()),
        ("u\x012024-03-05\x01\\N\x01a,b\n", listed().null(r"\N")),
        (
            "u，2024-03-05，NA，a,b\n",
            listed().delimiter('，').null("x").null("NA"),
        ),
        (
            "u 2024-03-05  'a,b'\n",
            listed().delimiter(' ').quote(Some('\'')),
        ),
        ("\tu\ta,b\n", day().columns(["-", "user_id", "note"])),
        (
            "{\"x\":1}\tu\ta,b\n",
            day().columns(["-", "user_id", "note"]),
        ),
        ("user_id~note\nu~a,b\n", day().delimiter('~')),
        ("user_id\x01note\nu\x01a,b\n", day()),
        ("user_id,day,note\nu,bad,\"a,b\"\n", day()),
        ("Title\nnote\n\n\"a,b\"\n\n", day().set("user_id", "u")),
        (r#"{"user_id":"u","note":"a,b"}"#, day()),
    ] {
        assert_eq!(
            read_with(text, &options).unwrap(),
            ["u/20240305 - a,b"],
            "{text:?}"
        );
    }
    let quoted = listed().null("NA").quote(Some('\'')).delimiter('，');
    assert_eq!(
        read_with(
            "u，2024-03-05，1，'NA'\nv！，2024-03-05，1，'it''s \"\"'",
            &quoted
        )
        .unwrap(),
        ["u/20240305 1 NA", "v！/20240305 1 it's \"\""]
    );
}

#[test]
fn a_refusal_names_the_option_that_helps() {
    let listed = |names: &[&str]| Options::new().columns(names.iter().copied());
    for (text, options, cause) in [
        (
            "u,2024-03-05\n",
            Options::new(),
            "--columns user_id,day,amount,note",
        ),
        ("user_id~day\n", Options::new(), "--delimiter"),
        ("user_id,note\n", Options::new(), "--set day=VALUE"),
        (r#"{"user_id":"u"}"#, Options::new(), "--set day=VALUE"),
        (
            "user_id,day,amount\nu,2024-03-05,\\N",
            Options::new(),
            r"--null '\N'",
        ),
        (
            "user_id,day\n\"u,2024-03-05",
            Options::new(),
            "--quote none",
        ),
        ("u,v;w", listed(&["user_id", "day"]), "--delimiter"),
        ("u,v", listed(&["user_id", "dya"]), "`dya` is not a field"),
        ("u,v,w", listed(&["user_id", "day", "day"]), "`day` twice"),
        (
            "u,2024-03-05,w",
            listed(&["user_id", "day"]),
            "no name in --columns",
        ),
        ("{}", Options::new().null("NA"), "--null is for CSV"),
        (
            HEADER,
            Options::new().set("day", "soon"),
            "--set: field `day`",
        ),
        (HEADER, Options::new().set("_key", "k"), "never written"),
        (
            HEADER,
            Options::new().set("note", "a").set("note", "b"),
            "given twice",
        ),
    ] {
        let said = read_with(text, &options).map_or_else(|fault| fault, |records| records.concat());
        assert!(said.contains(cause), "{cause}: {said}");
    }
    for options in [
        Options::new().delimiter('\n'),
        Options::new().delimiter('"'),
        Options::new().quote(Some('“')),
    ] {
        assert!(options.check().is_err(), "{options:?}");
    }
}

#[test]
fn utf16_with_no_mark_is_refused_as_that() {
    for (header, unit) in [HEADER, "用户,day\n"].into_iter().flat_map(|header| {
        [u16::to_le_bytes, u16::to_be_bytes].map(|unit: fn(u16) -> [u8; 2]| (header, unit))
    }) {
        let bytes: Vec<u8> = header.encode_utf16().flat_map(unit).collect();
        let fault = read_with(bytes, &Options::new()).unwrap_err();
        assert!(fault.contains("UTF-16 with no byte order mark"), "{fault}");
    }
    let text = format!("{HEADER}u,2024-03-05,1,用户\n");
    let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    let named = Options::new().encoding("utf-16be");
    assert_eq!(read_with(bytes, &named).unwrap(), ["u/20240305 1 用户"]);
}

#[test]
fn warnings_count_what_they_do_not_list() {
    let extra: String = (0..15).map(|n| format!(",x{n}")).collect();
    let (_, warnings) = keys_and_warnings(&format!("user,note,n{extra}"), &Options::new()).unwrap();
    assert!(warnings.contains("15 columns") && warnings.ends_with("and 5 more"));
    let fault = keys_and_warnings(&format!("user,note{extra}"), &Options::new()).unwrap_err();
    assert!(fault.contains("15 names are unknown"), "{fault}");

    let text = "user,note,n\na,\\N,1\nb,\\N,2\n";
    let (_, warnings) = keys_and_warnings(text, &Options::new().set("n", "3")).unwrap();
    assert!(warnings.starts_with(r"line 2 and 1 more: `\N` was taken as text"));
    assert!(warnings.ends_with("--set replaced the input's own `n`"));
}
