//! The Prometheus metrics that each plugin has.

use prometheus_client::metrics::{
    counter::Counter,
    family::Family,
    gauge::Gauge,
    histogram::{Histogram, exponential_buckets},
};

use crate::metrics::Metrics;

type ByPlugin<M> = Family<[(&'static str, String); 1], M>;

pub struct MetricFamilies {
    seconds: ByPlugin<Histogram>,
    failures: ByPlugin<Counter>,
    skipped_events: ByPlugin<Counter>,
    waiting_retries: ByPlugin<Gauge>,
    stored_bytes: ByPlugin<Gauge>,
    outbox_entries: ByPlugin<Gauge>,
    outbox_failures: ByPlugin<Counter>,
}

pub struct PluginMetrics {
    pub seconds: Histogram,
    pub failures: Counter,
    pub skipped_events: Counter,
    pub waiting_retries: Gauge,
    pub stored_bytes: Gauge,
    pub outbox_entries: Gauge,
    pub outbox_failures: Counter,
}

impl MetricFamilies {
    pub fn new(metrics: &Metrics) -> Self {
        let seconds: ByPlugin<_> = Family::new_with_constructor(|| {
            Histogram::new(exponential_buckets(0.000_025, 4.0, 10))
        });
        let counter = |name, help| metrics.add(name, help, Family::default());
        Self {
            seconds: metrics.add("plugin_call_seconds", "Time in each call of a plugin", seconds),
            failures: counter("plugin_failures", "Calls that ended in plugin_failed"),
            skipped_events: counter(
                "plugin_skipped_events",
                "Events that were given up after failing",
            ),
            waiting_retries: metrics.add(
                "plugin_waiting_retries",
                "Timers and events that failed, and will be delivered again",
                Family::default(),
            ),
            outbox_entries: metrics.add(
                "plugin_outbox_entries",
                "Calls and HTTP requests that are queued",
                Family::default(),
            ),
            outbox_failures: counter(
                "plugin_outbox_failures",
                "Queued calls and HTTP requests that failed for good",
            ),
            stored_bytes: metrics.add(
                "plugin_stored_bytes",
                "Documents, indexes and blobs",
                Family::default(),
            ),
        }
    }

    pub fn of(&self, plugin: &str) -> PluginMetrics {
        let label = [("plugin", plugin.to_owned())];
        PluginMetrics {
            seconds: self.seconds.get_or_create_owned(&label),
            failures: self.failures.get_or_create_owned(&label),
            skipped_events: self.skipped_events.get_or_create_owned(&label),
            waiting_retries: self.waiting_retries.get_or_create_owned(&label),
            outbox_entries: self.outbox_entries.get_or_create_owned(&label),
            outbox_failures: self.outbox_failures.get_or_create_owned(&label),
            stored_bytes: self.stored_bytes.get_or_create_owned(&label),
        }
    }
}
