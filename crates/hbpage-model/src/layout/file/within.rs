//! `within`, `shift` and `epoch`, which find a time in an id.

use jiff::tz::TimeZone;

use super::Diagnostic;
use super::attributes::{Attributes, Item};
use super::fields::Section;
use super::number::{MILLISECOND, unit};
use super::value::kind;
use crate::layout::codec::{Codec, Form, Meaning, Number};
use crate::layout::within::Within;
use crate::layout::{Field, FieldSource};
use crate::value::Kind;

/// `fields` holds each of the layout's other fields at its index.
pub(super) fn field(
    name: &str,
    (within, attributes): (Item<'_>, &Attributes<'_>),
    (section, fields): (&Section<'_>, &[Field]),
    zone: &TimeZone,
) -> Result<Field, Diagnostic> {
    let allowed = ["type", "within", "shift", "epoch", "unit"];
    let others = Vec::from_iter(attributes.names().filter(|name| !allowed.contains(name)));
    attributes.forbid(&others, "stored values, and this time is part of an id")?;
    if kind(attributes)? != Some(Kind::Timestamp) {
        return Err(attributes.fault("a time within an id has the type timestamp"));
    }
    let index = section.index_of(within.text()?, within)?;
    let id = fields[index].clone();
    if id.kind() != Kind::Int || !id.is_shown() {
        return Err(within.expected("the name of an int that the key or a cell holds"));
    }
    attributes.require(
        "shift",
        "add the number of bits after the time, as in shift = 22",
    )?;
    let shift = attributes.size("shift", 0..=62)?.unwrap_or_default() as u32;
    let epoch = attributes.get("epoch").map_or(Ok(0), |item| {
        (item.integer()).ok_or_else(|| item.expected("a count since 1970, in the time's `unit`"))
    })?;
    let unit = unit(attributes)?.unwrap_or(MILLISECOND);
    let count = Form::Number(Number::digits(Meaning::Count(unit)));
    let codec = Codec::new(Kind::Timestamp, count, zone);
    let within = Within {
        index,
        id,
        shift,
        epoch,
    };
    let default = (within.id.default.as_ref()).map(|id| within.time_of(id, &codec));
    let source: FieldSource = within.id.source.clone();
    Ok(Field {
        definition: format!(
            "within=({} {}) shift={shift} epoch={epoch} nanoseconds={unit}",
            within.id.name, within.id.definition
        ),
        default: default
            .transpose()
            .map_err(|cause| attributes.fault(cause))?,
        has_nanoseconds: unit % 1000 != 0,
        within: Some(Box::new(within)),
        ..Field::new(name, source, codec)
    })
}
