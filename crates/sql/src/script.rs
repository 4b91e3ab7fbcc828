//! Cuts a script into statements.
//!
//! sqlparser's tokenizer cannot do this: the value of a `SET` is not SQL, and one bad statement
//! must not stop those before it from running.

use datafusion::prelude::SessionContext;

use crate::language::Language;
use crate::settings::DIALECT;

/// One statement of a script.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ScriptStatement<'a> {
    /// The statement, without its semicolon and the comments around it. It may hold a secret.
    pub text: &'a str,
    /// The line that it starts on, from 1.
    pub line: usize,
    /// Whether a semicolon ended it. Only the last one can lack that.
    pub terminated: bool,
}

/// The statements of `script`. An unclosed quote or comment runs to the end, for the parser to
/// report.
pub fn split_script(script: &str) -> Vec<ScriptStatement<'_>> {
    split(script, false)
}

/// The same, starting in the dialect of `ctx`: in Spark's, a backslash escapes a quote.
pub fn split_script_in<'a>(ctx: &SessionContext, script: &'a str) -> Vec<ScriptStatement<'a>> {
    split(script, matches!(Language::of(ctx), Language::Spark(_)))
}

fn split(script: &str, mut is_spark: bool) -> Vec<ScriptStatement<'_>> {
    let mut statements = Vec::new();
    let mut rest = script;
    let mut line = 1;
    loop {
        let start = skip_filler(rest);
        if start.is_empty() {
            return statements;
        }
        line += rest[..rest.len() - start.len()].matches('\n').count();
        let (length, stop) = measure(start, is_spark);
        let change = ["set", "reset"].iter().find_map(|verb| strip_keyword(&start[..length], verb));
        if let Some(value) = change.and_then(|change| strip_keyword(change, DIALECT)) {
            // A `SET` without a value only asks.
            let asks = value.is_empty() && strip_keyword(start, "set").is_some();
            is_spark = (asks && is_spark) || value.to_lowercase().contains("spark");
        }
        statements.push(ScriptStatement {
            text: &start[..length],
            line,
            terminated: stop < start.len(),
        });
        line += start[..stop].matches('\n').count();
        rest = &start[stop..];
    }
}

/// What follows the word `keyword` at the start of `text`.
pub(crate) fn strip_keyword<'a>(text: &'a str, keyword: &str) -> Option<&'a str> {
    let (head, rest) = text.split_at_checked(keyword.len())?;
    let whole = head.eq_ignore_ascii_case(keyword) && !rest.starts_with(is_word);
    whole.then(|| rest.trim_start())
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

/// Skips what stands between statements. Joined files have a byte-order mark in the middle.
fn skip_filler(mut text: &str) -> &str {
    loop {
        text = text.trim_start_matches(|c: char| c.is_whitespace() || c == ';' || c == '\u{feff}');
        match comment_length(text) {
            Some(length) => text = &text[length..],
            None => return text,
        }
    }
}

/// The length of the statement that `text` starts with, and where its semicolon is.
fn measure(text: &str, is_spark: bool) -> (usize, usize) {
    // In a SET, `/a/*/b`, `a--b` and `it's` are values: comments and quotes open only a word.
    let is_set = strip_keyword(text, "set").is_some();
    let (mut length, mut at) = (0, 0);
    while let Some(next) = text[at..].chars().next().filter(|next| *next != ';') {
        let (before, rest) = text.split_at(at);
        let after_space = before.ends_with(char::is_whitespace);
        if let Some(comment) = (!is_set || after_space).then(|| comment_length(rest)).flatten() {
            at += comment;
            continue;
        }
        at += if is_set && !after_space && !before.ends_with('=') {
            next.len_utf8()
        } else {
            token_length(rest, is_set, is_spark).unwrap_or(next.len_utf8())
        };
        if !next.is_whitespace() {
            length = at;
        }
    }
    (length, at)
}

