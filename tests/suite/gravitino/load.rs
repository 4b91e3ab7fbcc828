//! Many sessions at once, while the services behind them go away, come back and are busy.

use std::cell::Cell;
use std::time::{Duration, Instant};

use futures::future::join_all;
use lakeway::{ErrorKind, Gravitino};
use lakeway_tests::gravitino::{ADMIN, Metalake};
use lakeway_tests::{s3_properties, server};

use super::{Session, is_alone};
use crate::connect::relay::{Relay, within};

const PATIENCE: Duration = Duration::from_secs(180);

/// A hybrid catalog `c` on S3, with every service behind a relay.
struct Site {
    gravitino: Gravitino,
    /// To Gravitino, the metastore and S3.
    relays: [Relay; 3],
    /// Reaches the services directly.
    admin: Session,
}

impl Site {
    /// With the Hive tables `h0`, `h1`, ... and the Iceberg tables `i0`, `i1`, ...
    async fn new(tables: usize) -> Self {
        let (metalake, s3) =
            (Metalake::empty().await, s3_properties().with("lakeway.hybrid", "true"));
        metalake.add_hive("c", &s3.iter().collect::<Vec<_>>()).await;
        let admin = Session::of(&metalake, ADMIN, &lakeway_tests::unique("s")).await;
        admin.rows("CREATE SCHEMA c.$s LOCATION 's3a://lake/$s'").await;
        for n in 0..tables {
            admin.rows(&format!("CREATE TABLE c.$s.h{n} (id bigint) STORED AS PARQUET")).await;
            admin.rows(&format!("CREATE TABLE c.$s.i{n} (id bigint) USING iceberg")).await;
        }
        let relays = [
            Relay::to(&metalake.uri).await,
            Relay::to(&server("METASTORE")).await,
            Relay::to(&server("S3_ENDPOINT")).await,
        ];
        let gravitino = Gravitino::new(&relays[0].address, &metalake.name)
            .with_user(ADMIN)
            .with_catalog_property("c", "metastore.uris", &relays[1].address)
            .with_catalog_property("c", "s3-endpoint", &relays[2].address);
        Self { gravitino, relays, admin }
    }

    async fn session(&self) -> Session {
        Session::start(self.gravitino.clone(), &self.admin.schema).await.unwrap()
    }
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn sessions_recover_from_each_outage_and_lose_no_row() {
    let site = Site::new(2).await;
    let tables = ["h0", "h1", "i0", "i1"];
    // For each table, whether its latest turn succeeded.
    let latest = tables.map(|_| Cell::new(None));
    let is_over = Cell::new(false);
    let work = async |(table, latest): (&&str, &Cell<Option<bool>>)| {
        let (session, mut stored) = (site.session().await, Vec::new());
        for id in (0..).take_while(|_| !is_over.get()) {
            let written =
                session.try_rows(&format!("INSERT INTO c.$s.{table} VALUES ({id})")).await;
            stored.extend(written.is_ok().then(|| id.to_string()));
            let read = session.try_rows(&format!("SELECT sum(id) FROM c.$s.{table}")).await;
            let outcome = written.and(read);
            latest.set(Some(outcome.is_ok()));
            if let Err(error) = outcome {
                assert!(
                    matches!(error.kind(), ErrorKind::Unreachable | ErrorKind::CommitUnknown),
                    "{error:?}"
                );
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        }
        let rows = site.admin.rows(&format!("SELECT id FROM c.$s.{table}")).await;
        assert!(stored.iter().all(|id| rows.contains(id)), "{table}: {stored:?} {rows:?}");
        assert!(rows.windows(2).all(|pair| pair[0] != pair[1]), "{table}: {rows:?}");
    };
    let outages = async {
        let all = |wanted| latest.iter().all(|latest| latest.get() == Some(wanted));
        within(PATIENCE, "all start", || all(true)).await;
        for relay in &site.relays {
            relay.go_away();
            within(PATIENCE, "all fail", || all(false)).await;
            relay.come_back();
            within(PATIENCE, "all recover", || all(true)).await;
        }
        is_over.set(true);
    };
    tokio::join!(join_all(tables.iter().zip(&latest).map(work)), outages);
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_busy_service_is_waited_for() {
    let site = Site::new(1).await;
    let (session, [gravitino, _, s3]) = (site.session().await, &site.relays);
    gravitino.throttle(3).await;
    s3.throttle(3).await;
    session.rows("INSERT INTO c.$s.i0 VALUES (1)").await;
    assert_eq!((gravitino.refusals_left(), s3.refusals_left()), (0, 0));
    assert_eq!(session.rows("SELECT * FROM c.$s.i0").await, ["1"]);
}

/// Resident megabytes, and open files and sockets.
#[cfg(target_os = "linux")]
fn usage() -> (usize, usize) {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let resident = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    let kilobytes: usize = resident.trim().trim_end_matches(" kB").parse().unwrap();
    (kilobytes >> 10, std::fs::read_dir("/proc/self/fd").unwrap().count())
}

/// Three rounds, or as many as fit in `LAKEWAY_TEST_LOAD_SECONDS`.
#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs servers: use tests/run"]
async fn many_sessions_keep_memory_and_handles_flat() {
    const SESSIONS: usize = 64;
    const TABLES: usize = 4;
    if !is_alone("many_sessions_keep_memory_and_handles_flat").await {
        return;
    }
    let seconds =
        std::env::var("LAKEWAY_TEST_LOAD_SECONDS").map_or(0, |text| text.parse().unwrap());
    let site = Site::new(TABLES).await;
    let idle = usage();
    let sessions = join_all((0..SESSIONS).map(|_| site.session())).await;
    let (end, mut rounds) = (Instant::now() + Duration::from_secs(seconds), Vec::new());
    while rounds.len() < 3 || Instant::now() < end {
        let round = rounds.len();
        let turn = async |(number, session): (usize, &Session)| {
            let table = format!("c.$s.{}{}", ["h", "i"][number % 2], number / 2 % TABLES);
            // Each table has one writer in a round. Overwriting keeps the tables small.
            if number / (2 * TABLES) == round % (SESSIONS / (2 * TABLES)) {
                let verb = if number % 2 == 0 { "INTO" } else { "OVERWRITE" };
                session.rows(&format!("INSERT {verb} {table} VALUES ({round})")).await;
            }
            session.rows(&format!("SELECT max(id + 1) FROM {table}")).await
        };
        for newest in join_all(sessions.iter().enumerate().map(turn)).await {
            let newest = newest[0].parse().unwrap_or(0);
            assert!(newest == round || newest == round + 1, "{newest} in round {round}");
        }
        rounds.push(usage());
    }
    println!("megabytes and handles: {idle:?}, then {rounds:?}");
    let (warm, last) = (rounds[rounds.len() / 3], rounds[rounds.len() - 1]);
    assert!(last.0 < warm.0 + 64, "memory grows");
    // A relayed connection is three handles. A session has one to Gravitino, and a few to S3.
    assert!(last.1 < idle.1 + 3 * 6 * SESSIONS, "handles pile up");
    assert!(site.relays[1].connections() <= 32, "the metastore's connections are not shared");

    join_all(sessions.iter().map(|session| session.plugin.shutdown())).await;
    within(PATIENCE, "every handle closes", || usage().1 <= idle.1).await;
}
