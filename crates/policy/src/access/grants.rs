//! The config file's grants.

use async_trait::async_trait;
use lakeway_core::{Action, Error, Result};
use lakeway_sql::{ObjectName, matches_wildcards};
use serde::Deserialize;

use super::{Authorizer, Permission};

const ALL: &str = "*";

/// What a [`Grant`] allows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Privilege {
    /// [`Action::Select`].
    Select,
    /// [`Action::Modify`].
    Modify,
    /// [`Action::Create`].
    Create,
    /// [`Action::Drop`].
    Drop,
    /// [`Permission::Files`].
    Files,
    /// [`Permission::Configure`].
    Configure,
}

/// Some privileges of one user.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    /// The user's name, or `*` for everybody.
    pub user: String,
    /// `catalog.schema.table` or `catalog.schema`, in any case. `*` is any text within a part, and
    /// as the last part it also stands for all that is below.
    pub on: String,
    /// What the user may do there.
    pub allow: Vec<Privilege>,
}

/// Allows what a list of [`Grant`]s does, and nothing else.
#[derive(Debug)]
pub struct Grants(Vec<(Grant, Vec<String>)>);

impl Grants {
    /// Fails on a grant that could never apply.
    pub fn new(grants: &[Grant]) -> Result<Self> {
        let read = |grant: &Grant| {
            let on = grant.on.trim();
            let mut parts: Vec<String> = on.to_lowercase().split('.').map(String::from).collect();
            let is_wide = |it: &Privilege| matches!(it, Privilege::Files | Privilege::Configure);
            let mistake = if parts.contains(&String::new()) || (parts.len() == 1 && on != ALL) {
                "is not `*`, `catalog.*`, `catalog.schema` or `catalog.schema.table`"
            } else if on != ALL && grant.allow.iter().any(is_wide) {
                "must be `*` for `files` and `configure`"
            } else {
                // A nested schema has dots in its name.
                if let [catalog, schema @ .., table] = &parts[..]
                    && schema.len() > 1
                {
                    parts = vec![catalog.clone(), schema.join("."), table.clone()];
                }
                return Ok((grant.clone(), parts));
            };
            Err(Error::invalid(format!("`on = \"{on}\"` {mistake}")))
        };
        grants.iter().map(read).collect::<Result<_>>().map(Self)
    }
}

#[async_trait]
impl Authorizer for Grants {
    async fn allows(&self, user: &str, permission: Permission<'_>) -> Result<bool> {
        let (privilege, name) = match permission {
            Permission::On(Action::Select, name) => (Privilege::Select, Some(name)),
            Permission::On(Action::Modify, name) => (Privilege::Modify, Some(name)),
            Permission::On(Action::Create, name) => (Privilege::Create, Some(name)),
            Permission::On(Action::Drop, name) => (Privilege::Drop, Some(name)),
            Permission::Files => (Privilege::Files, None),
            Permission::Configure => (Privilege::Configure, None),
        };
        let mut own = self.0.iter().filter(|(grant, _)| grant.user == user || grant.user == ALL);
        Ok(own.any(|(Grant { allow, .. }, pattern)| match name {
            // Any grant on a schema's tables lets the user see that schema.
            Some(name) if name.table.is_none() && privilege == Privilege::Select => {
                !allow.is_empty() && shares_parts(pattern, name)
            }
            Some(name) => allow.contains(&privilege) && covers(pattern, name),
            None => allow.contains(&privilege),
        }))
    }
}

/// Whether the parts that both have match.
fn shares_parts(pattern: &[String], name: &ObjectName) -> bool {
    let parts = [&name.catalog, &name.schema].into_iter().chain(&name.table);
    pattern
        .iter()
        .zip(parts)
        .all(|(pattern, part)| matches_wildcards(pattern, &part.to_lowercase()))
}

fn covers(pattern: &[String], name: &ObjectName) -> bool {
    let depth = if name.table.is_some() { 3 } else { 2 };
    let is_open = pattern.len() < depth && pattern.last().is_some_and(|last| last == ALL);
    (pattern.len() == depth || is_open) && shares_parts(pattern, name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grants(on: &str, privilege: Privilege) -> Result<Grants> {
        Grants::new(&[Grant { user: "ann".into(), on: on.into(), allow: vec![privilege] }])
    }

    #[tokio::test]
    async fn a_pattern_covers_its_own_level_and_a_last_star_those_below() {
        for (on, schema, table) in [
            ("*", true, true),
            ("lake.*", true, true),
            ("lake.shop", true, false),
            ("lake.shop.*", false, true),
            ("LAKE.*.ord*s", false, true),
            ("lake.shop.order", false, false),
            ("lake.sho.*", false, false),
            ("lake.shop.eu.*", false, false),
        ] {
            let grants = grants(on, Privilege::Drop).unwrap();
            for (name, expected) in [(None, schema), (Some("Orders".to_owned()), table)] {
                let name =
                    ObjectName { catalog: "lake".into(), schema: "shop".into(), table: name };
                let drop = Permission::On(Action::Drop, &name);
                assert_eq!(grants.allows("ann", drop).await.unwrap(), expected, "{on} {name}");
                assert!(!grants.allows("bob", drop).await.unwrap());
                assert!(
                    !grants.allows("ann", Permission::On(Action::Modify, &name)).await.unwrap()
                );
            }
        }
    }

    #[test]
    fn a_grant_that_cannot_apply_is_refused() {
        for on in ["", "lake", "lake..t"] {
            assert!(grants(on, Privilege::Select).is_err(), "{on}");
        }
        assert!(grants("lake.*", Privilege::Files).is_err());
    }
}
