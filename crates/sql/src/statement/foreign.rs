//! Spark's statements that neither Lakeway nor DataFusion parses, so that their errors name them.

use datafusion::error::Result;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::checks::unsupported;
use crate::syntax::Syntax;

const STARTS: [&str; 15] = [
    "ADD ARCHIVE",
    "ADD FILE",
    "ADD JAR",
    "CACHE LAZY TABLE",
    "CACHE TABLE",
    "CLEAR CACHE",
    "CREATE GLOBAL TEMP VIEW",
    "CREATE GLOBAL TEMPORARY VIEW",
    "CREATE OR REPLACE GLOBAL TEMP VIEW",
    "CREATE OR REPLACE GLOBAL TEMPORARY VIEW",
    "DECLARE",
    "EXPLAIN CODEGEN",
    "LOAD DATA",
    "SHOW TABLE EXTENDED",
    "UNCACHE TABLE",
];

/// How Spark lays a plan out. DataFusion's `EXPLAIN` has the logical and the physical plan anyway.
const EXPLAIN_MODES: [&str; 3] = ["COST", "EXTENDED", "FORMATTED"];

pub(super) fn refuse(syntax: &Syntax) -> Result<()> {
    let start = STARTS.into_iter().find(|start| syntax.at(start));
    start.map_or(Ok(()), |start| Err(unsupported(start).into()))
}

pub(super) fn without_explain_mode(mut tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let is = |token: &TokenWithSpan, word: &str| token.to_string().eq_ignore_ascii_case(word);
    let mut words =
        tokens.iter().enumerate().filter(|(_, it)| !matches!(it.token, Token::Whitespace(_)));
    if let (Some((_, verb)), Some((at, mode))) = (words.next(), words.next())
        && is(verb, "EXPLAIN")
        && EXPLAIN_MODES.iter().any(|known| is(mode, known))
    {
        tokens.remove(at);
    }
    tokens
}
