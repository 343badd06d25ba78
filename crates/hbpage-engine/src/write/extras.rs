//! What becomes of columns and members that are not loaded.

use std::collections::BTreeSet;
use std::sync::Mutex;

use hbpage_model::lock;
use hbpage_model::value::quote;

use super::names::{self, Names, RecordRules, Slot};

/// How many of their names a warning lists.
const MAX_LISTED: usize = 10;
/// How many are remembered, since every JSON record may bring new ones.
const MAX_COUNTED: usize = 10_000;

pub struct Extras {
    policy: Policy,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    /// The names that belong to no field, quoted.
    unknown: BTreeSet<String>,
    /// The fields that have both a column and a fixed value.
    overridden: BTreeSet<usize>,
    /// The fields whose values are lost, since they only point into a cell.
    members: BTreeSet<usize>,
}

/// What a name that belongs to no field brings.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Policy {
    Error,
    /// It may be the missing field under another name, whose values would then never arrive.
    ErrorIfAFieldIsMissing,
    Warning,
    Nothing,
}

impl Extras {
    pub fn new(rules: &RecordRules) -> Self {
        Self::with(match (rules.ignore_extra, rules.merge) {
            (true, _) => Policy::Nothing,
            (false, true) => Policy::Warning,
            (false, false) => Policy::ErrorIfAFieldIsMissing,
        })
    }

    /// Allows no name that belongs to no field.
    pub fn refused() -> Self {
        Self::with(Policy::Error)
    }

    fn with(policy: Policy) -> Self {
        let seen = Mutex::default();
        Self { policy, seen }
    }

    /// Takes the unknown names of one header or JSON record.
    pub fn meet(
        &self,
        unknown: &[impl AsRef<str>],
        a_field_is_missing: bool,
        names: &Names<'_>,
    ) -> Result<(), String> {
        let Some(first) = unknown.first() else {
            return Ok(());
        };
        let fault = || match (names.describe_unknown(first.as_ref()), unknown.len()) {
            (fault, 1) => fault,
            (fault, count) => format!("{count} names are unknown: {fault}"),
        };
        match self.policy {
            Policy::Error => Err(fault()),
            Policy::ErrorIfAFieldIsMissing if a_field_is_missing => Err(format!(
                "{}; rename it, or leave it out with <option:ignore_extra>",
                fault()
            )),
            Policy::ErrorIfAFieldIsMissing | Policy::Warning => {
                let mut seen = lock(&self.seen);
                for name in unknown {
                    if seen.unknown.len() < MAX_COUNTED {
                        seen.unknown.insert(quote(name.as_ref()));
                    }
                }
                Ok(())
            }
            Policy::Nothing => Ok(()),
        }
    }

    /// Takes a name that belongs to a field, in case its value is not loaded.
    pub fn note(&self, slot: Slot) {
        match slot {
            Slot::Fixed(index) => _ = lock(&self.seen).overridden.insert(index),
            Slot::Member(index) => _ = lock(&self.seen).members.insert(index),
            _ => {}
        }
    }

    pub fn warnings(self, names: &Names<'_>) -> Vec<String> {
        let (mut warnings, seen) = (Vec::new(), std::mem::take(&mut *lock(&self.seen)));
        let count = seen.unknown.len();
        let listed = Vec::from_iter(seen.unknown.into_iter().take(MAX_LISTED)).join(", ");
        if count > MAX_LISTED {
            let bound = if count == MAX_COUNTED {
                "at least "
            } else {
                ""
            };
            warnings.push(format!(
                "passed over {bound}{count} columns that the layout has no field for: \
                 {listed} and {} more",
                count - MAX_LISTED
            ));
        } else if count > 0 {
            warnings.push(format!(
                "passed over what the layout has no field for: {listed}"
            ));
        }
        let list = |indexes: BTreeSet<usize>| {
            names::list(indexes.into_iter().map(|at| &names.layout.fields()[at]))
        };
        if !seen.overridden.is_empty() {
            warnings.push(format!(
                "<option:set> replaced the input's own {}",
                list(seen.overridden)
            ));
        }
        if !seen.members.is_empty() && self.policy != Policy::Nothing {
            warnings.push(format!(
                "passed over {}: a field with a pointer is never written, so give its column a text field too",
                list(seen.members)
            ));
        }
        warnings
    }
}
