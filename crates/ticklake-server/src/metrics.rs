//! What Prometheus scrapes.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use crate::service::Service;

const SECONDS: [f64; 14] = [0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 60.0];

/// Values are static, so no client can make the series grow.
type Labels<const N: usize> = [(&'static str, &'static str); N];

pub(crate) struct Metrics {
    registry: Registry,
    calls: Family<Labels<3>, Counter>,
    seconds: Family<Labels<1>, Histogram>,
    turned_away: Family<Labels<2>, Counter>,
    connections: Family<Labels<1>, Gauge>,
    updates: Family<Labels<1>, Counter>,
    in_progress: Gauge,
    claimed: Gauge,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let mut metrics = Self {
            registry: Registry::with_prefix("ticklake"),
            calls: Family::default(),
            seconds: Family::new_with_constructor(|| Histogram::new(SECONDS)),
            turned_away: Family::default(),
            connections: Family::default(),
            updates: Family::default(),
            in_progress: Gauge::default(),
            claimed: Gauge::default(),
        };
        let Self { registry, calls, seconds, turned_away, connections, updates, in_progress, claimed } = &mut metrics;
        registry.register("calls", "Calls that have ended", calls.clone());
        registry.register("call_seconds", "How long calls took", seconds.clone());
        registry.register(
            "turned_away",
            "Requests and connections that were refused before any call",
            turned_away.clone(),
        );
        registry.register("connections", "Open connections", connections.clone());
        registry.register("updates", "Messages of .u.upd, over kdb+ IPC", updates.clone());
        registry.register("calls_in_progress", "Calls that are working or sending", in_progress.clone());
        registry.register("claimed_bytes", "The part of TICKLAKE_MEMORY that calls hold", claimed.clone());
        metrics
    }

    pub(crate) fn count_call(&self, protocol: &'static str, api: &'static str, outcome: &'static str, took: Duration) {
        self.calls.get_or_create(&[("protocol", protocol), ("api", api), ("outcome", outcome)]).inc();
        self.seconds.get_or_create(&[("api", api)]).observe(took.as_secs_f64());
    }

    pub(crate) fn count_turned_away(&self, protocol: &'static str, outcome: &'static str) {
        self.turned_away.get_or_create(&[("protocol", protocol), ("outcome", outcome)]).inc();
    }

    pub(crate) fn count_updates(&self, appended: usize, failed: usize) {
        for (outcome, count) in [("appended", appended), ("failed", failed)] {
            self.updates.get_or_create(&[("outcome", outcome)]).inc_by(count as u64);
        }
    }

    pub(crate) fn connections(&self, protocol: &'static str) -> Gauge {
        self.connections.get_or_create(&[("protocol", protocol)]).clone()
    }
}

impl Service {
    /// The metrics, as OpenMetrics text.
    pub(crate) fn scrape(&self) -> String {
        self.metrics.in_progress.set(self.calls_in_progress() as i64);
        self.metrics.claimed.set(self.memory.claimed() as i64);
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.metrics.registry).expect("a String takes any write");
        text
    }
}
