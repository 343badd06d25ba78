//! Divides a range of keys evenly, by the files' indexes alone.

use bytes::Bytes;
use hbpage_common::Result;

use super::path::IndexPath;
use crate::file::cells::Place;
use crate::snapshot::Snapshot;

const MOST_CUTS: usize = 128;
/// Files may interleave, so each is sampled this many times for each piece.
const SAMPLES_A_PIECE: usize = 8;

impl Snapshot {
    /// Ascending keys between `start` and `end`, with about `piece_bytes` of plain cells from one to
    /// the next. They are those nearest to `start`, or to `end` if `reverse`, and lie in one region.
    pub fn cuts(
        &self,
        families: &[Bytes],
        (start, end): (&[u8], Option<&[u8]>),
        reverse: bool,
        piece_bytes: usize,
    ) -> Result<Vec<Vec<u8>>> {
        let manifest = &self.manifest;
        let region = match reverse {
            true => manifest.region_before(end),
            false => manifest.region_of(start),
        };
        // Each is a key, and how many bytes its file has since the last.
        let mut samples = Vec::new();
        for (entry, file) in
            self.files_in(&manifest.regions[region], &manifest.select(families)?)?
        {
            let (start, end) = entry.clip(start, end);
            if !file.overlaps(start, end) {
                continue;
            }
            let (expansion, mut path) = (file.expansion, IndexPath::new(self, entry, file));
            path.seek(|block| match reverse {
                true => block.entry_before(end),
                false => block.entry_for(Place::before(start)),
            })?;
            let (mut bytes, mut total) = (0usize, 0usize);
            while total / MOST_CUTS < piece_bytes {
                bytes = bytes.saturating_add((path.extent().size as f64 * expansion) as usize);
                // A block's key is at its start, which a reversed walk reaches before it steps.
                if !reverse && !path.step(false)? {
                    break;
                }
                let key = path.row();
                let is_inside = key > start && end.is_none_or(|end| key < end);
                if is_inside && bytes >= piece_bytes / SAMPLES_A_PIECE {
                    total = total.saturating_add(bytes);
                    samples.push((key.to_vec(), std::mem::take(&mut bytes)));
                }
                let is_past = !is_inside && (key <= start) == reverse;
                if is_past || (reverse && !path.step(true)?) {
                    break;
                }
            }
        }
        samples.sort();
        if reverse {
            samples.reverse();
        }
        let mut bytes = 0usize;
        let ends_piece = |(key, more)| {
            bytes = bytes.saturating_add(more);
            (bytes >= piece_bytes).then(|| {
                bytes = 0;
                key
            })
        };
        let mut cuts = Vec::from_iter(samples.into_iter().filter_map(ends_piece).take(MOST_CUTS));
        cuts.sort();
        cuts.dedup();
        Ok(cuts)
    }
}
