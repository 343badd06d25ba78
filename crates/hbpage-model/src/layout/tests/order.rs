//! For every codec, what it says of stored bytes agrees with reading them and comparing values.

use std::cmp::Ordering;

use fastrand::Rng;
use jiff::Timestamp;
use jiff::civil::{Date, date};

use super::*;
use crate::Kind;
use crate::layout::CellForm;
use crate::raw::{KeyRange, RangeSet};

const ORDERED: &[&str] = &[
    "type='text'",
    "type='text', width=2",
    "type='int', encoding='java', width=3",
    "type='int', encoding='phoenix', width=5, strict=true, descending=true",
    "type='date', unit='d', encoding='java', width=4",
    "type='text', width=3, pad={right=' '}",
    r"type='text', width=3, pad={right='\x00'}",
    "type='text', encoding='phoenix', descending=true",
    "type='text', encoding='phoenix', descending=true, width=2",
    "type='text', encoding='phoenix', descending=true, width=3, pad={right=' '}",
    "type='bytes'",
    "type='bytes', width=2",
    "type='bytes', descending=true",
    "type='int', width=2",
    "type='int', width=19",
    "type='int', width=25",
    "type='int', width=3, subtract_from=500",
    "type='int', width=2, descending=true",
    "type='int', encoding='java'",
    "type='int', encoding='java', width=1",
    "type='int', encoding='java', width=2, descending=true",
    "type='int', encoding='java', subtract_from='max'",
    "type='int', encoding='java', width=1, subtract_from=100",
    "type='int', encoding='phoenix', width=4",
    "type='int', encoding='phoenix', width=1, descending=true",
    "type='int', encoding='phoenix', width=1, subtract_from=-3",
    "type='bool'",
    "type='bool', encoding='java'",
    "type='bool', encoding='phoenix', descending=true",
    "type='decimal', encoding='phoenix'",
    "type='decimal', encoding='phoenix', descending=true",
    "type='timestamp', unit='s'",
    "type='timestamp', unit='ns'",
    "type='timestamp', unit='ms', subtract_from='max'",
    "type='timestamp', unit='ms', subtract_from=9999999999999",
    "type='timestamp', unit='us', encoding='java'",
    "type='timestamp', unit='ms', encoding='java', subtract_from='max'",
    "type='timestamp', unit='s', encoding='java', width=4, subtract_from=2147483647",
    "type='timestamp', encoding='phoenix'",
    "type='timestamp', encoding='phoenix', width=12, descending=true",
    "type='timestamp', format='%Y%m%d%H'",
    "type='timestamp', format='%F %T%.3f'",
    "type='timestamp', format='%Y%m%d%H%M%S%9f'",
    "type='timestamp', format='%Y%m%d%H%M%S', subtract_from=99999999999999",
    "type='date'",
    "type='date', format='%Y%m'",
    "type='date', format='%y-%m-%d'",
    "type='date', format='%Y%m%d', subtract_from=1000000000",
    "type='date', format='%Y%m%d', encoding='java', width=4",
    "type='date', unit='ms', encoding='java'",
];

const UNORDERED: &[&str] = &[
    "type='text', reverse_chars=true",
    "type='text', width=3, pad={left='a'}",
    "type='int'",
    "type='int', width=3, pad={right=' '}",
    "type='int', width=3, reverse_chars=true",
    "type='float'",
    "type='float', encoding='java'",
    "type='float', encoding='java', width=4",
    "type='decimal'",
    "type='decimal', encoding='java'",
    "type='date', format='%d.%m.%Y'",
    "type='date', format='%B %-d %Y'",
    "type='timestamp', format='%FT%T%z'",
    "type='timestamp', format='%D %I:%M:%S %p'",
];

