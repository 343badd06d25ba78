//! Prometheus metrics. No label holds anything that a caller chose.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use hbpage::Stats;
use hbpage::index::{State, Status};
use prometheus_client::encoding::{EncodeLabelSet, prometheus_text};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};

use crate::admission::{Admission, Work};
use crate::route::Route;

const SECONDS: [f64; 13] = [
    0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0,
];

type Label = [(&'static str, &'static str); 1];

#[derive(Clone, Debug, Hash, PartialEq, Eq, EncodeLabelSet)]
struct Target {
    route: &'static str,
    /// Empty unless the route is on a table that is served.
    table: String,
}

#[derive(Clone, Debug, Hash, PartialEq, Eq, EncodeLabelSet)]
struct Outcome {
    route: &'static str,
    table: String,
    status: u16,
}

#[derive(Clone, Debug, Hash, PartialEq, Eq, EncodeLabelSet)]
struct IndexName {
    table: String,
    index: String,
}

#[derive(Clone, Debug, Hash, PartialEq, Eq, EncodeLabelSet)]
struct LiveReason {
    table: String,
    index: String,
    reason: &'static str,
    remedy: &'static str,
}

pub(crate) struct Metrics {
    registry: Registry,
    requests: Family<Outcome, Counter>,
    seconds: Family<Target, Histogram, fn() -> Histogram>,
    running: Family<Label, Gauge>,
    index_lag: Family<IndexName, Gauge<f64, AtomicU64>>,
    index_ready: Family<IndexName, Gauge>,
    index_live: Family<LiveReason, Gauge>,
    store_calls: Counter,
    rows_scanned: Counter,
    bytes_received: Counter,
    pub(crate) broken_exports: Counter,
    pub(crate) lost_log_lines: Counter,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let mut registry = Registry::with_prefix("hbpage");
        let mut counter = |name, help| add(&mut registry, name, help, Counter::default());
        let histogram: fn() -> Histogram = || Histogram::new(SECONDS);
        Self {
            store_calls: counter("store_calls", "Calls to the store by finished requests"),
            rows_scanned: counter("store_rows_scanned", "Rows that the store read for them"),
            bytes_received: counter("store_received_bytes", "Bytes that the store sent for them"),
            broken_exports: counter(
                "broken_exports",
                "Exports that failed after their status was sent",
            ),
            lost_log_lines: counter(
                "lost_log_lines",
                "Log lines dropped because nothing read the log",
            ),
            requests: add(
                &mut registry,
                "requests",
                "Finished requests; status 499 is a client that hung up",
                Family::default(),
            ),
            seconds: add(
                &mut registry,
                "request_duration_seconds",
                "How long requests took",
                Family::new_with_constructor(histogram),
            ),
            running: add(
                &mut registry,
                "running",
                "Pages, counts and exports under way",
                Family::default(),
            ),
            index_lag: add(
                &mut registry,
                "index_lag_seconds",
                "How long ago each index was synced",
                Family::default(),
            ),
            index_ready: add(
                &mut registry,
                "index_ready",
                "1 for an index that queries use, else 0",
                Family::default(),
            ),
            index_live: add(
                &mut registry,
                "index_live_regions",
                "Regions that queries read from the table, as the index may be wrong there",
                Family::default(),
            ),
            registry,
        }
    }

    /// Replaces what is known of the indexes, by table.
    pub(crate) fn set_indexes(&self, tables: Vec<(&str, Vec<Status>)>) {
        self.index_lag.clear();
        self.index_ready.clear();
        self.index_live.clear();
        for (table, statuses) in tables {
            for status in statuses {
                // Most tables have no shared page map, and need none.
                if status.state == State::Missing && status.name.starts_with('_') {
                    continue;
                }
                for region in &status.live {
                    let labels = LiveReason {
                        table: table.to_owned(),
                        index: status.name.clone(),
                        reason: region.reason,
                        remedy: region.remedy,
                    };
                    self.index_live.get_or_create(&labels).inc();
                }
                let name = IndexName {
                    table: table.to_owned(),
                    index: status.name,
                };
                self.index_ready
                    .get_or_create(&name)
                    .set((status.state == State::Ready).into());
                if let Some(lag_ms) = status.lag_ms {
                    self.index_lag
                        .get_or_create(&name)
                        .set(lag_ms as f64 / 1000.0);
                }
            }
        }
    }

    pub(crate) fn record(
        &self,
        route: Route,
        table: &str,
        status: u16,
        took: Duration,
        stats: &Stats,
    ) {
        let route = route.name();
        let outcome = Outcome {
            route,
            table: table.into(),
            status,
        };
        self.requests.get_or_create(&outcome).inc();
        let table = outcome.table;
        self.seconds
            .get_or_create(&Target { route, table })
            .observe(took.as_secs_f64());
        self.store_calls.inc_by(stats.calls);
        self.rows_scanned.inc_by(stats.rows_scanned);
        self.bytes_received.inc_by(stats.bytes_received);
    }

    pub(crate) fn encode(&self, admission: &Admission) -> Result<String, std::fmt::Error> {
        for work in Work::ALL {
            let gauge = self.running.get_or_create(&[("work", work.name())]);
            gauge.set(admission.running(work) as i64);
        }
        let mut text = String::new();
        prometheus_text::encode(&mut text, &self.registry)?;
        Ok(text)
    }
}
