//! What tests ask Java to put and delete.

/// One stored value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cell {
    /// The row's key.
    pub row: Vec<u8>,
    /// `family:qualifier`.
    pub column: Vec<u8>,
    /// The value.
    pub value: Vec<u8>,
    /// Milliseconds since 1970; on a put, `None` asks for the server's time.
    pub timestamp: Option<i64>,
}

impl Cell {
    /// A cell to be written at the server's time.
    pub fn new(row: impl AsRef<[u8]>, column: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Self {
        Self {
            row: row.as_ref().into(),
            column: column.as_ref().into(),
            value: value.as_ref().into(),
            timestamp: None,
        }
    }

    /// Sets the timestamp.
    #[must_use]
    pub fn at(mut self, millis: i64) -> Self {
        self.timestamp = Some(millis);
        self
    }

    pub(crate) fn arguments(&self) -> [Vec<u8>; 4] {
        [
            self.row.clone(),
            self.column.clone(),
            self.value.clone(),
            timestamp(self.timestamp),
        ]
    }
}

/// One of the deletes that Java's `Delete` can make.
#[derive(Clone, Debug)]
pub struct Delete {
    scope: &'static str,
    row: Vec<u8>,
    column: Vec<u8>,
    timestamp: Option<i64>,
}

impl Delete {
    /// The whole row.
    pub fn row(row: impl AsRef<[u8]>) -> Self {
        Self::new("row", row.as_ref(), b"")
    }

    /// Every cell of a family.
    pub fn family(row: impl AsRef<[u8]>, family: impl AsRef<[u8]>) -> Self {
        Self::new("family", row.as_ref(), family.as_ref())
    }

    /// Every version of `family:qualifier`.
    pub fn column(row: impl AsRef<[u8]>, column: impl AsRef<[u8]>) -> Self {
        Self::new("column", row.as_ref(), column.as_ref())
    }

    /// One version of `family:qualifier`: the newest, or the one named by [`at`](Self::at).
    pub fn version(row: impl AsRef<[u8]>, column: impl AsRef<[u8]>) -> Self {
        Self::new("version", row.as_ref(), column.as_ref())
    }

    fn new(scope: &'static str, row: &[u8], column: &[u8]) -> Self {
        Self {
            scope,
            row: row.into(),
            column: column.into(),
            timestamp: None,
        }
    }

    /// Sets the timestamp of the delete marker.
    #[must_use]
    pub fn at(mut self, millis: i64) -> Self {
        self.timestamp = Some(millis);
        self
    }

    pub(crate) fn arguments(&self) -> [Vec<u8>; 4] {
        [
            self.scope.into(),
            self.row.clone(),
            self.column.clone(),
            timestamp(self.timestamp),
        ]
    }
}

/// HBase reads the largest timestamp as "now".
fn timestamp(millis: Option<i64>) -> Vec<u8> {
    millis.unwrap_or(i64::MAX).to_string().into()
}