/// Few enough values that they often meet, with the extremes of each type among them.
fn random_value(kind: Kind, rng: &mut Rng) -> Value<'static> {
    let bits = rng.u32(..64);
    let int = match rng.u8(..4) {
        0 => rng.i64(-3..12),
        1 => rng.i64(-130..520),
        2 => [i64::MIN >> bits, i64::MAX >> bits][rng.usize(..2)],
        _ => rng.i64(..) >> bits,
    };
    // Around 1970, both clock changes of 2024, and the ends of 4-byte seconds and of 10 digits.
    let seconds = [
        0,
        1_710_054_000,
        1_730_613_600,
        i32::MAX.into(),
        10_000_000_000,
        -70_000_000_000,
    ];
    let step = [1, 1800, 86_400, 86_400 * 31][rng.usize(..4)];
    let second = seconds[rng.usize(..6)] + rng.i64(-2..3) * step;
    let instant = match rng.u8(..20) {
        0 => Timestamp::MIN,
        1 => Timestamp::MAX,
        _ => Timestamp::new(second, [0, 0, 1, 1000, 5_000_000][rng.usize(..5)]).unwrap(),
    };
    match kind {
        Kind::Text => {
            let chars =
                (0..rng.usize(..5)).map(|_| ['\0', '\x01', ' ', 'a', 'b', 'é'][rng.usize(..6)]);
            Value::Text(chars.collect())
        }
        Kind::Bytes => Value::Bytes(
            (0..rng.usize(..4))
                .map(|_| [0, 1, 0xFE, 0xFF][rng.usize(..4)])
                .collect(),
        ),
        Kind::Int => Value::Int(int),
        Kind::Float => Value::Float(int as f64 / 8.0),
        Kind::Decimal => Value::Decimal(format!("{int}e{}", rng.i32(-5..3)).parse().unwrap()),
        Kind::Bool => Value::Bool(rng.bool()),
        Kind::Timestamp => Value::Timestamp(instant),
        Kind::Date => Value::Date(match rng.u8(..10) {
            0 => [Date::MIN, Date::MAX, date(1999, 12, 31), date(2100, 1, 1)][rng.usize(..4)],
            _ => jiff::tz::Offset::UTC.to_datetime(instant).date(),
        }),
    }
}

/// Stored values, and the same with a byte changed, added or dropped.
fn random_bytes(field: &Field, rng: &mut Rng) -> Vec<Vec<u8>> {
    let mut all = Vec::new();
    for _ in 0..150 {
        let value = random_value(field.kind(), rng);
        let Ok(stored) = field.codec.write(&value) else {
            continue;
        };
        assert_eq!(field.read(&stored).unwrap(), value);
        let mut altered = stored.clone();
        let (at, byte) = (
            rng.usize(..=stored.len()),
            [rng.u8(..), rng.u8(b'0'..=b'9')][rng.usize(..2)],
        );
        match rng.u8(..4) {
            0 => altered.insert(at, byte),
            1 => altered.truncate(at),
            _ => drop(altered.get_mut(at).map(|old| *old = byte)),
        }
        all.extend([stored, altered]);
    }
    assert!(
        all.len() >= 10,
        "{} stores too few values",
        field.definition
    );
    all
}

fn compare(field: &Field, a: &Value<'_>, b: &Value<'_>) -> Option<Ordering> {
    match (a, b) {
        (Value::Timestamp(a), Value::Timestamp(b)) if field.codec.is_wall_clock() => Some(
            field
                .codec
                .zone
                .to_datetime(*a)
                .cmp(&field.codec.zone.to_datetime(*b)),
        ),
        _ => a.compare(b),
    }
}

fn check(field: &Field, rng: &mut Rng) {
    let stored = random_bytes(field, rng);
    let readable: Vec<_> = stored
        .iter()
        .filter_map(|bytes| Some((bytes, field.read(bytes).ok()?)))
        .filter(|(_, value)| !value.is_null())
        .collect();
    for _ in 0..40 {
        let bound = random_value(field.kind(), rng);
        let context = format!("{} against {bound:?}", field.definition);
        let sets = |len| {
            Some((
                field.stored_below(&bound, false, len)?,
                field.stored_below(&bound, true, len)?,
            ))
        };
        let (equal, key_sets) = (field.stored_equal(&bound), sets(None));
        for (bytes, value) in &readable {
            let order = compare(field, value, &bound);
            if let Some(equal) = &equal {
                assert_eq!(
                    equal.as_ref() == Some(bytes),
                    order == Some(Ordering::Equal),
                    "{value:?}: {context}"
                );
            }
            let cell_sets = (!field.is_key()).then(|| sets(Some(bytes.len()))).flatten();
            if let Some((less, at_most)) = if field.is_key() {
                &key_sets
            } else {
                &cell_sets
            } {
                let found = (less.contains(bytes), at_most.contains(bytes));
                assert_eq!(
                    found,
                    (order.unwrap().is_lt(), order.unwrap().is_le()),
                    "{value:?}: {context}"
                );
            }
        }
        if let (Some(equal), Some((less, at_most))) = (equal, key_sets) {
            let own: RangeSet = equal.iter().map(|own| KeyRange::point(own)).collect();
            assert_eq!(at_most.minus(&less), own, "{context}");
        }
    }
}

