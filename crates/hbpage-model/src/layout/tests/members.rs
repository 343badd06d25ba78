//! Cells with a schema. Java's own bytes are read in the tests of the recipes.
#![cfg(all(feature = "avro", feature = "protobuf"))]

use crate::layout::testing::example;
use crate::{Layout, Result};

const AVRO: &str = r#"{"type": "record", "name": "O", "fields": [{"name": "status", "type": "string"}, {"name": "cents", "type": "long"}]}"#;
const PROTO: &str =
    r#"syntax = "proto3"; message O { string status = 1; optional int64 cents = 2; }"#;

fn layout(file: &str, schema: &str, pointer: &str) -> Result<Layout> {
    Layout::parse(&format!(
        "table = 't'\nkey = '{{k}}'\n[fields]\nk.type = 'text'\n\
         v = {{ type = 'text', column = 'd:v', schema = '{file}', pointer = '{pointer}' }}\n\
         [schemas]\n'{file}' = '{schema}'"
    ))
}

#[test]
fn members_are_found_and_other_cells_are_misfits() {
    let read = |file, schema, pointer, cell: &[u8]| {
        let layout = layout(file, schema, pointer).unwrap();
        layout.fields()[1].read(cell).map(|value| value.to_string())
    };
    let avro = b"\x08paid\xA0\x9C\x01";
    assert_eq!(read("o.avsc", AVRO, "/status", avro).unwrap(), "paid");
    assert_eq!(read("o.avsc", AVRO, "/cents", avro).unwrap(), "10000");
    assert_eq!(
        read("o.proto", PROTO, "/cents", b"\x0A\x04paid").unwrap(),
        ""
    );
    let wrapped = r#"syntax = "proto3"; import "google/protobuf/wrappers.proto"; message O { google.protobuf.BytesValue b = 1; }"#;
    assert_eq!(
        read("o.proto", wrapped, "/b", b"\x0A\x04\x0A\x02hi").unwrap(),
        "hi"
    );
    for cell in [
        &avro[..5],
        &avro[..7],
        b"\x08paid\x02\x02",
        b"\xFE\xFF\xFF\xFF\xFF\x7F",
    ] {
        assert!(
            read("o.avsc", AVRO, "/status", cell)
                .unwrap_err()
                .contains("is not Avro")
        );
    }
    assert!(
        read("o.proto", PROTO, "/status", b"\x0A\x09paid")
            .unwrap_err()
            .contains("is not a protobuf")
    );
}

#[test]
fn a_mistake_in_the_schema_or_pointer_is_named() {
    for (file, schema, pointer, words) in [
        ("o.avsc", AVRO, "/stauts", "did you mean `status`?"),
        ("o.proto", PROTO, "/cents/0", "shorten `pointer`"),
        ("o.proto", "message O {", "/a", "o.proto"),
        ("o.thrift", "", "/a", "a .proto or an .avsc file"),
    ] {
        let error = layout(file, schema, pointer).unwrap_err();
        assert!(error.message().contains(words), "{error}");
    }
}

#[test]
fn the_text_of_a_layout_carries_its_schemas() {
    for name in ["recipes/protobuf", "recipes/avro"] {
        let layout = example(name);
        assert_eq!(
            Layout::parse(layout.text()).unwrap().definition(),
            layout.definition()
        );
        let (bare, _) = layout.text().split_once("[schemas]").unwrap();
        assert!(
            Layout::parse(bare)
                .unwrap_err()
                .message()
                .contains("[schemas]")
        );
    }
}
