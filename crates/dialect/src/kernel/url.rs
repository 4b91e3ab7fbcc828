//! The parts of a URL, as Java's `URI` finds them: nothing is decoded or normalized.

use std::sync::LazyLock;

use datafusion::arrow::array::ArrayRef;
use lakeway_core::{Error, Result};
use regex::{Captures, Regex};

use super::Input;

/// A URL, and an authority that names a server.
static GRAMMARS: LazyLock<Result<[Regex; 2], regex::Error>> = LazyLock::new(|| {
    let except =
        |more: &str| format!(r#"(?:[^\s\p{{Cc}}"<>\\^`{{|}}%\#{more}]|%[[:xdigit:]]{{2}})"#);
    let (any, in_authority) = (except(""), except("/?"));
    let (in_path, in_first) = (except(r"?\[\]"), except(r":/?\[\]"));
    let url = format!(
        r"(?x) ^(?: (?<PROTOCOL>[[:alpha:]][[:alnum:]+.-]*): )? (?: //(?<AUTHORITY>{in_authority}*) )?
        (?<FILE> (?<PATH>{in_first}*(?:/{in_path}*)?) (?:\?(?<QUERY>{any}*))? )
        (?:\#(?<REF>{any}*))? $"
    );
    let label = "[[:alnum:]](?:[[:alnum:]-]*[[:alnum:]])?";
    let host = format!(r"(?:{label}\.)*{label}\.?|\[[[:xdigit:]:.]+\]");
    let server = format!("^(?:(?<USERINFO>[^@]*)@)?(?<HOST>{host})(?::[0-9]*)?$");
    Ok([Regex::new(&url)?, Regex::new(&server)?])
});

/// Such as `mailto:someone`, which has no path.
fn is_opaque(url: &Captures) -> bool {
    let is_rooted = url.name("AUTHORITY").is_some() || url["PATH"].starts_with('/');
    url.name("PROTOCOL").is_some() && !is_rooted
}

pub(crate) fn part(input: &Input) -> Result<ArrayRef> {
    let [grammar, server] = GRAMMARS.as_ref().map_err(Error::failed)?;
    input.each(|row| {
        let (text, name) = (row.text(0), row.text(1));
        let url = input.or_fail(grammar.captures(text), || "a URL is malformed".into())?;
        let url = url.filter(|url| !is_opaque(url) || ["PROTOCOL", "REF"].contains(&name));
        let parts = match name {
            "HOST" | "USERINFO" => {
                url.and_then(|url| server.captures(url.name("AUTHORITY")?.as_str()))
            }
            _ => url,
        };
        let part = parts.and_then(|parts| parts.name(name)).map(|part| part.as_str().to_owned());
        Ok(part.filter(|part| name != "AUTHORITY" || !part.is_empty()))
    })
}
