//! Stands for a gap whose sort values are too long for a cursor, and finds it again.

use std::sync::Arc;

use hbpage_model::plan::{Lane, Plan, Sort};
use hbpage_model::raw::StoredRow;
use hbpage_model::{Error, ErrorKind, Result};
use md5::{Digest, Md5};

use crate::rank::tally::out_of_budget;
use crate::scan::{Gap, Run, Source, Wanted, fold};

/// Sort values of up to twice this length stay whole.
const START_BYTES: usize = 1024;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Abridged {
    bucket: u16,
    /// The MD5 of all the sort values.
    digest: [u8; 16],
    /// The first of their bytes.
    start: Vec<u8>,
    /// The row's key without its bucket.
    key: Vec<u8>,
}

impl Abridged {
    /// `None` if the gap is short enough as it is.
    pub fn of(gap: &Gap, sort: &Sort) -> Option<Self> {
        let Gap::At { key, bucket } = gap else {
            return None;
        };
        let (values, key) = key.split_at(key.len() - sort.after_values(key)?.len());
        (values.len() > 2 * START_BYTES).then(|| Self {
            bucket: *bucket,
            digest: Md5::digest(values).into(),
            start: values[..START_BYTES].to_vec(),
            key: key.to_vec(),
        })
    }

    pub fn write(&self) -> Vec<u8> {
        [
            &self.bucket.to_be_bytes()[..],
            &self.digest,
            &self.start,
            &self.key,
        ]
        .concat()
    }

    pub fn read(bytes: &[u8]) -> Option<Self> {
        let (bucket, rest) = bytes.split_first_chunk()?;
        let (digest, rest) = rest.split_first_chunk()?;
        let (start, key) = rest.split_at_checked(START_BYTES)?;
        Some(Self {
            bucket: u16::from_be_bytes(*bucket),
            digest: *digest,
            start: start.to_vec(),
            key: key.to_vec(),
        })
    }

    /// The whole sort values, if one of `rows` has them, and whether any row's begin as they do.
    fn search<'r>(
        &self,
        plan: &Plan,
        rows: impl IntoIterator<Item = &'r StoredRow>,
    ) -> (Option<Vec<u8>>, bool) {
        let mut has_lookalike = false;
        for row in rows {
            let mut values = Vec::new();
            (plan.sort.iter()).for_each(|sort| sort.write_values(row, &plan.layout, &mut values));
            has_lookalike |= values.starts_with(&self.start);
            if has_lookalike && Md5::digest(&values)[..] == self.digest {
                return (Some(values), true);
            }
        }
        (None, has_lookalike)
    }

    /// Takes the sort values from the row at the gap or, if that has changed, from any that has them.
    pub async fn gap(&self, source: &Arc<Source>) -> Result<Gap> {
        let plan = &source.plan;
        // The gap after a row has the number of the next bucket.
        let lanes = plan.lanes.iter().enumerate();
        let keys = lanes
            .filter(|(_, lane)| matches!(self.bucket.checked_sub(lane.bucket), Some(0 | 1)))
            .map(|(index, lane)| (index, [&lane.prefix[..], &self.key].concat()))
            .filter(|(index, key)| plan.lanes[*index].ranges.contains(key));
        let cells = plan.sorted_by();
        let rows = source.get(keys.collect(), &cells).await?;
        let (mut found, _) = self.search(plan, rows.iter().map(|(_, row)| row));
        let mut has_lookalike = false;

        if found.is_none() {
            let own = self.clone();
            let search =
                move |source: &Source, _: &Lane, run: Run| Ok(own.search(&source.plan, &run.rows));
            let note = |(values, is_alike): (Option<_>, bool)| {
                (found, has_lookalike) = (values.or(found.take()), has_lookalike || is_alike);
            };
            if !fold(source, Wanted::Cells(cells), search, note).await? {
                return Err(out_of_budget());
            }
        }
        let key = match found {
            Some(values) => [&values[..], &self.key].concat(),
            None if !has_lookalike => self.start.clone(),
            None => {
                return Err(Error::new(
                    ErrorKind::Cursor,
                    "the row at the cursor has changed, and its sort values were too long to keep, \
                     so its place among rows that begin alike is lost; ask for a page by its number",
                ));
            }
        };
        let bucket = self.bucket;
        Ok(Gap::At { key, bucket })
    }
}
