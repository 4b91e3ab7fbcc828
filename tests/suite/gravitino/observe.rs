//! Counters, spans and `EXPLAIN ANALYZE`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use lakeway_tests::gravitino::Metalake;
use lakeway_tests::s3_properties;
use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, SharedString, Unit};
use tracing::span::{Attributes, Id};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::{Session, is_alone};

static COUNTERS: Mutex<BTreeMap<String, Arc<AtomicU64>>> = Mutex::new(BTreeMap::new());
static SPANS: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());

struct Observer;

impl metrics::Recorder for Observer {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        let name =
            key.labels().fold(key.name().to_owned(), |name, label| name + " " + label.value());
        Counter::from_arc(COUNTERS.lock().unwrap().entry(name).or_default().clone())
    }

    fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::noop()
    }

    fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::noop()
    }
}

impl<S: tracing::Subscriber> Layer<S> for Observer {
    fn on_new_span(&self, span: &Attributes<'_>, _: &Id, _: Context<'_, S>) {
        SPANS.lock().unwrap().insert(span.metadata().name());
    }
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn work_is_counted_traced_and_explained() {
    if !is_alone("work_is_counted_traced_and_explained").await {
        return;
    }
    metrics::set_global_recorder(Observer).unwrap();
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(Observer)).unwrap();
    let (metalake, s3) = (Metalake::empty().await, s3_properties().with("lakeway.hybrid", "true"));
    metalake.add_hive("c", &s3.iter().collect::<Vec<_>>()).await;
    let session = Session::of(&metalake, "admin", &lakeway_tests::unique("s")).await;
    session.rows("CREATE SCHEMA c.$s LOCATION 's3a://lake/$s'").await;
    for (table, kind, counts) in [
        (
            "c.$s.h",
            "STORED AS PARQUET",
            &["partitions_read=1", "partitions_skipped=2", "files_planned=1"][..],
        ),
        (
            "c.$s.i",
            "USING iceberg",
            &["manifests_read=1", "manifests_skipped=1", "files_planned=1", "files_pruned=2"],
        ),
    ] {
        session
            .run(&[
                &format!(
                    "CREATE TABLE {table} (id bigint, day string) {kind} PARTITIONED BY (day)"
                ),
                &format!("INSERT INTO {table} VALUES (1, 'a'), (2, 'b')"),
                &format!("INSERT INTO {table} VALUES (3, 'c')"),
            ])
            .await;
        let plan = session
            .rows(&format!("EXPLAIN ANALYZE SELECT id FROM {table} WHERE day < 'b'"))
            .await
            .concat();
        assert!(counts.iter().all(|count| plan.contains(count)), "{plan}");
    }

    let count =
        |name| COUNTERS.lock().unwrap().get(name).map_or(0, |count| count.load(Ordering::Relaxed));
    assert_eq!(
        [count("lakeway_commits hive"), count("lakeway_commits iceberg")],
        [2, 3],
        "an Iceberg table begins with a commit"
    );
    for name in [
        "lakeway_remote_calls gravitino",
        "lakeway_remote_calls metastore",
        "lakeway_remote_calls s3",
        "lakeway_access_checks allowed",
        "lakeway_cache_lookups",
        "lakeway_cache_misses",
        "lakeway_scan_partitions_skipped",
        "lakeway_scan_manifests_skipped",
    ] {
        assert!(count(name) > 0, "{name} is not in {COUNTERS:?}");
    }
    let spans = SPANS.lock().unwrap();
    assert!(
        ["gravitino", "metastore", "storage", "commit"].iter().all(|name| spans.contains(name)),
        "{spans:?}"
    );
}