/// The length of the whole comment that `text` starts with.
fn comment_length(text: &str) -> Option<usize> {
    if text.starts_with("--") {
        return Some(text.find('\n').unwrap_or(text.len()));
    }
    let bytes = text.strip_prefix("/*")?.as_bytes();
    let (mut depth, mut at) = (1, 0);
    while depth > 0 {
        match bytes.get(at..at + 2)? {
            b"/*" => (depth, at) = (depth + 1, at + 2),
            b"*/" => (depth, at) = (depth - 1, at + 2),
            _ => at += 1,
        }
    }
    Some(at + 2)
}

/// The length of the quoted text or word that `text` starts with.
fn token_length(text: &str, is_set: bool, is_spark: bool) -> Option<usize> {
    let through = |from: usize, closer: &str| {
        text[from..].find(closer).map_or(text.len(), |found| from + found + closer.len())
    };
    match text.as_bytes() {
        [quote @ (b'\'' | b'"'), ..] if is_spark && !is_set => {
            Some(quoted_length(text, *quote, true))
        }
        [b'r' | b'R', quote @ (b'\'' | b'"'), ..] if is_spark && !is_set => {
            Some(1 + quoted_length(&text[1..], *quote, false))
        }
        [quote @ (b'\'' | b'"' | b'`'), ..] => Some(quoted_length(text, *quote, false)),
        _ if is_set => None,
        [b'e' | b'E', b'\'', ..] => Some(1 + quoted_length(&text[1..], b'\'', true)),
        [b'$', b'$', ..] => Some(through(2, "$$")),
        // Only an unclosed comment gets here.
        [b'/', b'*', ..] => Some(text.len()),
        _ => Some(text.find(|c| !is_word(c)).unwrap_or(text.len())).filter(|length| *length > 0),
    }
}

fn quoted_length(text: &str, quote: u8, backslash_escapes: bool) -> usize {
    let bytes = text.as_bytes();
    let mut at = 1;
    while let Some(&byte) = bytes.get(at) {
        let doubled = byte == quote && bytes.get(at + 1) == Some(&quote);
        if byte == quote && !doubled {
            return at + 1;
        }
        at += if doubled || (backslash_escapes && byte == b'\\') { 2 } else { 1 };
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(script: &str) -> Vec<&str> {
        split_script(script).iter().map(|statement| statement.text).collect()
    }

    #[test]
    fn quotes_follow_the_scripts_dialect() {
        let script = [
            "SET lakeway.dialect=spark",
            r"select 'a\';'",
            "RESET lakeway.dialect",
            r"select '\'",
            "x",
        ];
        assert_eq!(texts(&script.join(";")), script);
    }

    #[test]
    fn semicolons_in_quotes_and_comments_end_nothing() {
        for statement in [
            "select 'a;''b', \"c;\", `d;`",
            "select 1 -- it's; fine\n + 2",
            "select /* a; /* b; */ c; */ 1",
            r"select E'a\';', $$b;'$$, 'c\', date'2024-01-01'",
            "select '名;字' as 名",
        ] {
            assert_eq!(texts(&format!("{statement};select 2")), [statement, "select 2"]);
        }
    }

    #[test]
    fn the_value_of_a_set_is_not_sql() {
        for value in ["thrift://h:1", "/a/*/b", "a--b", "--a", "it's", "$$x", "'a;''b'"] {
            let set = format!("set k={value}");
            assert_eq!(
                texts(&format!("{set}; {set} -- why; not\n;select 1")),
                [&set, &set, "select 1"]
            );
        }
    }

    #[test]
    fn lines_are_counted_in_a_windows_file() {
        let found =
            split_script("\u{feff}-- top\r\nselect\r\n1;;\r\n\r\n/* x\r\n*/ select 2 -- end");
        let found: Vec<_> = found.iter().map(|s| (s.text, s.line, s.terminated)).collect();
        assert_eq!(found, [("select\r\n1", 2, true), ("select 2", 6, false)]);
    }

    #[test]
    fn what_is_not_closed_is_kept_for_the_parser() {
        assert_eq!(texts("select 1; select 'a; b;"), ["select 1", "select 'a; b;"]);
        assert_eq!(texts("select 1; /* a; drop table t;"), ["select 1", "/* a; drop table t;"]);
        assert!(texts(" ; -- nothing").is_empty());
    }
}
