//! Goes from prefix to prefix where the key's leading fields are free and later ones bound.
//!
//! A seek costs two calls, about as much as reading some hundred rows. So now and then a run of
//! keys is sampled, and where prefixes hold fewer rows than that, the rows are just scanned.

use std::sync::{Arc, Mutex};

use hbpage_model::plan::Seek;
use hbpage_model::raw::{KeyRange, Projection, StoredRow, follow};
use hbpage_model::{Result, lock};
use hbpage_store::backend::{Backend, Read, Selection};

use super::access::Narrowed;

/// A first glance, which settles it for very short prefixes; then a look that settles it for all.
const SAMPLE_SIZES: [usize; 2] = [32, 1024];
/// A sample with this many prefixes holds a whole one, which is too short to gain from.
const TOO_MANY: usize = 3;
const SEEKS_A_SAMPLE: u32 = 64;
const SCANS_A_SAMPLE: u32 = 16;

#[derive(Default)]
pub(crate) struct Seeker(Mutex<Verdict>);

#[derive(Clone, Copy, Default)]
struct Verdict {
    seek: bool,
    reads_left: u32,
}

impl Seeker {
    /// Where the window's first prefix can hold matches. `None` if a plain scan is better.
    pub async fn next_prefix(
        &self,
        backend: &dyn Backend,
        selection: &Selection,
        seek: &Seek,
        read: &Read,
    ) -> Result<Option<Narrowed>> {
        let unfiltered = Selection {
            filter: Arc::default(),
            ..selection.clone()
        };
        let keys = |limit| {
            backend.read(
                &unfiltered,
                Read {
                    projection: Projection::Keys,
                    limit,
                    ..read.clone()
                },
            )
        };
        let verdict = self.replace(|verdict| Verdict {
            reads_left: verdict.reads_left.saturating_sub(1),
            ..verdict
        });
        let found = match verdict {
            Verdict { reads_left: 0, .. } => {
                let mut sample = keys(SAMPLE_SIZES[0]).await?;
                if sample.rest.is_some() && count_prefixes(seek, &sample.rows) < TOO_MANY {
                    sample = keys(SAMPLE_SIZES[1]).await?;
                }
                let seek = sample.rest.is_some() && count_prefixes(seek, &sample.rows) < TOO_MANY;
                self.replace(|_| Verdict {
                    seek,
                    reads_left: if seek { SEEKS_A_SAMPLE } else { SCANS_A_SAMPLE },
                });
                seek.then_some(sample)
            }
            Verdict { seek: true, .. } => Some(keys(1).await?),
            Verdict { seek: false, .. } => None,
        };
        Ok(found.map(
            |found| match found.rows.first().map(|row| (row.key(), prefix(seek, row))) {
                Some((_, Some(prefix))) => Narrowed {
                    ranges: seek
                        .tails
                        .ranges()
                        .iter()
                        .map(|tail| tail.behind(prefix))
                        .collect(),
                    rest: read.window.beyond(&KeyRange::prefix(prefix), read.reverse),
                },
                // A key that lacks a prefix lacks the bound fields too.
                Some((key, None)) => Narrowed {
                    ranges: Default::default(),
                    rest: read.window.past(key, read.reverse),
                },
                None => Narrowed {
                    ranges: Default::default(),
                    rest: found.rest,
                },
            },
        ))
    }

    fn replace(&self, change: impl FnOnce(Verdict) -> Verdict) -> Verdict {
        let mut verdict = lock(&self.0);
        let next = change(*verdict);
        std::mem::replace(&mut verdict, next)
    }
}

fn prefix<'r>(seek: &Seek, row: &'r StoredRow) -> Option<&'r [u8]> {
    let key = row.key();
    follow(&seek.path, key).map(|rest| &key[..key.len() - rest.len()])
}

fn count_prefixes(seek: &Seek, rows: &[StoredRow]) -> usize {
    rows.chunk_by(|a, b| prefix(seek, a).is_some_and(|shared| b.key().starts_with(shared)))
        .count()
}
