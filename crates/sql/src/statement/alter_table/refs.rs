//! The clauses of `ALTER TABLE` that create, replace and drop branches and tags.

use datafusion::error::Result;
use lakeway_core::{Error, RefKind, RefSpec, TableChange};

use crate::syntax::Syntax;

const MILLIS: [(&str, u64); 3] = [("DAYS", 86_400_000), ("HOURS", 3_600_000), ("MINUTES", 60_000)];

pub(super) fn changes(syntax: &mut Syntax) -> Result<Option<Vec<TableChange>>> {
    let verbs = ["CREATE OR REPLACE", "CREATE", "REPLACE", "DROP"].into_iter();
    let mut forms =
        verbs.flat_map(|verb| [(verb, "BRANCH", RefKind::Branch), (verb, "TAG", RefKind::Tag)]);
    let Some((verb, _, kind)) = forms.find(|(verb, word, _)| syntax.eat(&format!("{verb} {word}")))
    else {
        return Ok(None);
    };
    if verb == "DROP" {
        let if_exists = syntax.eat("IF EXISTS");
        return Ok(Some(vec![TableChange::DropRef {
            kind,
            name: syntax.ident()?.value,
            if_exists,
        }]));
    }
    let if_not_exists = verb == "CREATE" && syntax.eat("IF NOT EXISTS");
    let mut spec = RefSpec {
        kind,
        name: syntax.ident()?.value,
        create: verb.starts_with("CREATE"),
        replace: verb.ends_with("REPLACE"),
        if_not_exists,
        snapshot_id: None,
        max_ref_age_ms: None,
        min_snapshots_to_keep: None,
        max_snapshot_age_ms: None,
    };
    if syntax.eat("AS OF VERSION") {
        spec.snapshot_id = Some(fit(syntax.number()?, "the snapshot's id")?);
    }
    if syntax.eat("RETAIN") {
        let count = syntax.number()?;
        spec.max_ref_age_ms = Some(age(syntax, count)?);
    }
    if kind == RefKind::Branch && syntax.eat("WITH SNAPSHOT RETENTION") {
        let mut count = Some(syntax.number()?);
        if let Some(snapshots) = count.filter(|_| syntax.eat("SNAPSHOTS")) {
            spec.min_snapshots_to_keep = Some(fit(snapshots, "the number of snapshots")?);
            count = syntax.at_number().then(|| syntax.number()).transpose()?;
        }
        spec.max_snapshot_age_ms = count.map(|count| age(syntax, count)).transpose()?;
    }
    Ok(Some(vec![TableChange::SetRef(spec)]))
}

/// Reads the unit after `count`, and gives milliseconds.
fn age(syntax: &mut Syntax, count: u64) -> Result<i64> {
    match MILLIS.iter().find(|(unit, _)| syntax.eat(unit)) {
        Some((_, millis)) => fit(count.saturating_mul(*millis), "the time to retain"),
        None => syntax.expected("DAYS, HOURS or MINUTES"),
    }
}

fn fit<T: TryFrom<u64>>(number: u64, what: &str) -> Result<T> {
    T::try_from(number).map_err(|_| Error::invalid(format!("{what} is too large")).into())
}
