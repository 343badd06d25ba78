//! An export as Hive's directories, such as `at_day=2024-03-05/rows.parquet`.
//!
//! The rows are read once and sorted by directory. So one file is open at a time, and memory does
//! not depend on how many directories there are, or on the order in which rows arrive.

mod names;
mod tree;

use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;
use std::{io, mem};

use futures_util::StreamExt;
use futures_util::{Stream, TryStreamExt, stream};
use hbpage_engine::sort::{Group, grouped};
use hbpage_model::Result;
use tokio::task::spawn_blocking;

use self::names::Names;
use self::tree::Tree;
use super::encoder::{Encoder, encoder, explain};
use super::piece::{Cutter, Piece};
use super::pump::{Export, packing_jobs};
use super::{Options, Report};
use crate::cores::{jobs, joined, side_by_side};

impl Export {
    pub async fn into_directories(self, path: &Path, options: &Options) -> Result<Report> {
        let reads = self.reads();
        let (started, live, mut encoding) = (Instant::now(), self.live, self.encoding);
        let names = Arc::new(Names::new(&options.partition_by, &self.columns)?);
        let (target, force) = (path.to_owned(), options.force);
        let mut tree = joined(spawn_blocking(move || Tree::start(target, encoding, force)).await)?;

        // Every file gets the misfit columns if any row needs them, so that all have one schema.
        let refuses_misfits = !encoding.misfit_columns && encoding.fixes_schema(&self.columns);
        let namer = names.clone();
        let named = side_by_side(self.batches, jobs(), move |rows| {
            namer.of_rows(rows, refuses_misfits)
        });
        let named = named.map_ok(|(rows, has_misfit)| {
            encoding.misfit_columns |= has_misfit;
            live.update(|shown| shown.rows += rows.len() as u64);
            rows
        });
        let groups = grouped(named).await?;

        let encoder = encoder(encoding, &names.in_files)?;
        let mut pieces = pin!(pieces(groups, encoder.clone(), path.display().to_string()));
        while let Some((values, piece)) = pieces.try_next().await? {
            let (encoder, directory) = (encoder.clone(), names.directory(&values));
            let write = move || tree.write(&directory, &piece, &*encoder).map(|()| tree);
            tree = joined(spawn_blocking(write).await)?;
            live.update(|shown| shown.bytes = tree.totals.bytes);
        }
        let totals = joined(spawn_blocking(move || tree.publish()).await)?;
        let report = Report {
            withheld: reads.withheld(),
            elapsed: started.elapsed(),
            ..totals
        };
        live.update(|shown| shown.clone_from(&report));
        Ok(report)
    }
}

/// The packed pieces of one file after another, each with the key of its group.
fn pieces(
    groups: impl Stream<Item = Result<Group>> + Send,
    encoder: Arc<dyn Encoder>,
    target: String,
) -> impl Stream<Item = Result<(String, Piece)>> + Send {
    let (packer, size) = (encoder.clone(), encoder.piece_size());
    let failed = move |cause: io::Error| explain(&target, cause);
    let failed_to_pack = failed.clone();
    let encoded = side_by_side(groups, jobs(), move |group: Group| {
        let encoded = encoder.encode(group.rows).map_err(failed)?;
        Ok((group.key, encoded, group.is_last))
    });
    let new_cutter = move || Cutter::new(size, Report::default());
    let mut cutter = new_cutter();
    let cut = encoded.map_ok(move |(key, encoded, is_last)| {
        let mut pieces = cutter.push(encoded);
        if is_last {
            pieces.push(mem::replace(&mut cutter, new_cutter()).finish());
        }
        stream::iter(pieces).map(move |piece| Ok((key.clone(), piece)))
    });
    side_by_side(
        cut.try_flatten(),
        packing_jobs(size),
        move |(key, mut piece): (String, Piece)| {
            packer.pack(&mut piece).map_err(failed_to_pack)?;
            Ok((key, piece))
        },
    )
}
