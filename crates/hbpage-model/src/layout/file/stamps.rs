//! Reads what a layout says of its cells' timestamps.

use super::Diagnostic;
use super::attributes::Attributes;
use crate::raw::Stamps;

/// `unit` is the layout's, or else that of its field with `from = "timestamp"`.
pub(super) fn read(top: &Attributes<'_>, unit: Option<i64>) -> Result<Stamps, Diagnostic> {
    let stamps = Stamps {
        unit_nanos: unit.unwrap_or(Stamps::DEFAULT.unit_nanos),
        are_the_servers: top.flag("server_timestamps")?,
    };
    if stamps.are_the_servers && stamps.unit_nanos != Stamps::DEFAULT.unit_nanos {
        return Err(top.fault_in(
            "server_timestamps",
            "servers stamp cells in milliseconds, and these have another unit; remove this line",
        ));
    }
    Ok(stamps)
}
