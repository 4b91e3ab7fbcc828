//! The manual's snippets work.

#[rustfmt::skip]
#[expect(dead_code, reason = "only compiled")]
mod snippets;

use std::fs;
use std::path::Path;

use lakeway_tests::gravitino::Metalake;

use crate::{Folder, closed_address, files_in, text};

/// Each block of `language` in the README and the manual.
fn blocks(language: &str) -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut blocks = Vec::new();
    for page in files_in(&root.join("docs")).into_iter().chain([root.join("README.md")]) {
        let page = String::from_utf8_lossy(&fs::read(page).unwrap()).into_owned();
        let fenced =
            page.split("\n```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
        let wanted = fenced.filter(|(label, _)| label.starts_with(language));
        blocks.extend(wanted.map(|(_, block)| block.to_owned()));
    }
    assert!(!blocks.is_empty(), "no {language} in the manual");
    blocks
}

/// `block`, with `address` in place of each server. A bucket is reached only through a catalog.
fn aimed_at(address: &str, block: &str) -> String {
    let mut pieces = block.split("://");
    let mut aimed = pieces.next().unwrap().to_owned();
    for piece in pieces {
        let end = piece.find(['/', '"', '\'', ';', '\n']).unwrap_or(piece.len());
        let host = if aimed.ends_with("s3a") { &piece[..end] } else { address };
        aimed += &format!("://{host}{}", &piece[end..]);
    }
    aimed
}

/// The tables that the SQL takes for granted, unless it creates them.
const TABLES: [(&str, &str); 5] = [
    (
        "t",
        "AS SELECT 1 AS id, 'a' AS name; ALTER TABLE t CREATE TAG a_tag; ALTER TABLE t CREATE BRANCH audit",
    ),
    ("staging", "AS SELECT '/home' AS page"),
    ("clicks", "STORED AS parquet AS SELECT '/home' AS page"),
    ("shop.orders", "AS SELECT 1 AS id"),
    ("shop.t", "AS SELECT 1 AS id"),
];

/// Values that only the reader can know.
const STAND_INS: [(&str, &str); 3] = [
    ("4348502810334543", "'a_tag'"),
    ("AS OF '2026-", "AS OF '2126-"),
    ("branch_audit VALUES (1)", "branch_audit VALUES (1, 'b')"),
];

#[test]
fn sql_runs() {
    // The others sum up a statement's grammar.
    for block in blocks("sql").iter().filter(|block| !block.contains("...")) {
        let folder = Folder::new();
        folder.write("lake.toml", "[catalogs.lake]\nprovider = 'hybrid'\nwarehouse = 'w'");
        folder.write("orders.csv", "id\n1\n");
        let needed = TABLES.iter().filter(|(name, _)| {
            block.contains(name) && !block.contains(&format!("CREATE TABLE {name} "))
        });
        let setup: String =
            needed.map(|(name, rest)| format!("CREATE TABLE {name} {rest};")).collect();
        let sql = STAND_INS.iter().fold(block.clone(), |sql, (from, to)| sql.replace(from, to));
        let sql = aimed_at(&closed_address().to_string(), &sql);
        folder.output(&[
            "--config",
            "lake.toml",
            "-c",
            "CREATE SCHEMA shop",
            "-c",
            &setup,
            "-c",
            &sql,
        ]);
    }
}

/// Each catalog gets as far as trying its server.
#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn config_files_are_accepted() {
    let (metalake, nobody) = (Metalake::empty().await, closed_address().to_string());
    for block in blocks("toml").iter().filter(|block| !block.contains("[dependencies]")) {
        let gravitino = format!("[gravitino]\nuri = \"http://{nobody}\"\nmetalake = \"test\"");
        let ours = format!("[gravitino]\nuri = '{}'\nmetalake = '{}'", metalake.uri, metalake.name);
        let section = if block.starts_with("grants") { "[policy]\n" } else { "" };
        let folder = Folder::new();
        folder.write(
            "a.toml",
            section.to_owned() + &aimed_at(&nobody, block).replace(&gravitino, &ours),
        );
        let mut command = folder.command(&["--config", "a.toml", "--format", "csv", "catalogs"]);
        let variables = block.split("${").skip(1).filter_map(|rest| rest.split_once('}'));
        let output = command.envs(variables.map(|(name, _)| (name, "value"))).output().unwrap();
        assert!(output.status.success(), "{block}: {}", text(&output.stderr));
        for catalog in text(&output.stdout).lines().skip(1) {
            assert!(catalog.contains(",true,") || catalog.contains(&nobody), "{block}: {catalog}");
        }
    }
}

/// They name a server that is the reader's, so they are only compiled.
#[test]
fn rust_is_among_the_compiled_snippets() {
    let lines = |code: &str| code.lines().map(str::trim).collect::<Vec<_>>().join("\n");
    let compiled = lines(include_str!("docs/snippets.rs"));
    for block in blocks("rust") {
        assert!(compiled.contains(&lines(&block)), "add this to docs/snippets.rs:\n{block}");
    }
}
