//! Names of databases, tables and partitions, by Hive's rules.

use lakeway_core::{Error, Result};

/// The partition value that stands for NULL, and for the empty string.
pub const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// The narrowest column that a metastore keeps a name in.
const MAX_NAME_LENGTH: usize = 128;

/// Checks the name of a new "schema" or "table". One that passes is safe as a folder's name.
pub fn check_name(what: &str, name: &str) -> Result<()> {
    let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_word && (1..=MAX_NAME_LENGTH).contains(&name.len()) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "`{name}` cannot name a {what}: use 1 to {MAX_NAME_LENGTH} ASCII letters, digits and \
         underscores"
    )))
}

/// A partition's name, such as `day=2024-01-02/path=a%2Fb`, from its keys and values. It is also the
/// partition's usual folder.
pub fn partition_name<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let part = |(key, value): (&str, &str)| {
        let value = if value.is_empty() { NULL_PARTITION } else { value };
        format!("{}={}", escape(&key.to_lowercase()), escape(value))
    };
    pairs.into_iter().map(part).collect::<Vec<_>>().join("/")
}

/// The values in a partition's name.
pub fn partition_values(name: &str) -> Result<Vec<String>> {
    let values = name.split('/').map(|part| part.split_once('=').map(|(_, value)| unescape(value)));
    let values: Option<Vec<String>> = values.collect();
    values.ok_or_else(|| Error::corrupt(format!("`{name}` is not the name of a partition")))
}

fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_ascii_control() || "\"#%'*/:=?\\{[]^".contains(c) {
            escaped.push_str(&format!("%{:02X}", u32::from(c)));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Each `%XX` is one character, not a byte of UTF-8 as in a URL. Any other `%` is itself.
fn unescape(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let digits = piece.get(..2).filter(|digits| digits.bytes().all(|b| b.is_ascii_hexdigit()));
        match digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(code) => {
                plain.push(char::from(code));
                plain.push_str(&piece[2..]);
            }
            None => {
                plain.push('%');
                plain.push_str(piece);
            }
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_name_that_could_leave_its_folder_is_refused() {
        for name in ["", ".", "..", "a/b", "a\\b", "a b", "a'b", "表", &"x".repeat(129)] {
            assert!(check_name("table", name).is_err(), "{name}");
        }
        check_name("table", "Orders_2024").unwrap();
    }

    #[test]
    fn partition_names_are_spelt_as_hive_spells_them() {
        let name = partition_name([("Path", "a/b=c 50%"), ("city", "北京"), ("n", "")]);
        assert_eq!(name, "path=a%2Fb%3Dc 50%25/city=北京/n=__HIVE_DEFAULT_PARTITION__");
        assert_eq!(partition_values("k=100%/j=%北%+1").unwrap(), ["100%", "%北%+1"]);
        assert!(partition_values("k=1/loose").is_err());
    }

    proptest! {
        #[test]
        fn values_survive_a_trip_through_a_name(first in ".+", second in "[%/=0-9A-F]+") {
            let name = partition_name([("a", first.as_str()), ("b", second.as_str())]);
            prop_assert_eq!(partition_values(&name).unwrap(), [first, second]);
        }
    }
}
