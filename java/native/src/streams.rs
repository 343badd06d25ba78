//! Rows and exports that Java takes a piece at a time.

use futures_util::TryStreamExt;
use futures_util::stream::BoxStream;
use hbpage::diff::Diff;
use hbpage::export::Chunks;
use hbpage::{Progress, Row, Value};
use hbpage_model::lock;

use crate::Result;
use crate::answer::Answer;
use crate::caller::Caller;
use crate::objects::Object;
use crate::reads::report;

/// Small enough to stay in the processor's cache, and in the young part of Java's heap.
const PIECE_BYTES: usize = 128 << 10;

type Batches = BoxStream<'static, hbpage::Result<Vec<Row>>>;

pub struct Stream {
    source: Source,
    progress: Progress,
}

enum Source {
    Rows {
        batches: Batches,
        at_hand: std::vec::IntoIter<Row>,
        misfit_columns: bool,
    },
    Bytes(Chunks, Option<Box<Diff>>),
}

impl Stream {
    pub fn of_rows(batches: Batches, misfit_columns: bool, progress: &Progress) -> Self {
        let (at_hand, progress) = (Default::default(), progress.clone());
        let source = Source::Rows {
            batches,
            at_hand,
            misfit_columns,
        };
        Self { source, progress }
    }

    pub fn of_bytes(chunks: Chunks, diff: Option<Diff>, progress: &Progress) -> Self {
        let (source, progress) = (Source::Bytes(chunks, diff.map(Box::new)), progress.clone());
        Self { source, progress }
    }
}

/// Some rows, or some bytes as one value. At the end there are none, and an export gives its report.
pub fn next(caller: &mut Caller<'_, '_>, object: &Object) -> Result<Answer> {
    let Stream { source, progress } = &mut *lock(object.stream()?);
    let (answer, has_ended) = caller.wait(object, || source.next())?;
    if has_ended {
        caller.log_warnings(progress);
    }
    Ok(answer)
}

impl Source {
    async fn next(&mut self) -> Result<(Answer, bool)> {
        let mut answer = Answer::new(());
        match self {
            Self::Rows {
                batches,
                at_hand,
                misfit_columns,
            } => {
                while at_hand.len() == 0 {
                    match batches.try_next().await? {
                        Some(batch) => *at_hand = batch.into_iter(),
                        None => return Ok((answer, true)),
                    }
                }
                while answer.bytes().len() < PIECE_BYTES
                    && let Some(row) = at_hand.next()
                {
                    answer.add_row(&row, *misfit_columns)?;
                }
            }
            Self::Bytes(chunks, diff) => match chunks.try_next().await? {
                Some(chunk) => answer.add(&Value::Bytes(chunk[..].into())),
                None => {
                    return Ok((
                        Answer::new(report(&chunks.summary(), diff.as_deref())),
                        true,
                    ));
                }
            },
        }
        Ok((answer, false))
    }
}
