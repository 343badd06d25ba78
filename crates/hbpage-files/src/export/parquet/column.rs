//! One column of a row group: its values, and the Parquet type that holds them exactly.

use std::io::{self, Write};
use std::mem;
use std::sync::Arc;

use bytes::Bytes;
use hbpage_model::value::USUAL_SCALE;
use hbpage_model::value::fixed::{Limit, PRECISION, Scaled, days, micros, nanos};
use hbpage_model::{Field, Kind, Value};
use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::data_type::{
    BoolType, ByteArray, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, Int32Type,
    Int64Type,
};
use parquet::errors::Result;
use parquet::file::writer::{SerializedColumnWriter, SerializedRowGroupWriter};
use parquet::schema::types::{Type, TypePtr};

use crate::export::sink::refusal;

const DECIMAL_BYTES: usize = size_of::<i128>();

pub(super) struct Column {
    name: String,
    /// For each row, 1 if it has a value.
    present: Vec<i16>,
    values: Values,
}

enum Values {
    Strings {
        text: bool,
        bytes: Vec<u8>,
        lengths: Vec<usize>,
    },
    Ints(Vec<i64>),
    Floats(Vec<f64>),
    /// Their bytes end to end, and the scale.
    Decimals(Vec<u8>, u32),
    Bools(Vec<bool>),
    Days(Vec<i32>),
    Micros(Vec<i64>),
    Nanos(Vec<i64>),
}

impl Values {
    fn strings(text: bool) -> Self {
        let (bytes, lengths) = Default::default();
        Self::Strings {
            text,
            bytes,
            lengths,
        }
    }
}

impl Column {
    /// Its type follows from the layout alone, as in Arrow.
    pub fn of(field: &Field) -> Self {
        let values = match field.kind() {
            Kind::Text => Values::strings(true),
            Kind::Bytes => Values::strings(false),
            Kind::Int => Values::Ints(Vec::new()),
            Kind::Float => Values::Floats(Vec::new()),
            Kind::Decimal => Values::Decimals(Vec::new(), field.scale().unwrap_or(USUAL_SCALE)),
            Kind::Bool => Values::Bools(Vec::new()),
            Kind::Date => Values::Days(Vec::new()),
            Kind::Timestamp if field.has_nanoseconds() => Values::Nanos(Vec::new()),
            Kind::Timestamp => Values::Micros(Vec::new()),
        };
        Self {
            values,
            ..Self::text(field.name())
        }
    }

