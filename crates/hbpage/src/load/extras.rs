//! What becomes of columns and members that name no field.

use std::collections::BTreeSet;

use super::names::Names;
use crate::value::quote;

/// How many of their names a warning lists.
const MAX_LISTED: usize = 10;

pub(super) enum Extras {
    Refused,
    /// Passed over with a warning, unless one may be a missing field under another name:
    /// loading that would delete the field from every row.
    Noted(BTreeSet<String>),
    Ignored,
}

impl Extras {
    pub fn meet(
        &mut self,
        name: &str,
        a_field_is_missing: bool,
        names: &Names<'_>,
    ) -> Result<(), String> {
        match self {
            Self::Refused => return Err(names.describe_unknown(name)),
            Self::Noted(_) if a_field_is_missing => {
                let unknown = names.describe_unknown(name);
                return Err(format!(
                    "{unknown}; rename it, or leave it out with --ignore-extra"
                ));
            }
            Self::Noted(seen) if seen.len() < MAX_LISTED => _ = seen.insert(quote(name)),
            Self::Noted(_) | Self::Ignored => {}
        }
        Ok(())
    }

    pub fn warning(self) -> Option<String> {
        match self {
            Self::Noted(seen) if !seen.is_empty() => {
                let listed = Vec::from_iter(seen).join(", ");
                Some(format!(
                    "passed over what the layout has no field for: {listed}"
                ))
            }
            _ => None,
        }
    }
}
