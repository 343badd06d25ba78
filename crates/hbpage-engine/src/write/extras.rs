//! What becomes of columns and members that are not loaded.

use std::collections::BTreeSet;

use hbpage_model::value::quote;

use super::names::{self, Names, RecordRules, Slot};

/// How many of their names a warning lists.
const MAX_LISTED: usize = 10;
/// How many are remembered, since every JSON record may bring new ones.
const MAX_COUNTED: usize = 10_000;

pub struct Extras {
    policy: Policy,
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
        Self {
            policy,
            unknown: BTreeSet::new(),
            overridden: BTreeSet::new(),
            members: BTreeSet::new(),
        }
    }

    /// Takes the unknown names of one header or JSON record.
    pub fn meet(
        &mut self,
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
                "{}; rename it, or leave it out with --ignore-extra",
                fault()
            )),
            Policy::ErrorIfAFieldIsMissing | Policy::Warning => {
                for name in unknown {
                    if self.unknown.len() < MAX_COUNTED {
                        self.unknown.insert(quote(name.as_ref()));
                    }
                }
                Ok(())
            }
            Policy::Nothing => Ok(()),
        }
    }

    /// Takes a name that belongs to a field, in case its value is not loaded.
    pub fn note(&mut self, slot: Slot) {
        match slot {
            Slot::Fixed(index) => _ = self.overridden.insert(index),
            Slot::Member(index) => _ = self.members.insert(index),
            _ => {}
        }
    }

    pub fn warnings(self, names: &Names<'_>) -> Vec<String> {
        let mut warnings = Vec::new();
        let count = self.unknown.len();
        let listed = Vec::from_iter(self.unknown.into_iter().take(MAX_LISTED)).join(", ");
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
            names::list(
                indexes
                    .into_iter()
                    .map(|index| &names.layout.fields()[index]),
            )
        };
        if !self.overridden.is_empty() {
            warnings.push(format!(
                "--set replaced the input's own {}",
                list(self.overridden)
            ));
        }
        if !self.members.is_empty() && self.policy != Policy::Nothing {
            warnings.push(format!(
                "passed over {}: a field with a pointer is never written, so give its column a text field too",
                list(self.members)
            ));
        }
        warnings
    }
}
