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

/// A hybrid catalog `c` on S3.
struct Site {
    gravitino: Gravitino,
    /// Never goes through a relay.
    admin: Session,
}

impl Site {
    /// With the Hive tables `h0`, `h1`, ... and the Iceberg tables `i0`, `i1`, ...
    async fn new([uri, metastore, s3]: [String; 3], tables: usize) -> (Self, Metalake) {
        let metalake = Metalake::at(uri).await;
        let properties = (s3_properties().with("s3-endpoint", s3))
            .with("metastore.uris", metastore)
            .with("lakeway.hybrid", "true");
        metalake.add_hive("c", &properties.iter().collect::<Vec<_>>()).await;
        let admin = Session::of(&metalake, ADMIN, &lakeway_tests::unique("s")).await;
        admin.rows("CREATE SCHEMA c.$s LOCATION 's3a://lake/$s'").await;
        for n in 0..tables {
            admin.rows(&format!("CREATE TABLE c.$s.h{n} (id bigint) STORED AS PARQUET")).await;
            admin.rows(&format!("CREATE TABLE c.$s.i{n} (id bigint) USING iceberg")).await;
        }
        let gravitino = Gravitino::new(&metalake.uri, &metalake.name).with_user(ADMIN);
        (Self { gravitino, admin }, metalake)
    }

    /// With relays to Gravitino, the metastore and S3.
    async fn behind_relays(tables: usize) -> (Self, [Relay; 3]) {
        let [uri, metastore, s3] = ["GRAVITINO", "METASTORE", "S3_ENDPOINT"].map(server);
        let relays = [Relay::to(&uri).await, Relay::to(&metastore).await, Relay::to(&s3).await];
        let (Self { admin, .. }, metalake) = Self::new([uri, metastore, s3], tables).await;
        let gravitino = Gravitino::new(&relays[0].address, &metalake.name)
            .with_user(ADMIN)
            .with_catalog_property("c", "metastore.uris", &relays[1].address)
            .with_catalog_property("c", "s3-endpoint", &relays[2].address);
        (Self { gravitino, admin }, relays)
    }

    async fn session(&self) -> Session {
        Session::start(self.gravitino.clone(), &self.admin.schema).await.unwrap()
    }

    /// Has four sessions write and read while each of three services goes away and comes back.
    async fn survives_outages(&self, mut set_is_up: impl AsyncFnMut(usize, bool)) {
        let tables = ["h0", "h1", "i0", "i1"];
        // For each table, whether its latest turn succeeded.
        let latest = tables.map(|_| Cell::new(None));
        let is_over = Cell::new(false);
        let work = async |(table, latest): (&&str, &Cell<Option<bool>>)| {
            let (session, mut stored) = (self.session().await, Vec::new());
            for id in (0..).take_while(|_| !is_over.get()) {
                let written =
                    session.try_rows(&format!("INSERT INTO c.$s.{table} VALUES ({id})")).await;
                stored.extend(written.is_ok().then(|| id.to_string()));
                let read = session.try_rows(&format!("SELECT sum(id) FROM c.$s.{table}")).await;
                let outcome = written.and(read);
                latest.set(Some(outcome.is_ok()));
                if let Err(error) = outcome {
                    let is_expected = match error.kind() {
                        ErrorKind::Unreachable | ErrorKind::CommitUnknown => true,
                        // The metastore died while it answered Gravitino.
                        ErrorKind::Failed => error.to_string().contains("Gravitino: Failed to"),
                        _ => false,
                    };
                    assert!(is_expected, "{error:?}");
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
            }
            let rows = self.admin.rows(&format!("SELECT id FROM c.$s.{table}")).await;
            assert!(stored.iter().all(|id| rows.contains(id)), "{table}: {stored:?} {rows:?}");
            assert!(rows.windows(2).all(|pair| pair[0] != pair[1]), "{table}: {rows:?}");
        };
        let outages = async {
            let all = |wanted| latest.iter().all(|latest| latest.get() == Some(wanted));
            within(PATIENCE, "all start", || all(true)).await;
            for service in 0..3 {
                set_is_up(service, false).await;
                within(PATIENCE, "all fail", || all(false)).await;
                set_is_up(service, true).await;
                within(PATIENCE, "all recover", || all(true)).await;
            }
            is_over.set(true);
        };
        tokio::join!(join_all(tables.iter().zip(&latest).map(work)), outages);
    }
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn sessions_recover_from_each_outage_and_lose_no_row() {
    let (site, relays) = Site::behind_relays(2).await;
    site.survives_outages(async |service, is_up| match is_up {
        true => relays[service].come_back(),
        false => relays[service].go_away(),
    })
    .await;
}

#[cfg(unix)]
#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn sessions_recover_when_each_server_is_killed_and_restarted() {
    let names = ["standin", "metastore", "s3"];
    let address = |name: &str| server(&format!("SPARE_{}", name.to_uppercase()));
    let start = async |name: &str| {
        let mut script = tokio::process::Command::new("sh");
        script.arg("start").current_dir(format!("{}/spare-{name}", server("SPARES")));
        let child = script.process_group(0).kill_on_drop(true).spawn().unwrap();
        let socket = address(name).split_once("://").unwrap().1.to_owned();
        within(PATIENCE, name, || std::net::TcpStream::connect(&socket).is_ok()).await;
        child
    };
    let mut servers = join_all(names.map(&start)).await;
    let (site, _) = Site::new(names.map(address), 2).await;
    site.survives_outages(async |service, is_up| match is_up {
        true => servers[service] = start(names[service]).await,
        false => servers[service].kill().await.unwrap(),
    })
    .await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_busy_service_is_waited_for() {
    let (site, [gravitino, _metastore, s3]) = Site::behind_relays(1).await;
    let session = site.session().await;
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
    let (site, relays) = Site::behind_relays(TABLES).await;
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
    assert!(relays[1].connections() <= 32, "the metastore's connections are not shared");

    join_all(sessions.iter().map(|session| session.plugin.shutdown())).await;
    within(PATIENCE, "every handle closes", || usage().1 <= idle.1).await;
}
