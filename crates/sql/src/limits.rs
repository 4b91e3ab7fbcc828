//! Keeps a statement from overflowing the stack.
//!
//! sqlparser bounds only its own recursion. It reads `a OR b OR ...` in a loop, into a tree as deep
//! as the chain is long, which everything afterwards recurses over.

use std::pin::Pin;

use datafusion::error::DataFusionError;
use datafusion::sql::sqlparser::dialect::Dialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer, Word};
use lakeway_core::{Error, Result};

const MAX_BYTES: usize = 16 << 20;

/// How much of a long statement [`check_start`] reads.
const START_BYTES: usize = 256 << 10;

/// How many links a chain may have, for each level of `datafusion.sql_parser.recursion_limit`.
const LINKS_PER_LEVEL: usize = 20;

/// A join or a CTE takes as much stack as this many operators.
const LINKS_PER_JOIN: usize = 8;

/// The depth to allow for a view, whose text is not known beforehand.
pub(crate) const VIEW_DEPTH: usize = 1020;

/// What planning takes in a debug build, with room to spare.
const STACK_AT_LEAST: usize = 512 << 10;
const STACK_PER_LINK: usize = 32 << 10;

pub(crate) fn check_length(sql: &str) -> Result<()> {
    if sql.len() > MAX_BYTES {
        return Err(Error::unsupported(format!("a statement has at most {} MiB", MAX_BYTES >> 20)));
    }
    Ok(())
}

/// Refuses a long statement whose start is already too deep, since its tokens can take a hundred
/// times the memory of its text.
pub(crate) fn check_start(sql: &str, dialect: &dyn Dialect, recursion_limit: usize) -> Result<()> {
    let mut tokens = Vec::new();
    if sql.len() > START_BYTES {
        let start = &sql[..sql.floor_char_boundary(START_BYTES)];
        // The cut may leave a quote open, or make a keyword of half a name.
        _ = Tokenizer::new(dialect, start).tokenize_with_location_into_buf(&mut tokens);
        tokens.pop();
    }
    check_depth(&tokens, recursion_limit)
}

/// Refuses `tokens` if their tree could be too deep.
pub(crate) fn check_depth(tokens: &[TokenWithSpan], recursion_limit: usize) -> Result<()> {
    let limit = recursion_limit.saturating_mul(LINKS_PER_LEVEL);
    if depth(tokens) > limit {
        return Err(Error::unsupported(format!(
            "the statement chains more than {limit} operators or {} joins and CTEs; shorten it, as with \
             IN (...) for a run of ORs, or raise `datafusion.sql_parser.recursion_limit`",
            limit / LINKS_PER_JOIN
        )));
    }
    Ok(())
}

/// sqlparser's own refusal does not say what the limit is.
pub(crate) fn explain_nesting(error: DataFusionError, recursion_limit: usize) -> DataFusionError {
    match error.find_root() {
        DataFusionError::SQL(cause, _) if **cause == ParserError::RecursionLimitExceeded => {
            Error::unsupported(format!(
                "the statement nests more than {recursion_limit} levels deep; flatten it, or raise \
                 `datafusion.sql_parser.recursion_limit`"
            ))
            .into()
        }
        _ => error,
    }
}

/// About how many links the longest chain in `tokens` has.
pub(crate) fn depth(tokens: &[TokenWithSpan]) -> usize {
    let (mut outer, mut level) = (Vec::new(), Level::default());
    let leave = |outer: &mut Vec<Level>, level: &mut Level| {
        let inner = std::mem::replace(level, outer.pop().unwrap_or_default());
        level.inner = level.inner.max(inner.depth());
    };
    for token in tokens {
        match &token.token {
            Token::LParen | Token::LBracket | Token::LBrace => {
                level.operators += 1;
                outer.push(std::mem::take(&mut level));
            }
            Token::RParen | Token::RBracket | Token::RBrace => leave(&mut outer, &mut level),
            token => level.read(token),
        }
    }
    while !outer.is_empty() {
        leave(&mut outer, &mut level);
    }
    level.depth()
}

/// What has been read between one pair of brackets. Each count ends where a looser chain goes on.
#[derive(Default)]
struct Level {
    /// Joins, set operations and CTEs.
    relations: usize,
    /// `AND` and `OR`.
    conditions: usize,
    /// Every other symbol and keyword.
    operators: usize,
    /// The depth of the deepest brackets among those operators.
    inner: usize,
    deepest_operand: usize,
    deepest_item: usize,
    /// Whether a comma joins tables or CTEs.
    lists_relations: bool,
}

impl Level {
    fn read(&mut self, token: &Token) {
        use Keyword::*;
        match token {
            Token::Whitespace(_) | Token::Number(..) | Token::SingleQuotedString(_) => {}
            Token::Comma => self.end_item(if self.lists_relations { LINKS_PER_JOIN } else { 0 }),
            Token::Word(Word { keyword, .. }) => match keyword {
                NoKeyword => {}
                AND | OR => {
                    self.end_operand();
                    self.conditions += 1;
                }
                WHEN | THEN => self.end_item(0),
                UNION => self.end_item(1),
                EXCEPT | INTERSECT | MINUS | JOIN | LATERAL => self.end_item(LINKS_PER_JOIN),
                _ => {
                    self.operators += 1;
                    self.lists_relations = match keyword {
                        FROM | WITH => true,
                        SELECT | VALUES | BY => false,
                        _ => self.lists_relations,
                    };
                }
            },
            _ => self.operators += 1,
        }
    }

    fn end_operand(&mut self) {
        self.deepest_operand = self.deepest_operand.max(self.operators + self.inner);
        (self.operators, self.inner) = (0, 0);
    }

    fn end_item(&mut self, links: usize) {
        self.end_operand();
        self.deepest_item = self.deepest_item.max(self.conditions + self.deepest_operand);
        (self.conditions, self.deepest_operand) = (0, 0);
        self.relations += links;
    }

    fn depth(mut self) -> usize {
        self.end_item(0);
        self.relations + self.deepest_item
    }
}

/// Runs `work`, on a new stack if too little is left of this one for a tree of that depth.
pub(crate) fn with_stack<T>(depth: usize, work: impl FnOnce() -> T) -> T {
    let needed = STACK_AT_LEAST + depth * STACK_PER_LINK;
    stacker::maybe_grow(needed, 2 * needed, work)
}

/// The same, each time that `work` is polled.
pub(crate) async fn poll_with_stack<T>(
    depth: usize,
    mut work: Pin<Box<impl Future<Output = T>>>,
) -> T {
    std::future::poll_fn(|context| with_stack(depth, || work.as_mut().poll(context))).await
}
