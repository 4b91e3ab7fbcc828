//! `VERSION AS OF` and `TIMESTAMP AS OF`.
//!
//! sqlparser takes only some of Spark's forms, in only some dialects. Every dialect takes arguments
//! after a table's name, so the clause crosses the parser as `table(marker, value)`.

use datafusion::error::Result;
use datafusion::sql::sqlparser::ast::{Expr, FunctionArg, FunctionArgExpr, TableFunctionArgs};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

const VERSION: &str = "__lakeway_version";
const TIMESTAMP: &str = "__lakeway_timestamp";

/// A state in a table's history, not yet evaluated.
pub(crate) struct Moment {
    pub(crate) is_version: bool,
    pub(crate) value: Expr,
}

impl Moment {
    /// The moment that [`as_arguments`] left in `arguments`, if it did.
    pub(crate) fn from_arguments(arguments: &TableFunctionArgs) -> Option<Self> {
        use {FunctionArg::Unnamed, FunctionArgExpr::Expr as Plain};
        match arguments.args.as_slice() {
            [Unnamed(Plain(Expr::Identifier(marker))), Unnamed(Plain(value))]
                if [VERSION, TIMESTAMP].contains(&&*marker.value) =>
            {
                Some(Self { is_version: marker.value == VERSION, value: value.clone() })
            }
            _ => None,
        }
    }
}

/// Rewrites each clause. `parser` finds where its value ends.
pub(crate) fn as_arguments<'a>(
    mut tokens: Vec<TokenWithSpan>,
    parser: impl Fn(Vec<TokenWithSpan>) -> Parser<'a>,
) -> Result<Vec<TokenWithSpan>> {
    // From the end, so that a clause inside another's value is already rewritten.
    for of in (0..tokens.len()).rev() {
        let Some((start, marker)) = clause_ending_at(&tokens[..=of]) else { continue };
        let mut value = parser(tokens[of + 1..].to_vec());
        if marker == VERSION {
            value.parse_value()?;
        } else {
            value.parse_expr()?;
        }
        let end = (of + 1 + value.index()).min(tokens.len());
        let span = tokens[start].span;
        tokens.insert(end, TokenWithSpan::new(Token::RParen, span));
        let opening = [Token::LParen, Token::make_word(marker, None), Token::Comma];
        // As many tokens as before, so that the places still to visit stay put.
        let padded = opening.into_iter().chain(std::iter::repeat(space()));
        tokens[start..=of].iter_mut().zip(padded).for_each(|(old, new)| old.token = new);
    }
    Ok(tokens)
}

fn space() -> Token {
    Token::Whitespace(datafusion::sql::sqlparser::tokenizer::Whitespace::Space)
}

fn is_any(token: &Token, words: &[&str]) -> bool {
    matches!(token, Token::Word(word) if word.quote_style.is_none()
        && words.iter().any(|wanted| word.value.eq_ignore_ascii_case(wanted)))
}

/// Where the clause starts, and its marker, if `tokens` end in its `AS OF`.
fn clause_ending_at(tokens: &[TokenWithSpan]) -> Option<(usize, &'static str)> {
    tokens.last().filter(|last| is_any(&last.token, &["OF"]))?;
    let back = tokens.iter().map(|token| &token.token).enumerate().rev();
    let mut back = back.filter(|(_, token)| !matches!(token, Token::Whitespace(_))).skip(1);
    back.next().filter(|(_, token)| is_any(token, &["AS"]))?;
    let (mut start, kind) = back.next()?;
    let marker = match kind {
        _ if is_any(kind, &["VERSION", "SYSTEM_VERSION"]) => VERSION,
        _ if is_any(kind, &["TIMESTAMP", "SYSTEM_TIME"]) => TIMESTAMP,
        _ => return None,
    };
    let mut name = back.next()?;
    if is_any(name.1, &["FOR"]) {
        (start, name) = (name.0, back.next()?);
    }
    // In `SELECT version AS of`, no table's name comes first.
    let is_name = matches!(name.1, Token::Word(_)) && !is_any(name.1, &["SELECT", "DISTINCT"]);
    is_name.then_some((start, marker))
}
