//! The clauses of `ALTER TABLE` that change columns, and fields inside them.

use datafusion::error::Result;
use lakeway_core::{ColumnChange, Position, TableChange};

use crate::syntax::Syntax;
use crate::table_grammar::column_after_name;

pub(super) fn changes(syntax: &mut Syntax) -> Result<Option<Vec<TableChange>>> {
    Ok(Some(if syntax.eat_any(&["ADD COLUMNS", "ADD COLUMN"]) {
        syntax.loose_list(add)?
    } else if syntax.eat_any(&["DROP COLUMNS", "DROP COLUMN"]) {
        let if_exists = syntax.eat("IF EXISTS");
        let drop = |path| TableChange::Column(path, ColumnChange::Drop { if_exists });
        syntax.loose_list(Syntax::name)?.into_iter().map(drop).collect()
    } else if syntax.eat("RENAME COLUMN") {
        let path = syntax.name()?;
        syntax.expect("TO")?;
        vec![TableChange::Column(path, ColumnChange::Rename(syntax.identifier()?))]
    } else if syntax.eat_any(&["ALTER", "CHANGE"]) {
        syntax.eat_before_name(&["COLUMN"]);
        syntax.separated(",", alter)?.concat()
    } else {
        return Ok(None);
    }))
}

fn add(syntax: &mut Syntax) -> Result<TableChange> {
    let mut parent = syntax.name()?;
    let column = column_after_name(syntax, parent.pop().unwrap_or_default())?;
    syntax.refuse(&["DEFAULT"], "ADD COLUMN")?;
    Ok(TableChange::AddColumn { parent, column, position: position(syntax)? })
}

fn position(syntax: &mut Syntax) -> Result<Option<Position>> {
    if syntax.eat("FIRST") {
        return Ok(Some(Position::First));
    }
    syntax.eat("AFTER").then(|| syntax.identifier().map(Position::After)).transpose()
}

fn alter(syntax: &mut Syntax) -> Result<Vec<TableChange>> {
    let path = syntax.name()?;
    syntax.refuse(&["SET DEFAULT", "DROP DEFAULT"], "ALTER COLUMN")?;
    let mut changes = Vec::new();
    loop {
        changes.push(if syntax.eat("TYPE") {
            ColumnChange::SetType(syntax.type_name(&path.join("."))?)
        } else if syntax.eat("COMMENT") {
            ColumnChange::SetComment(syntax.string()?)
        } else if syntax.eat("SET NOT NULL") {
            ColumnChange::SetNullable(false)
        } else if syntax.eat("DROP NOT NULL") {
            ColumnChange::SetNullable(true)
        } else if let Some(position) = position(syntax)? {
            ColumnChange::Move(position)
        } else {
            break;
        });
    }
    if changes.is_empty() {
        changes = redefine(syntax, &path)?;
    }
    Ok(changes.into_iter().map(|change| TableChange::Column(path.clone(), change)).collect())
}

/// Hive's form: `CHANGE old new type [COMMENT ...] [FIRST | AFTER ...]`.
fn redefine(syntax: &mut Syntax, path: &[String]) -> Result<Vec<ColumnChange>> {
    let name = syntax.identifier()?;
    let column = column_after_name(syntax, name)?;
    let mut changes = vec![ColumnChange::SetType(column.type_name)];
    changes.extend(column.comment.map(ColumnChange::SetComment));
    changes.extend((!column.nullable).then_some(ColumnChange::SetNullable(false)));
    changes.extend(position(syntax)?.map(ColumnChange::Move));
    if path.last().is_some_and(|old| old.to_lowercase() != column.name.to_lowercase()) {
        changes.push(ColumnChange::Rename(column.name));
    }
    Ok(changes)
}
