//! String settings that keep their secrets out of `Debug` output.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::Arc;

use crate::{CredentialSource, Error, Renewal, Result};

const SECRET_WORDS: [&str; 12] = [
    "secret",
    "password",
    "token",
    "credential",
    "access-key",
    "access.key",
    "account-key",
    "account.key",
    "sas-",
    ".sas.",
    "authorization",
    "private-key",
];

/// Whether the value of `key` must never be shown.
pub fn is_secret_key(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    SECRET_WORDS.iter().any(|word| key.contains(word))
}

/// Whether `key` is in `known`, where an entry that ends in `.` stands for all that begin with it.
pub fn is_known_key(key: &str, known: &[&str]) -> bool {
    known.iter().any(|entry| *entry == key || (entry.ends_with('.') && key.starts_with(entry)))
}

/// The one of `known` that `key` is likely a misspelling of.
pub fn nearest_key<'a>(key: &str, known: &[&'a str]) -> Option<&'a str> {
    let typed = key.to_lowercase();
    let distance = |candidate: &str| strsim::damerau_levenshtein(&typed, &candidate.to_lowercase());
    let (distance, nearest) =
        known.iter().map(|&candidate| (distance(candidate), candidate)).min()?;
    (distance <= (key.len() / 3).max(2)).then_some(nearest)
}

/// The error for a misspelt name: `what` is "property", "provider" and so on. It suggests the
/// nearest of `known`, or else lists them.
pub fn unknown_key<'a>(what: &str, key: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
    let known: Vec<&str> = known.into_iter().collect();
    Error::invalid(match nearest_key(key, &known) {
        Some(candidate) => format!("unknown {what} `{key}`; did you mean `{candidate}`?"),
        None => format!("unknown {what} `{key}`; known: {}", known.join(", ")),
    })
}

/// A catalog's settings, under Gravitino's names.
///
/// Two are equal, and hash alike, only if they also have the same source of credentials.
#[derive(Clone, Default)]
pub struct Properties {
    values: BTreeMap<String, String>,
    renewal: Option<Arc<Renewal>>,
}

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

    /// These settings, with secrets that `source` keeps fresh. The settings themselves should hold a
    /// first set, which tells a provider what kind they are.
    ///
    /// Clones and [`only`](Self::only) keep the source; collecting [`iter`](Self::iter) does not.
    #[must_use]
    pub fn with_renewal(mut self, source: Arc<dyn CredentialSource>) -> Self {
        self.renewal = Some(Arc::new(Renewal::new(source)));
        self
    }

    /// What keeps the secrets fresh, if they expire.
    pub fn renewal(&self) -> Option<&Arc<Renewal>> {
        self.renewal.as_ref()
    }

    /// These settings with the secrets that are valid now. Cheap between renewals: call it for each
    /// request that is signed, or connection that is opened.
    pub async fn current(&self) -> Result<Self> {
        let mut current = self.clone();
        if let Some(renewal) = &self.renewal {
            current.values.extend(renewal.current().await?.values);
        }
        Ok(current)
    }

    /// Adds or replaces a setting.
    pub fn set(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.values.insert(key.into().trim().to_owned(), value.into());
    }

    /// Takes a setting out.
    pub fn remove(&mut self, key: &str) -> Option<String> {
        self.values.remove(key)
    }

    /// The value of `key` without the spaces around it; a blank one counts as unset.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(|value| value.trim()).filter(|value| !value.is_empty())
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
        self.values.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// Only the settings whose key is in `keys`, as [`is_known_key`] sees it.
    #[must_use]
    pub fn only(&self, keys: &[&str]) -> Self {
        let mut kept = self.clone();
        kept.values.retain(|key, _| is_known_key(key, keys));
        kept
    }

    /// Fails on the first key that is not in `known`, as [`is_known_key`] sees it.
    pub fn check_keys(&self, known: &[&str]) -> Result<()> {
        match self.iter().find(|(key, _)| !is_known_key(key, known)) {
            Some((key, _)) => Err(unknown_key("property", key, known.iter().copied())),
            None => Ok(()),
        }
    }

    fn identity(&self) -> (&BTreeMap<String, String>, Option<u64>) {
        (&self.values, self.renewal.as_deref().map(Renewal::id))
    }
}

impl PartialEq for Properties {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Properties {}

impl Hash for Properties {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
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
        f.debug_set().entries(self.values.keys()).finish()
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
    fn a_key_that_ends_in_a_dot_is_a_prefix() {
        let properties = Properties::from([("header.a", "1"), ("headers", "2"), ("uri.b", "3")]);
        let kept = properties.only(&["header.", "uri"]);
        assert_eq!(kept, Properties::from([("header.a", "1")]));
        kept.check_keys(&["header."]).unwrap();
        properties.check_keys(&["header.", "uri."]).unwrap_err();
    }

    #[test]
    fn debug_output_holds_no_value() {
        let shown = format!("{:?}", Properties::from([("s3-secret-access-key", "hunter2")]));
        assert_eq!(shown, r#"{"s3-secret-access-key"}"#);
    }
}
