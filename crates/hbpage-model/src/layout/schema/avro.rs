//! Cells that are one datum in Avro's binary encoding, with no header.

use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::schema::{NamesRef, ResolvedSchema};
use apache_avro::types::Value;
use bigdecimal::BigDecimal;
use jiff::{SignedDuration, Timestamp};

use super::{Files, Member, Wanted, no_member, text_of};

/// A cell of another shape can claim any length. HBase's own cells have at most 10 MiB by default.
const MAX_ALLOCATION: usize = 64 << 20;

/// The way from a datum to one of its members.
#[derive(Debug)]
pub(super) struct Path {
    schema: Schema,
    steps: Vec<String>,
    /// That of the member, if it is a decimal.
    scale: usize,
    is_count: bool,
}

impl Path {
    pub fn new(wanted: &Wanted<'_>, files: &Files) -> Result<Self, String> {
        if wanted.message.is_some() {
            return Err("`message` applies only to a .proto file; remove it".into());
        }
        apache_avro::util::max_allocation_bytes(MAX_ALLOCATION);
        let schema = Schema::parse_str(&files.text(wanted.file)?).map_err(|it| it.to_string())?;
        let resolved = ResolvedSchema::new(&schema).map_err(|it| it.to_string())?;
        let names = resolved.get_names();
        let mut found = choices(&schema, names);
        for step in wanted.steps {
            let mut known = Vec::new();
            let children = found.iter().filter_map(|schema| match schema {
                Schema::Record(record) => {
                    known.extend(record.fields.iter().map(|field| field.name.as_str()));
                    Some(
                        &record
                            .fields
                            .iter()
                            .find(|field| field.name == *step)?
                            .schema,
                    )
                }
                Schema::Array(array) => step.parse::<usize>().ok().map(|_| &*array.items),
                Schema::Map(map) => Some(&*map.types),
                _ => None,
            });
            found = children.flat_map(|child| choices(child, names)).collect();
            if found.is_empty() {
                return Err(no_member(step, &known));
            }
        }
        let mut scales = found.iter().filter_map(|schema| match schema {
            Schema::Decimal(decimal) => Some(decimal.scale),
            _ => None,
        });
        let scale = scales.next().unwrap_or(0);
        if scales.any(|other| other != scale) {
            return Err("the member is a decimal of several scales, which is not supported".into());
        }
        Ok(Self {
            steps: wanted.steps.to_vec(),
            is_count: wanted.is_count,
            schema: schema.clone(),
            scale,
        })
    }

    fn find(&self, value: Value, steps: &[String]) -> Option<Vec<u8>> {
        match (value, steps) {
            (Value::Union(_, value), _) => self.find(*value, steps),
            (Value::Record(fields), [step, rest @ ..]) => {
                self.find(fields.into_iter().find(|(name, _)| name == step)?.1, rest)
            }
            (Value::Array(items), [step, rest @ ..]) => {
                self.find(items.into_iter().nth(step.parse().ok()?)?, rest)
            }
            (Value::Map(mut map), [step, rest @ ..]) => self.find(map.remove(step)?, rest),
            (Value::Bytes(bytes) | Value::Fixed(_, bytes), []) => Some(bytes),
            (value, []) => self.text(value),
            _ => None,
        }
    }

    fn text(&self, value: Value) -> Option<Vec<u8>> {
        let time = |since: SignedDuration, format: &str| {
            let time = Timestamp::UNIX_EPOCH.checked_add(since);
            time.map_or_else(
                |_| format!("{since:#} from 1970"),
                |time| time.strftime(format).to_string(),
            )
        };
        let (instant, wall) = ("%FT%T%.fZ", "%FT%T%.f");
        let text = match value {
            Value::Float(float) => float.to_string(),
            Value::Double(float) => float.to_string(),
            Value::Decimal(unscaled) => {
                BigDecimal::new(unscaled.into(), self.scale as i64).to_string()
            }
            Value::BigDecimal(decimal) => decimal.to_string(),
            other if self.is_count => return text_of(other.try_into().ok()?),
            Value::Date(days) => time(SignedDuration::from_hours(24 * i64::from(days)), "%F"),
            Value::TimestampMillis(count) => time(SignedDuration::from_millis(count), instant),
            Value::TimestampMicros(count) => time(SignedDuration::from_micros(count), instant),
            Value::TimestampNanos(count) => time(SignedDuration::from_nanos(count), instant),
            Value::LocalTimestampMillis(count) => time(SignedDuration::from_millis(count), wall),
            Value::LocalTimestampMicros(count) => time(SignedDuration::from_micros(count), wall),
            Value::LocalTimestampNanos(count) => time(SignedDuration::from_nanos(count), wall),
            other => match serde_json::Value::try_from(other) {
                Ok(mut json) => {
                    json.sort_all_objects();
                    return text_of(json);
                }
                Err(error) => error.to_string(),
            },
        };
        Some(text.into())
    }
}

impl Member for Path {
    fn read(&self, mut cell: &[u8]) -> Result<Option<Vec<u8>>, String> {
        if cell.is_empty() {
            return Ok(None);
        }
        let reader = GenericDatumReader::builder(&self.schema).build();
        match reader.and_then(|reader| reader.read_value(&mut cell)) {
            // Avro has no tags, so bytes that are left over are the only sign of another schema.
            Ok(value) if cell.is_empty() => Ok(self.find(value, &self.steps)),
            _ => Err("is not Avro of this schema".into()),
        }
    }
}

/// What a value of this schema can be.
fn choices<'s>(schema: &'s Schema, names: &NamesRef<'s>) -> Vec<&'s Schema> {
    match schema {
        Schema::Union(union) => union
            .variants()
            .iter()
            .flat_map(|it| choices(it, names))
            .collect(),
        Schema::Ref { name } => Vec::from_iter(names.get(name).copied()),
        plain => vec![plain],
    }
}
