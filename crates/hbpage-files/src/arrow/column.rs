//! One column of a record batch: the Arrow type of a field, and its values so far.

use arrow_array::ArrayRef;
use arrow_array::builder::{
    ArrayBuilder, BinaryBuilder, BooleanBuilder, Date32Builder, Decimal128Builder, Float64Builder,
    Int64Builder, StringBuilder, TimestampMicrosecondBuilder, TimestampNanosecondBuilder,
};
use arrow_schema::{DataType, TimeUnit};
use hbpage_model::value::USUAL_SCALE;
use hbpage_model::value::fixed::{Limit, PRECISION, Scaled, days, micros, nanos};
use hbpage_model::{Field, Kind, Value};

pub(super) struct Column {
    name: String,
    values: Values,
}

enum Values {
    Text(StringBuilder),
    Bytes(BinaryBuilder),
    Int(Int64Builder),
    Float(Float64Builder),
    Bool(BooleanBuilder),
    Date(Date32Builder),
    Micros(TimestampMicrosecondBuilder),
    Nanos(TimestampNanosecondBuilder),
    /// With its scale.
    Decimal(Decimal128Builder, u32),
}

/// Evaluates `$body` with `$builder` bound to the builder, of whichever type it is.
macro_rules! with_builder {
    ($values:expr, $builder:ident => $body:expr) => {
        match $values {
            Values::Text($builder) => $body,
            Values::Bytes($builder) => $body,
            Values::Int($builder) => $body,
            Values::Float($builder) => $body,
            Values::Bool($builder) => $body,
            Values::Date($builder) => $body,
            Values::Micros($builder) => $body,
            Values::Nanos($builder) => $body,
            Values::Decimal($builder, _) => $body,
        }
    };
}

impl Column {
    pub fn of(field: &Field, rows: usize) -> Self {
        let instants = |unit| DataType::Timestamp(unit, Some("UTC".into()));
        let values = match field.kind() {
            Kind::Text => return Self::text(field.name(), rows),
            Kind::Bytes => Values::Bytes(BinaryBuilder::with_capacity(rows, 0)),
            Kind::Int => Values::Int(Int64Builder::with_capacity(rows)),
            Kind::Float => Values::Float(Float64Builder::with_capacity(rows)),
            Kind::Bool => Values::Bool(BooleanBuilder::with_capacity(rows)),
            Kind::Date => Values::Date(Date32Builder::with_capacity(rows)),
            Kind::Timestamp if field.has_nanoseconds() => Values::Nanos(
                TimestampNanosecondBuilder::with_capacity(rows)
                    .with_data_type(instants(TimeUnit::Nanosecond)),
            ),
            Kind::Timestamp => Values::Micros(
                TimestampMicrosecondBuilder::with_capacity(rows)
                    .with_data_type(instants(TimeUnit::Microsecond)),
            ),
            Kind::Decimal => {
                let scale = field.scale().unwrap_or(USUAL_SCALE);
                let decimals = DataType::Decimal128(PRECISION as u8, scale as i8);
                Values::Decimal(
                    Decimal128Builder::with_capacity(rows).with_data_type(decimals),
                    scale,
                )
            }
        };
        Self::new(field.name(), values)
    }

    pub fn text(name: &str, rows: usize) -> Self {
        Self::new(name, Values::Text(StringBuilder::with_capacity(rows, 0)))
    }

    fn new(name: &str, values: Values) -> Self {
        let name = name.to_owned();
        Self { name, values }
    }

    /// The bytes that every row takes, even with a null. Text and bytes take their length too.
    pub fn width(&self) -> usize {
        match self.values {
            Values::Decimal(..) => size_of::<i128>(),
            Values::Text(_) | Values::Bytes(_) | Values::Date(_) | Values::Bool(_) => 4,
            _ => size_of::<i64>(),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Holds the next row's value exactly, or gives `None`.
    #[inline]
    pub fn push(&mut self, value: &Value<'_>) -> Option<()> {
        match (&mut self.values, value) {
            (values, Value::Null) => with_builder!(values, builder => builder.append_null()),
            (Values::Text(builder), Value::Text(text)) => builder.append_value(text),
            (Values::Bytes(builder), Value::Bytes(bytes)) => builder.append_value(bytes),
            (Values::Int(builder), Value::Int(int)) => builder.append_value(*int),
            (Values::Float(builder), Value::Float(float)) => builder.append_value(*float),
            (Values::Bool(builder), Value::Bool(flag)) => builder.append_value(*flag),
            (Values::Date(builder), Value::Date(date)) => builder.append_value(days(*date)),
            (Values::Micros(builder), Value::Timestamp(at)) => builder.append_value(micros(*at)?),
            (Values::Nanos(builder), Value::Timestamp(at)) => builder.append_value(nanos(*at)?),
            (Values::Decimal(builder, scale), Value::Decimal(decimal)) => {
                builder.append_value(Scaled::parse(decimal.as_str())?.at_scale(*scale)?);
            }
            _ => return None,
        }
        Some(())
    }

    /// Why `value` could not be pushed, for a file in `format`.
    #[cold]
    pub fn refusal(&self, format: &str, value: &Value<'_>) -> String {
        let limit = match self.values {
            Values::Decimal(_, scale) => Limit::Scale(scale),
            Values::Nanos(_) => Limit::Nanos,
            _ => Limit::Micros,
        };
        limit.refusal(format, &self.name, value)
    }

    pub fn finish(&mut self) -> ArrayRef {
        with_builder!(&mut self.values, builder => ArrayBuilder::finish(builder))
    }
}
