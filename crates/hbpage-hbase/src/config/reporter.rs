//! Who is told of long retrying.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use hbpage_common::lock;

/// Many operations fail together, so only one of them reports in this time.
const BETWEEN_REPORTS: Duration = Duration::from_secs(15);

#[derive(Debug)]
pub(crate) struct Reporter {
    tell: fn(&str),
    told: Mutex<Option<Instant>>,
}

impl Reporter {
    pub fn new(tell: fn(&str)) -> Self {
        let told = Mutex::default();
        Self { tell, told }
    }

    pub fn report(&self, text: &str) {
        let mut told = lock(&self.told);
        if told.is_none_or(|told| told.elapsed() >= BETWEEN_REPORTS) {
            *told = Some(Instant::now());
            drop(told);
            (self.tell)(text);
        }
    }
}
