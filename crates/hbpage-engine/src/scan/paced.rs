//! Holds a stream of rows to a query's `max_rate`.

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use hbpage_model::Result;
use hbpage_model::rate::RateLimit;

type Batches<T> = BoxStream<'static, Result<Vec<T>>>;

/// The same rows, in batches small enough to pass evenly.
pub(super) fn paced<T: Send + 'static>(batches: Batches<T>, max_rate: Option<u64>) -> Batches<T> {
    let Some(limit) = max_rate.map(RateLimit::new) else {
        return batches;
    };
    let state = (batches, Vec::new().into_iter(), limit);
    let steps = stream::try_unfold(state, |(mut batches, mut rest, mut limit)| async move {
        if rest.len() == 0 {
            let Some(batch) = batches.try_next().await? else {
                return Ok(None);
            };
            rest = batch.into_iter();
        }
        let step: Vec<T> = rest.by_ref().take(limit.step_rows()).collect();
        limit.admit(step.len()).await;
        Ok(Some((step, (batches, rest, limit))))
    });
    steps.fuse().boxed()
}
