//! Where a plan cannot use its index or page map.

use std::fmt;

use serde::Serialize;

/// Keys that are read from the table itself, since an index or a page map may be wrong about them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct LiveRegion {
    /// The first key, with `\xHH` for other bytes than printable ASCII.
    pub start: String,
    /// The key after the last, likewise. It is empty at the table's end.
    pub end: String,
    /// A stable name for the cause, such as `bulk_load` or `reopened`.
    pub reason: &'static str,
    /// What happened.
    pub cause: &'static str,
    /// What makes it fast again.
    pub remedy: &'static str,
}

impl LiveRegion {
    /// Its keys in words, such as `the region from "a" to before "m"`.
    pub fn place(&self) -> String {
        let (start, end) = (&self.start, &self.end);
        match (start.is_empty(), end.is_empty()) {
            (true, true) => "the whole table".into(),
            (true, false) => format!("the region before \"{end}\""),
            (false, true) => format!("the region from \"{start}\" on"),
            (false, false) => format!("the region from \"{start}\" to before \"{end}\""),
        }
    }
}

impl fmt::Display for LiveRegion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cause, remedy, .. } = self;
        write!(f, "{} is read live: {cause}; {remedy}", self.place())
    }
}