#[test]
fn ranges_and_equalities_agree_with_comparing_values() {
    let mut rng = Rng::with_seed(7);
    for attributes in ORDERED.iter().chain(UNORDERED) {
        let field = key_field(attributes);
        let is_ordered = field
            .stored_below(&random_value(field.kind(), &mut rng), true, None)
            .is_some();
        assert_eq!(is_ordered, ORDERED.contains(attributes), "{attributes}");
        assert!(
            is_ordered || field.order_warning().is_some(),
            "{attributes}"
        );
        check(&field, &mut rng);
        check(&cell_field(attributes), &mut rng);
    }
}

#[test]
fn cell_forms_are_exactly_what_can_be_read() {
    let mut rng = Rng::with_seed(8);
    let mut with_forms = 0;
    for attributes in ORDERED.iter().chain(UNORDERED) {
        let field = cell_field(attributes);
        let Some(forms) = field.cell_forms() else {
            continue;
        };
        with_forms += 1;
        for bytes in random_bytes(&field, &mut rng) {
            let has_form = forms.iter().any(|form| match form {
                CellForm::Length(length) => bytes.len() == *length,
                CellForm::OneByteOf(known) => bytes.len() == 1 && known.contains(&bytes[0]),
                CellForm::Utf8 => str::from_utf8(&bytes).is_ok(),
                CellForm::Any => true,
            });
            assert_eq!(
                field.read(&bytes).is_ok_and(|value| !value.is_null()),
                has_form,
                "{attributes}: {bytes:?}"
            );
        }
    }
    assert_eq!(with_forms, 15);
}

#[test]
fn what_is_written_plainly_is_what_reading_gives() {
    let (mut rng, mut plain) = (Rng::with_seed(10), 0);
    let fields = ORDERED.iter().chain(UNORDERED);
    for field in fields.flat_map(|attributes| [key_field(attributes), cell_field(attributes)]) {
        for bytes in random_bytes(&field, &mut rng) {
            let (mut written, mut expected) = (Vec::new(), Vec::new());
            if field.write_plain(&bytes, &mut written) {
                let value = field.read(&bytes).unwrap();
                value.write_text(&field.codec.zone, &mut expected);
                plain += 1;
            }
            assert_eq!(written, expected, "{}: {bytes:?}", field.definition);
        }
    }
    assert!(plain > 5000, "{plain}");
}

#[test]
fn text_is_plain_without_a_special_byte_at_any_place() {
    let field = cell_field("type='text'");
    for length in 3..50 {
        for (place, byte) in (1..length - 1).flat_map(|place| (0..=255).map(move |b| (place, b))) {
            let mut text = vec![b'x'; length];
            text[place] = byte;
            let is_plain = matches!(byte, b' '..=b'~') && !b"\",;\\".contains(&byte);
            assert_eq!(field.write_plain(&text, &mut Vec::new()), is_plain);
        }
        for special in [0, length - 1] {
            let mut text = vec![b'x'; length];
            text[special] = b',';
            assert!(!field.write_plain(&text, &mut Vec::new()));
        }
    }
    for text in ["", ",", "a,", ",a", " a", "a ", "=a", "+a", "-a", "@a"] {
        assert!(!field.write_plain(text.as_bytes(), &mut Vec::new()));
    }
}

#[test]
fn decimals_compare_as_big_decimals_do() {
    let mut rng = Rng::with_seed(9);
    for _ in 0..3000 {
        let [a, b] = [(); 2].map(|()| random_value(Kind::Decimal, &mut rng));
        let big = |value: &Value<'_>| value.to_string().parse::<bigdecimal::BigDecimal>().unwrap();
        assert_eq!(a.compare(&b), Some(big(&a).cmp(&big(&b))), "{a} {b}");
    }
}
