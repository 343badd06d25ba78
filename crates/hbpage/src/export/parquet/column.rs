//! One column of a row group: its values, and the Parquet type that holds them exactly.

use std::io::{self, Write};
use std::mem;
use std::sync::Arc;

use bytes::Bytes;
use jiff::Timestamp;
use jiff::civil::Date;
use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::data_type::{
    BoolType, ByteArray, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, Int32Type,
    Int64Type,
};
use parquet::errors::Result;
use parquet::file::writer::{SerializedColumnWriter, SerializedRowGroupWriter};
use parquet::schema::types::{Type, TypePtr};

use crate::export::sink::refusal;
use crate::{Kind, Value};

/// The most digits that Spark, Hive, DuckDB and Arrow's `decimal128` take.
const PRECISION: u32 = 38;
/// Spark's choice for decimals of unknown scale.
const USUAL_SCALE: u32 = 18;
const DECIMAL_BYTES: usize = size_of::<i128>();
const DAY_ZERO: Date = Date::constant(1970, 1, 1);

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
    Decimals(Vec<Scaled>),
    Bools(Vec<bool>),
    Days(Vec<i32>),
    Instants(Vec<Timestamp>),
}

impl Column {
    pub fn new(name: &str, kind: Kind) -> Self {
        let values = match kind {
            Kind::Text | Kind::Bytes => Values::Strings {
                text: kind == Kind::Text,
                bytes: Vec::new(),
                lengths: Vec::new(),
            },
            Kind::Int => Values::Ints(Vec::new()),
            Kind::Float => Values::Floats(Vec::new()),
            Kind::Decimal => Values::Decimals(Vec::new()),
            Kind::Bool => Values::Bools(Vec::new()),
            Kind::Date => Values::Days(Vec::new()),
            Kind::Timestamp => Values::Instants(Vec::new()),
        };
        Self {
            name: name.to_owned(),
            present: Vec::new(),
            values,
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
        match (&mut self.values, value) {
            (Values::Strings { bytes, lengths, .. }, Value::Text(_) | Value::Bytes(_)) => {
                bytes.extend_from_slice(string);
                lengths.push(string.len());
            }
            (Values::Ints(ints), Value::Int(int)) => ints.push(*int),
            (Values::Floats(floats), Value::Float(float)) => floats.push(*float),
            (Values::Bools(flags), Value::Bool(flag)) => flags.push(*flag),
            (Values::Instants(instants), Value::Timestamp(instant)) => instants.push(*instant),
            (Values::Days(days), Value::Date(date)) => {
                days.push((date.duration_since(DAY_ZERO).as_hours() / 24) as i32);
            }
            (Values::Decimals(decimals), Value::Decimal(decimal)) => {
                let scaled = Scaled::parse(decimal.as_str());
                decimals.push(scaled.ok_or_else(|| unfit(&self.name, value, "38 digits"))?);
                return Ok(size_of::<Scaled>());
            }
            _ => return Err(unfit(&self.name, value, "type")),
        }
        Ok(size_of::<u64>() + string.len())
    }

    /// The column's type. A layout fixes no scale, so the values now held have a say: the
    /// usual scale and microseconds stand unless one of them would not fit.
    pub fn fitting_type(&self) -> Result<TypePtr> {
        let typed = |physical, logical| {
            Type::primitive_type_builder(&self.name, physical)
                .with_repetition(Repetition::OPTIONAL)
                .with_logical_type(logical)
        };
        let builder = match &self.values {
            Values::Strings { text, .. } => {
                typed(Physical::BYTE_ARRAY, text.then_some(LogicalType::String))
            }
            Values::Ints(_) => typed(Physical::INT64, None),
            Values::Floats(_) => typed(Physical::DOUBLE, None),
            Values::Bools(_) => typed(Physical::BOOLEAN, None),
            Values::Days(_) => typed(Physical::INT32, Some(LogicalType::Date)),
            Values::Instants(instants) => {
                let fine = instants
                    .iter()
                    .any(|at| count(*at, TimeUnit::MICROS).is_none());
                let unit = if fine {
                    TimeUnit::NANOS
                } else {
                    TimeUnit::MICROS
                };
                typed(Physical::INT64, Some(LogicalType::timestamp(true, unit)))
            }
            Values::Decimals(decimals) => {
                let (scale, precision) = (fitting_scale(decimals) as i32, PRECISION as i32);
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
        let (name, present) = (&self.name, &mem::take(&mut self.present));
        match &mut self.values {
            Values::Ints(ints) => put::<Int64Type>(&mut writer, present, mem::take(ints)),
            Values::Floats(floats) => put::<DoubleType>(&mut writer, present, mem::take(floats)),
            Values::Bools(flags) => put::<BoolType>(&mut writer, present, mem::take(flags)),
            Values::Days(days) => put::<Int32Type>(&mut writer, present, mem::take(days)),
            Values::Strings { bytes, lengths, .. } => {
                let strings = split(mem::take(bytes), lengths.drain(..)).collect();
                put::<ByteArrayType>(&mut writer, present, strings)
            }
            Values::Instants(instants) => {
                let column = writer.typed::<Int64Type>().get_descriptor();
                let Some(LogicalType::Timestamp(kind)) = column.logical_type_ref() else {
                    return Err(io::ErrorKind::InvalidData.into());
                };
                let counts = instants.drain(..).map(|instant| {
                    count(instant, kind.unit).ok_or_else(|| unfit(name, instant, "unit of time"))
                });
                let counts = counts.collect::<io::Result<_>>()?;
                put::<Int64Type>(&mut writer, present, counts)
            }
            Values::Decimals(decimals) => {
                let scale = writer
                    .typed::<FixedLenByteArrayType>()
                    .get_descriptor()
                    .type_scale();
                let mut bytes = Vec::with_capacity(decimals.len() * DECIMAL_BYTES);
                for decimal in decimals.iter() {
                    let unscaled = decimal.at_scale(scale as u32).ok_or_else(|| {
                        unfit(name, decimal, &format!("decimal({PRECISION}, {scale})"))
                    })?;
                    bytes.extend_from_slice(&unscaled.to_be_bytes());
                }
                let fixed = split(bytes, decimals.drain(..).map(|_| DECIMAL_BYTES));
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

fn unfit(field: &str, value: impl std::fmt::Display, limit: &str) -> io::Error {
    refusal(format_args!(
        "the value {value} of field `{field}` does not fit the Parquet column's {limit}; \
         leave the field out with --select, or"
    ))
}

/// `instant` as a whole number of `unit` since 1970.
fn count(instant: Timestamp, unit: TimeUnit) -> Option<i64> {
    if unit == TimeUnit::NANOS {
        return instant.as_nanosecond().try_into().ok();
    }
    (instant.subsec_nanosecond() % 1000 == 0).then(|| instant.as_microsecond())
}

/// `unscaled` divided by ten to the power of `scale`, with no zero at the end of its fraction.
#[derive(Clone, Copy)]
struct Scaled {
    unscaled: i128,
    scale: u32,
}

impl Scaled {
    /// Reads plain digits such as `-12.50`, if they are few enough for any Parquet decimal.
    fn parse(text: &str) -> Option<Self> {
        let digits = text.trim_start_matches('-');
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let (whole, fraction) = (
            whole.trim_start_matches('0'),
            fraction.trim_end_matches('0'),
        );
        if whole.len() + fraction.len() > PRECISION as usize {
            return None;
        }
        let digits = whole.bytes().chain(fraction.bytes());
        let size = digits.fold(0, |size, digit| size * 10 + i128::from(digit - b'0'));
        Some(Self {
            unscaled: if text.starts_with('-') { -size } else { size },
            scale: fraction.len() as u32,
        })
    }

    /// The greatest scale at which the value has no more than [`PRECISION`] digits.
    fn max_scale(self) -> u32 {
        let digits = self
            .unscaled
            .unsigned_abs()
            .checked_ilog10()
            .map_or(0, |log| log + 1);
        PRECISION - digits.saturating_sub(self.scale)
    }

    fn at_scale(self, scale: u32) -> Option<i128> {
        let fits = (self.scale..=self.max_scale()).contains(&scale);
        fits.then(|| self.unscaled * 10_i128.pow(scale - self.scale))
    }
}

impl std::fmt::Display for Scaled {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let sign = if self.unscaled < 0 { "-" } else { "" };
        let (size, unit) = (self.unscaled.unsigned_abs(), 10_u128.pow(self.scale));
        write!(f, "{sign}{}", size / unit)?;
        match self.scale as usize {
            0 => Ok(()),
            places => write!(f, ".{:0places$}", size % unit),
        }
    }
}

/// The usual scale, or else the middle of those that fit, to leave room on both sides.
fn fitting_scale(decimals: &[Scaled]) -> u32 {
    let least = decimals.iter().map(|value| value.scale).max().unwrap_or(0);
    let most = decimals
        .iter()
        .map(|value| value.max_scale())
        .min()
        .unwrap_or(PRECISION);
    if (least..=most).contains(&USUAL_SCALE) {
        USUAL_SCALE
    } else {
        least.midpoint(most)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scaled(texts: &[&str]) -> Vec<Scaled> {
        texts
            .iter()
            .map(|text| Scaled::parse(text).unwrap())
            .collect()
    }

    #[test]
    fn a_decimal_is_rescaled_exactly_or_not_at_all() {
        let [small, zero, wide] = scaled(&["-12.50", "0.000", &"9".repeat(38)])[..] else {
            unreachable!()
        };
        assert_eq!(small.at_scale(3), Some(-12_500));
        assert_eq!(small.at_scale(0), None);
        assert_eq!(small.at_scale(37), None);
        assert_eq!(zero.at_scale(38), Some(0));
        assert_eq!(wide.at_scale(0), Some(10_i128.pow(38) - 1));
        assert_eq!(wide.at_scale(1), None);
        assert!(Scaled::parse(&"9".repeat(39)).is_none());
    }

    #[test]
    fn a_decimal_is_spelled_in_plain_digits() {
        for text in [
            "0",
            "120",
            "-0.05",
            "99.5",
            &format!("0.{}", "9".repeat(38)),
        ] {
            assert_eq!(Scaled::parse(text).unwrap().to_string(), text);
        }
    }

    #[test]
    fn the_scale_is_the_usual_one_unless_values_need_another() {
        assert_eq!(fitting_scale(&[]), 18);
        assert_eq!(
            fitting_scale(&scaled(&["12.50", "99999999999999999999"])),
            18
        );
        assert_eq!(fitting_scale(&scaled(&["0.01", &"9".repeat(36)])), 2);
        assert_eq!(
            fitting_scale(&scaled(&["1", &format!("0.{}", "3".repeat(33))])),
            35
        );
    }
}
