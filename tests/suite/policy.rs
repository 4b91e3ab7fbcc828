//! The interceptors, and the rules that are built on them.

mod access;
mod chain;
#[expect(dead_code, reason = "its `main` only calls `run`")]
#[path = "../../examples/interceptor.rs"]
mod example;
mod rules;
mod scenario;
mod servers;
mod sweep;

use lakeway::datafusion::prelude::{SessionConfig, SessionContext};
use lakeway::hybrid::HybridCatalog;
use lakeway::policy::Policy;
use lakeway::{ErrorKind, Properties};
use lakeway_tests::Lake;
use serde_json::Value;
use tempfile::TempDir;

/// A session whose catalog `lake` has these properties, in its schema `shop`.
async fn session(properties: &Properties) -> Lake {
    let config = SessionConfig::new().with_information_schema(true);
    let ctx = SessionContext::new_with_config(config);
    ctx.register_catalog("lake", HybridCatalog::open(properties).unwrap().into_provider("lake"));
    let (schema, folder) = ("shop".to_owned(), TempDir::new().unwrap());
    let lake = Lake { ctx, schema, properties: properties.clone(), folder };
    lake.run(&["CREATE SCHEMA IF NOT EXISTS lake.shop", "USE lake.shop"]).await;
    lake
}

/// A session under no rules, on a warehouse in its own folder.
async fn admin() -> Lake {
    let folder = TempDir::new().unwrap();
    let warehouse = folder.path().join("warehouse");
    let lake = session(&Properties::from([("warehouse", warehouse.to_str().unwrap())])).await;
    Lake { folder, ..lake }
}

/// The session of the user `ann` on the warehouse of `admin`.
async fn under(admin: &Lake, policy: Value) -> Lake {
    let lake = session(&admin.properties).await;
    serde_json::from_value::<Policy>(policy).unwrap().install(&lake.ctx, "ann").unwrap();
    lake
}

fn path(lake: &Lake, relative: &str) -> String {
    lake.folder.path().join(relative).display().to_string()
}

/// Asserts that each statement is denied with its words, and names all that are not.
async fn denies_each(lake: &Lake, cases: &[(&str, &str)]) {
    let mut wrong = Vec::new();
    for (sql, words) in cases {
        match lake.try_rows(sql).await {
            Err(error)
                if error.kind() == ErrorKind::Denied && error.to_string().contains(words) => {}
            other => wrong.push(format!("{sql}: {other:?}")),
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

async fn denies(lake: &Lake, sql: &str, words: &str) {
    denies_each(lake, &[(sql, words)]).await;
}

#[tokio::test]
async fn the_example_adds_a_rule() {
    let mut printed = Vec::new();
    example::run(&mut printed).await.unwrap();
    let expected = "refused: table `lake.default.visits` needs a lifecycle: add LIFECYCLE <days>\n\
                    refused: add a COMMENT\ncreated\n";
    assert_eq!(String::from_utf8(printed).unwrap(), expected);
}