    pub fn text(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            present: Vec::new(),
            values: Values::strings(true),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Holds the next row's value, and returns about how many bytes that takes.
    pub fn push(&mut self, value: &Value<'_>) -> io::Result<usize> {
        self.present.push((!value.is_null()).into());
        let string: &[u8] = match value {
            Value::Null => return Ok(size_of::<i16>()),
            Value::Text(text) => text.as_bytes(),
            Value::Bytes(bytes) => bytes,
            _ => &[],
        };
        let unfit = |limit: Limit| {
            let cause = limit.refusal("Parquet", &self.name, value);
            refusal(format_args!("{cause}, or"))
        };
        match (&mut self.values, value) {
            (Values::Strings { bytes, lengths, .. }, Value::Text(_) | Value::Bytes(_)) => {
                bytes.extend_from_slice(string);
                lengths.push(string.len());
            }
            (Values::Ints(ints), Value::Int(int)) => ints.push(*int),
            (Values::Floats(floats), Value::Float(float)) => floats.push(*float),
            (Values::Bools(flags), Value::Bool(flag)) => flags.push(*flag),
            (Values::Micros(counts), Value::Timestamp(at)) => {
                counts.push(micros(*at).ok_or_else(|| unfit(Limit::Micros))?);
            }
            (Values::Nanos(counts), Value::Timestamp(at)) => {
                counts.push(nanos(*at).ok_or_else(|| unfit(Limit::Nanos))?);
            }
            (Values::Days(counts), Value::Date(date)) => counts.push(days(*date)),
            (Values::Decimals(bytes, scale), Value::Decimal(decimal)) => {
                let unscaled = Scaled::parse(decimal.as_str()).and_then(|it| it.at_scale(*scale));
                let unscaled = unscaled.ok_or_else(|| unfit(Limit::Scale(*scale)))?;
                bytes.extend_from_slice(&unscaled.to_be_bytes());
                // Writing it takes as much again.
                return Ok(2 * DECIMAL_BYTES);
            }
            _ => return Err(io::ErrorKind::InvalidData.into()),
        }
        Ok(size_of::<u64>() + string.len())
    }

    pub fn parquet_type(&self) -> Result<TypePtr> {
        let typed = |physical, logical| {
            Type::primitive_type_builder(&self.name, physical)
                .with_repetition(Repetition::OPTIONAL)
                .with_logical_type(logical)
        };
        let instants = |unit| typed(Physical::INT64, Some(LogicalType::timestamp(true, unit)));
        let builder = match &self.values {
            Values::Strings { text, .. } => {
                typed(Physical::BYTE_ARRAY, text.then_some(LogicalType::String))
            }
            Values::Ints(_) => typed(Physical::INT64, None),
            Values::Floats(_) => typed(Physical::DOUBLE, None),
            Values::Bools(_) => typed(Physical::BOOLEAN, None),
            Values::Days(_) => typed(Physical::INT32, Some(LogicalType::Date)),
            Values::Micros(_) => instants(TimeUnit::MICROS),
            Values::Nanos(_) => instants(TimeUnit::NANOS),
            Values::Decimals(_, scale) => {
                let (scale, precision) = (*scale as i32, PRECISION as i32);
                let logical = LogicalType::decimal(scale, precision);
                typed(Physical::FIXED_LEN_BYTE_ARRAY, Some(logical))
                    .with_length(DECIMAL_BYTES as i32)
                    .with_precision(precision)
                    .with_scale(scale)
            }
        };
        builder.build().map(Arc::new)
    }

    /// Writes the values held, and forgets them, as the next column of `group`.
    pub fn write<W: Write + Send>(
        &mut self,
        group: &mut SerializedRowGroupWriter<'_, W>,
    ) -> io::Result<()> {
        let mut writer = group.next_column()?.ok_or(io::ErrorKind::InvalidData)?;
        let present = &mem::take(&mut self.present);
        match &mut self.values {
            Values::Ints(ints) | Values::Micros(ints) | Values::Nanos(ints) => {
                put::<Int64Type>(&mut writer, present, mem::take(ints))
            }
            Values::Floats(floats) => put::<DoubleType>(&mut writer, present, mem::take(floats)),
            Values::Bools(flags) => put::<BoolType>(&mut writer, present, mem::take(flags)),
            Values::Days(days) => put::<Int32Type>(&mut writer, present, mem::take(days)),
            Values::Strings { bytes, lengths, .. } => {
                let strings = split(mem::take(bytes), lengths.drain(..)).collect();
                put::<ByteArrayType>(&mut writer, present, strings)
            }
            Values::Decimals(bytes, _) => {
                let lengths = std::iter::repeat_n(DECIMAL_BYTES, bytes.len() / DECIMAL_BYTES);
                let fixed = split(mem::take(bytes), lengths);
                put::<FixedLenByteArrayType>(&mut writer, present, fixed.map(Into::into).collect())
            }
        }?;
        Ok(writer.close()?)
    }
}

fn put<T: DataType>(
    writer: &mut SerializedColumnWriter<'_>,
    present: &[i16],
    values: Vec<T::T>,
) -> Result<usize> {
    writer
        .typed::<T>()
        .write_batch(&values, Some(present), None)
}

fn split(bytes: Vec<u8>, lengths: impl Iterator<Item = usize>) -> impl Iterator<Item = ByteArray> {
    let mut rest = Bytes::from(bytes);
    lengths.map(move |length| rest.split_to(length).into())
}
