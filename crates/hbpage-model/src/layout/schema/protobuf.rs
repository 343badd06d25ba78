//! Cells that are one protobuf message.

use prost_reflect::{
    DynamicMessage, FieldDescriptor, Kind, MapKey, MessageDescriptor, ReflectMessage,
    SerializeOptions, Value,
};
use protox::file::{File, FileResolver, GoogleFileResolver};
use serde_json::Value as Json;

use super::{Files, Member, Wanted, no_member, text_of};
use crate::value::quote;

/// A wrapper whose JSON form would be Base64.
const BYTES_VALUE: &str = "google.protobuf.BytesValue";

/// The way from a message to one of its members.
#[derive(Debug)]
pub(super) struct Path {
    message: MessageDescriptor,
    steps: Vec<Step>,
    /// That of the member, or of each of its items.
    kind: Kind,
}

#[derive(Debug)]
enum Step {
    Field(FieldDescriptor),
    Item(usize),
    Entry(String),
}

/// Finds imports beside the schema, or else from the layout's directory.
struct Imports {
    files: Files,
    directory: String,
}

impl FileResolver for Imports {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        GoogleFileResolver::new().open_file(name).or_else(|_| {
            let text = self.files.text(&format!("{}{name}", self.directory));
            let text = text.or_else(|_| self.files.text(name));
            File::from_source(
                name,
                &text.map_err(|_| protox::Error::file_not_found(name))?,
            )
        })
    }
}

impl Path {
    pub fn new(wanted: &Wanted<'_>, files: &Files) -> Result<Self, String> {
        let message = message(wanted, files)?;
        let (mut steps, mut kind) = (Vec::new(), Kind::Message(message.clone()));
        for name in wanted.steps {
            let step = match (steps.last(), &kind) {
                (Some(Step::Field(list)), _) if list.is_list() => {
                    Step::Item((name.parse()).map_err(|_| {
                        format!(
                            "`{}` is repeated; follow it with a position, such as /0",
                            list.name()
                        )
                    })?)
                }
                (Some(Step::Field(map)), Kind::Message(entry)) if map.is_map() => {
                    kind = entry.map_entry_value_field().kind();
                    Step::Entry(name.clone())
                }
                (_, Kind::Message(message)) => {
                    let fields = Vec::from_iter(message.fields());
                    let field = (message.get_field_by_name(name))
                        .or_else(|| message.get_field_by_json_name(name))
                        .ok_or_else(|| {
                            no_member(name, &Vec::from_iter(fields.iter().map(|it| it.name())))
                        })?;
                    kind = field.kind();
                    Step::Field(field)
                }
                _ => return Err(no_member(name, &[])),
            };
            steps.push(step);
        }
        Ok(Self {
            message,
            steps,
            kind,
        })
    }

    fn find(&self, value: &Value, steps: &[Step]) -> Option<Vec<u8>> {
        match (steps, value) {
            ([], Value::Bytes(bytes)) => Some(bytes.to_vec()),
            ([], Value::Message(it)) if it.descriptor().full_name() == BYTES_VALUE => {
                self.find(&*it.get_field_by_name("value")?, &[])
            }
            ([], _) => text_of(json(value, &self.kind)),
            ([Step::Field(field), rest @ ..], Value::Message(message)) => {
                // Without presence, a zero is not written, and is still the value.
                let is_present = message.has_field(field) || !field.supports_presence();
                self.find(&*is_present.then(|| message.get_field(field))?, rest)
            }
            ([Step::Item(index), rest @ ..], Value::List(items)) => {
                self.find(items.get(*index)?, rest)
            }
            ([Step::Entry(key), rest @ ..], Value::Map(map)) => {
                self.find(map.iter().find(|(it, _)| spell(it) == *key)?.1, rest)
            }
            _ => None,
        }
    }
}

impl Member for Path {
    fn read(&self, cell: &[u8]) -> Result<Option<Vec<u8>>, String> {
        let message = DynamicMessage::decode(self.message.clone(), cell)
            .map_err(|_| format!("is not a protobuf `{}`", self.message.full_name()))?;
        Ok(self.find(&Value::Message(message), &self.steps))
    }
}

fn message(wanted: &Wanted<'_>, files: &Files) -> Result<MessageDescriptor, String> {
    let (directory, name) = (wanted.file).split_at(wanted.file.rfind('/').map_or(0, |at| at + 1));
    let mut compiler = protox::Compiler::with_file_resolver(Imports {
        files: files.clone(),
        directory: directory.into(),
    });
    // Only the error's `Debug` has the file and the line.
    compiler
        .open_file(name)
        .map_err(|error| format!("{error:?}"))?;
    let pool = compiler.descriptor_pool();
    let own = Vec::from_iter(
        pool.get_file_by_name(name)
            .iter()
            .flat_map(|it| it.messages()),
    );
    let found = match (wanted.message, &own[..]) {
        (None, [only]) => Some(only.clone()),
        (None, _) => None,
        (Some(name), _) => (pool.get_message_by_name(name))
            .or_else(|| own.iter().find(|it| it.name() == name).cloned()),
    };
    found.ok_or_else(|| {
        let names = Vec::from_iter(own.iter().map(|it| quote(it.full_name())));
        format!(
            "`message` must name one of its messages: {}",
            names.join(", ")
        )
    })
}

fn spell(key: &MapKey) -> String {
    let text = text_of(json(&key.clone().into(), &Kind::String));
    String::from_utf8(text.unwrap_or_default()).unwrap_or_default()
}

/// Protobuf's own JSON, in which a `Timestamp` is RFC 3339 text.
fn json(value: &Value, kind: &Kind) -> Json {
    match (value, kind) {
        (Value::Bool(flag), _) => (*flag).into(),
        (Value::I32(int), _) => (*int).into(),
        (Value::I64(int), _) => (*int).into(),
        (Value::U32(int), _) => (*int).into(),
        (Value::U64(int), _) => (*int).into(),
        // As text, a float keeps its own shortest digits, and may be NaN.
        (Value::F32(float), _) => float.to_string().into(),
        (Value::F64(float), _) => float.to_string().into(),
        (Value::String(text), _) => text.clone().into(),
        (Value::Bytes(bytes), _) => crate::escape_bytes(bytes).into(),
        (Value::EnumNumber(number), _) => {
            let known = kind.as_enum().and_then(|names| names.get_value(*number));
            known.map_or((*number).into(), |value| value.name().into())
        }
        (Value::Message(message), _) => {
            let options = SerializeOptions::new().use_proto_field_name(true);
            (message.serialize_with_options(serde_json::value::Serializer, &options))
                .unwrap_or_default()
        }
        (Value::List(items), _) => items.iter().map(|item| json(item, kind)).collect(),
        (Value::Map(map), _) => {
            let kind = kind
                .as_message()
                .map_or(Kind::String, |entry| entry.map_entry_value_field().kind());
            let mut entries = Vec::from_iter(
                map.iter()
                    .map(|(key, value)| (spell(key), json(value, &kind))),
            );
            entries.sort_by(|a, b| a.0.cmp(&b.0));
            entries.into_iter().collect()
        }
    }
}
