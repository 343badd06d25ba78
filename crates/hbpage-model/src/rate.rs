//! Holds work to a number of rows a second.

use std::time::{Duration, Instant};

/// Under a rate limit, rows pass in this many steps a second.
const STEPS_A_SECOND: u64 = 20;

pub struct RateLimit {
    rows_per_second: u64,
    paid_until: Instant,
}

impl RateLimit {
    pub fn new(rows_per_second: u64) -> Self {
        Self {
            rows_per_second,
            paid_until: Instant::now(),
        }
    }

    pub fn step_rows(&self) -> usize {
        usize::try_from(self.rows_per_second.div_ceil(STEPS_A_SECOND)).unwrap_or(usize::MAX)
    }

    /// Waits as long as `rows` take. Time lost in a stall is not made up for with a burst.
    pub async fn admit(&mut self, rows: usize) {
        let step = Duration::from_millis(1000 / STEPS_A_SECOND);
        self.paid_until += self.paid_until.elapsed().saturating_sub(step);
        self.paid_until += Duration::from_secs_f64(rows as f64 / self.rows_per_second as f64);
        tokio::time::sleep_until(self.paid_until.into()).await;
    }
}
