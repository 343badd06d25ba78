//! Finds what the cells' timestamps count.

use std::ops::Range;

use hbpage_model::raw::{Stamps, StoredRow};

use super::most;

/// The years 1990 to 2099, in milliseconds. No timestamp lies there in two units.
pub(super) const PLAUSIBLE: Range<i64> = 631_152_000_000..4_102_444_800_000;

/// The `timestamp_unit` in which most of these cells were written at a plausible time, if that is
/// another than in `assumed`.
pub(super) fn other_unit(rows: &[StoredRow], assumed: Stamps) -> Option<&'static str> {
    let timestamps = || {
        rows.iter()
            .flat_map(StoredRow::cells)
            .map(|it| it.timestamp)
    };
    let (name, unit_nanos) = Stamps::UNITS.into_iter().find(|&(_, unit_nanos)| {
        let stamps = Stamps {
            unit_nanos,
            ..assumed
        };
        let plausible = timestamps().filter(|it| PLAUSIBLE.contains(&stamps.to_millis(*it)));
        most(plausible.count(), timestamps().count())
    })?;
    (unit_nanos != assumed.unit_nanos).then_some(name)
}

/// What the timestamps of these cells count.
pub(super) fn of(rows: &[StoredRow]) -> Stamps {
    let other = other_unit(rows, Stamps::DEFAULT);
    let unit = Stamps::UNITS
        .into_iter()
        .find(|(name, _)| Some(*name) == other);
    unit.map_or(Stamps::DEFAULT, |(_, unit_nanos)| Stamps {
        unit_nanos,
        ..Stamps::DEFAULT
    })
}
