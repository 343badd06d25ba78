//! The calls that write, for programs with no async runtime.

use serde::Serialize;

use super::{Input, Options, Report};
use crate::Result;

impl crate::blocking::Table {
    /// See [`crate::Table::load`].
    pub fn load(&self, input: Input, options: &Options) -> Result<Report> {
        self.runtime.block_on(self.inner.load(input, options))
    }

    /// See [`crate::Table::put`].
    pub fn put(&self, records: impl IntoIterator<Item: Serialize>) -> Result<()> {
        self.runtime.block_on(self.inner.put(records))
    }

    /// See [`crate::Table::delete`].
    pub fn delete(&self, keys: impl IntoIterator<Item: Serialize>) -> Result<()> {
        self.runtime.block_on(self.inner.delete(keys))
    }
}
