//! `SET` and `RESET`. Their text is not SQL, so it never meets the tokenizer.

use datafusion::error::Result;
use datafusion::prelude::DataFrame;
use lakeway_core::Error;

use crate::intercept::{Run, StatementKind};
use crate::script::strip_keyword;
use crate::{output, settings};

pub(crate) enum Set {
    List,
    Show(String),
    Assign(String, String),
    Reset(String),
}

/// The key that `statement` sets or resets, if it does. `statement` is the text of one
/// [`ScriptStatement`](crate::ScriptStatement).
pub fn changed_key(statement: &str) -> Option<String> {
    match Set::parse(statement) {
        Ok(Some(Set::Assign(key, _) | Set::Reset(key))) => Some(key),
        _ => None,
    }
}

impl Set {
    pub(super) fn parse(sql: &str) -> Result<Option<Self>> {
        if let Some(key) = strip_keyword(sql, "reset") {
            return match split_key(key) {
                (key, "") if !key.is_empty() => Ok(Some(Self::Reset(key.to_owned()))),
                _ => Err(Error::invalid("RESET takes one key").into()),
            };
        }
        let Some(rest) = strip_keyword(sql, "set") else { return Ok(None) };
        if let Some(zone) = strip_keyword(rest, "time").and_then(|rest| strip_keyword(rest, "zone"))
        {
            let zone = zone.strip_prefix('=').or(strip_keyword(zone, "to")).unwrap_or(zone);
            return Self::assign(settings::TIME_ZONE, zone);
        }
        let (key, rest) = split_key(rest);
        match rest.strip_prefix('=').or_else(|| strip_keyword(rest, "to")) {
            Some(value) if !key.is_empty() => Self::assign(key, value),
            None if rest.is_empty() && ["", "-v"].contains(&key) => Ok(Some(Self::List)),
            None if rest.is_empty() => Ok(Some(Self::Show(key.to_owned()))),
            _ => Err(Error::invalid("expected SET key=value").into()),
        }
    }

    fn assign(key: &str, value: &str) -> Result<Option<Self>> {
        let value = value.trim();
        let invalid = |cause| Err(Error::invalid(format!("the value of `{key}` {cause}")).into());
        let value = match value.chars().next() {
            Some(quote @ ('\'' | '"' | '`')) => {
                let doubled = format!("{quote}{quote}");
                match value[1..].strip_suffix(quote) {
                    Some(inner) if !inner.replace(&doubled, "").contains(quote) => {
                        inner.replace(&doubled, &doubled[1..])
                    }
                    _ => return invalid("does not end with its closing quote"),
                }
            }
            _ if value.contains('\n') => return invalid("spans lines; is a semicolon missing?"),
            _ => value.to_owned(),
        };
        Ok(Some(Self::Assign(key.to_owned(), value)))
    }

    pub(super) async fn run(self, run: &Run<'_>) -> Result<DataFrame> {
        let ctx = run.ctx;
        let key = match &self {
            Self::Assign(key, _) | Self::Reset(key) => Some(key.clone()),
            Self::List | Self::Show(_) => None,
        };
        run.set_kind(match &key {
            Some(key) if settings::configures(ctx, key) => StatementKind::Configure,
            Some(_) => StatementKind::Set,
            None => StatementKind::Show,
        });
        run.admit_with(|it| it.setting = key).await?;
        match self {
            Self::List => return output::key_values(ctx, settings::settings(ctx).iter()),
            Self::Show(key) => {
                let value = settings::get(ctx, &key)?;
                return output::key_values(
                    ctx,
                    [(&*key, value.as_deref().unwrap_or("<undefined>"))],
                );
            }
            Self::Assign(key, value) => settings::set(ctx, &key, &value).await?,
            Self::Reset(key) => settings::reset(ctx, &key).await?,
        }
        output::nothing(ctx)
    }
}

fn split_key(text: &str) -> (&str, &str) {
    let end = text.find(|c: char| c == '=' || c.is_whitespace()).unwrap_or(text.len());
    (text[..end].trim_matches('`'), text[end..].trim_start())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_taken_as_written_or_unquoted() {
        for (sql, key, value) in [
            ("set a.b=thrift://h:1,thrift://i:2", "a.b", "thrift://h:1,thrift://i:2"),
            ("SET a-b = x=y z", "a-b", "x=y z"),
            ("SET `a.b` TO 'it''s'", "a.b", "it's"),
            ("set a=", "a", ""),
            ("SET TIME ZONE '+08:00'", settings::TIME_ZONE, "+08:00"),
        ] {
            let parsed = Set::parse(sql).unwrap();
            assert!(matches!(parsed, Some(Set::Assign(k, v)) if k == key && v == value), "{sql}");
        }
    }

    #[test]
    fn a_malformed_set_does_not_show_its_value() {
        for sql in ["set k hunter2", "set k='hunter2", "set k=hunter2\nset j=1", "set =hunter2"] {
            let error = Set::parse(sql).err().unwrap().to_string();
            assert!(!error.contains("hunter2"), "{error}");
        }
    }
}
