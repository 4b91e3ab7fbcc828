//! String settings that keep their secrets out of `Debug` output.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::str::FromStr;

use crate::{Error, Result};

const SECRET_WORDS: [&str; 7] =
    ["secret", "password", "token", "credential", "access-key", "access.key", "account-key"];

/// Whether the value of `key` must never be shown.
pub fn is_secret_key(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    SECRET_WORDS.iter().any(|word| key.contains(word))
}

/// The error for a misspelt name: `what` is "property", "provider" and so on. It suggests the
/// nearest of `known`, or else lists them.
pub fn unknown_key<'a>(what: &str, key: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
    let known: Vec<&str> = known.into_iter().collect();
    let typed = key.to_lowercase();
    let nearest = known
        .iter()
        .map(|candidate| {
            (strsim::damerau_levenshtein(&typed, &candidate.to_lowercase()), candidate)
        })
        .min()
        .filter(|(distance, _)| *distance <= (key.len() / 3).max(2));
    Error::invalid(match nearest {
        Some((_, candidate)) => format!("unknown {what} `{key}`; did you mean `{candidate}`?"),
        None => format!("unknown {what} `{key}`; known: {}", known.join(", ")),
    })
}

/// A catalog's settings, under Gravitino's names.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Properties(BTreeMap<String, String>);

impl Properties {
    /// No settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// These settings and one more.
    #[must_use]
    pub fn with(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.set(key, value);
        self
    }

    /// Adds or replaces a setting.
    pub fn set(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.0.insert(key.into().trim().to_owned(), value.into());
    }

    /// Takes a setting out.
    pub fn remove(&mut self, key: &str) -> Option<String> {
        self.0.remove(key)
    }

    /// The value of `key` without the spaces around it; a blank one counts as unset.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// The value of `key` as a number, a boolean or the like, in any case.
    pub fn parse<T: FromStr<Err: Display>>(&self, key: &str) -> Result<Option<T>> {
        let parse = |value: &str| {
            let invalid = |error| Error::invalid(format!("property `{key}` is `{value}`: {error}"));
            value.to_ascii_lowercase().parse().map_err(invalid)
        };
        self.get(key).map(parse).transpose()
    }

    /// Every setting, in key order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// Only the settings whose key is in `keys`.
    #[must_use]
    pub fn only(&self, keys: &[&str]) -> Self {
        self.iter().filter(|(key, _)| keys.contains(key)).collect()
    }

    /// Fails on the first key that is not in `known`.
    pub fn check_keys(&self, known: &[&str]) -> Result<()> {
        match self.iter().find(|(key, _)| !known.contains(key)) {
            Some((key, _)) => Err(unknown_key("property", key, known.iter().copied())),
            None => Ok(()),
        }
    }
}

impl<K: Into<String>, V: Into<String>> Extend<(K, V)> for Properties {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, pairs: I) {
        pairs.into_iter().for_each(|(key, value)| self.set(key, value));
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Properties {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut properties = Self::new();
        properties.extend(pairs);
        properties
    }
}

impl<K: Into<String>, V: Into<String>, const N: usize> From<[(K, V); N]> for Properties {
    fn from(pairs: [(K, V); N]) -> Self {
        pairs.into_iter().collect()
    }
}

/// Shows keys only: a URL or a key that nobody thought of can hold a secret too.
impl fmt::Debug for Properties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_misspelt_key_names_the_nearest() {
        let error = Properties::from([("warehose", "x")]).check_keys(&["uri", "warehouse"]);
        assert_eq!(
            error.unwrap_err().to_string(),
            "unknown property `warehose`; did you mean `warehouse`?"
        );
    }

    #[test]
    fn debug_output_holds_no_value() {
        let shown = format!("{:?}", Properties::from([("s3-secret-access-key", "hunter2")]));
        assert_eq!(shown, r#"{"s3-secret-access-key"}"#);
    }
}
