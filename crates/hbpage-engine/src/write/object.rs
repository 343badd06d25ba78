//! One record as a JSON object, which is also how records of serde types arrive.

use hbpage_model::json::{JsonString, Members};
use hbpage_model::{Kind, Result, Value};

use super::extras::Extras;
use super::names::{self, DIFF, MISFIT, Names, Parsed, Slot};

/// The write for one JSON object.
pub fn encode_object(object: &str, names: &Names<'_>, extras: &Extras) -> Result<Parsed, String> {
    read_object(object, names, extras)?.encode(names)
}

/// For each field of the layout, a record's value and whether the record mentions it.
pub(super) struct Object<'a> {
    pub values: Vec<Value<'a>>,
    given: Vec<bool>,
}

pub(super) fn read_object<'a>(
    object: &'a str,
    names: &Names<'_>,
    extras: &Extras,
) -> Result<Object<'a>, String> {
    let Members(members) = serde_json::from_str(object).map_err(|fault| {
        let (text, column) = (fault.to_string(), fault.column());
        let cause = text
            .rsplit_once(" at line ")
            .map_or(&*text, |parts| parts.0);
        format!("not a JSON object: {cause} at column {column}")
    })?;
    let fields = names.layout.fields();
    let mut values = names.fixed_values();
    let mut given = vec![false; fields.len()];
    let mut unknown = Vec::new();
    for (JsonString(name), json) in members {
        match names.slot(&name) {
            Slot::Field(index) if given[index] => {
                return Err(names::in_field(&fields[index], "it is given twice"));
            }
            Slot::Field(index) => {
                given[index] = true;
                values[index] = value(names, index, json.get())?;
            }
            Slot::Misfit if !matches!(json.get(), "null" | "\"\"") => return Err(MISFIT.into()),
            Slot::Change => return Err(DIFF.into()),
            Slot::Unknown => unknown.push(name),
            slot => extras.note(slot),
        }
    }
    let a_field_is_missing = !unknown.is_empty() && names.inputs().any(|(index, _)| !given[index]);
    extras.meet(&unknown, a_field_is_missing, names)?;
    Ok(Object { values, given })
}

impl Object<'_> {
    pub fn into_owned(self) -> Object<'static> {
        Object {
            values: self.values.into_iter().map(Value::into_owned).collect(),
            given: self.given,
        }
    }

    pub fn encode(&self, names: &Names<'_>) -> Result<Parsed, String> {
        let Self { values, given } = self;
        names.encode(values, |index| given[index]).map_err(|fault| {
            let mut absent = names.inputs().filter(|(index, _)| !given[*index]);
            match absent.find(|(_, field)| names::is_required(field)) {
                Some((_, field)) => {
                    let remedy = names::how_to_set(field);
                    let fault = format!("it has no value, and the key needs one; {remedy}");
                    names::in_field(field, &fault)
                }
                None => fault,
            }
        })
    }
}

/// Numbers are read from their spelling, so none passes through a float.
fn value<'a>(names: &Names<'_>, index: usize, json: &'a str) -> Result<Value<'a>, String> {
    let field = &names.layout.fields()[index];
    let unfit = |fault: serde_json::Error| names::in_field(field, &fault.to_string());
    match json.as_bytes().first() {
        Some(b'n') => Ok(Value::Null),
        Some(b'"') => names.value(
            index,
            serde_json::from_str::<JsonString>(json).map_err(unfit)?.0,
        ),
        // This is how serde spells a `Vec<u8>`.
        Some(b'[') if field.kind() == Kind::Bytes => {
            let bytes: Vec<u8> = serde_json::from_str(json).map_err(unfit)?;
            Ok(Value::Bytes(bytes.into()))
        }
        Some(b'[' | b'{') => Err(names::in_field(
            field,
            "it holds an array or object; give one value, or that JSON as a string",
        )),
        // A JSON number has a point whatever the strings around it have.
        _ if field.kind() == Kind::Text => Ok(Value::Text(json.into())),
        _ => (field.parse(json)).map_err(|fault| names::in_field(field, &fault)),
    }
}
