//! Spark's grammar, where it differs from sqlparser's.

mod tokens;

use datafusion::error::Result;
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, CastKind, DataType, Expr, Ident, Interval, ObjectName, Query, TrimWhereField,
    UnaryOperator, Value,
};
use datafusion::sql::sqlparser::dialect::{Dialect, Precedence};
use datafusion::sql::sqlparser::keywords::{Keyword, RESERVED_FOR_TABLE_ALIAS};
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;

pub use self::tokens::tokenize;

type Parsed = Result<Expr, ParserError>;

/// Between `+` and `&`.
const SHIFT_PRECEDENCE: u8 = 25;

/// The units of an interval, in the singular.
pub(crate) const UNITS: [&str; 9] =
    ["year", "month", "week", "day", "hour", "minute", "second", "millisecond", "microsecond"];

/// Spark's grammar. Give its parser the tokens of [`tokenize`].
#[derive(Debug, Clone, Copy, Default)]
pub struct SparkDialect;

/// Parses text that is one query, such as a view's.
pub fn parse_query(sql: &str) -> Result<Box<Query>> {
    let mut parser = Parser::new(&SparkDialect).with_tokens_with_locations(tokenize(sql)?);
    let query = parser.parse_query()?;
    while parser.consume_token(&Token::SemiColon) {}
    parser.expect_token(&Token::EOF)?;
    Ok(query)
}

pub(crate) fn parse_expr(sql: &str) -> Result<Expr> {
    let mut parser = Parser::new(&SparkDialect).with_tokens_with_locations(tokenize(sql)?);
    let expr = parser.parse_expr()?;
    parser.expect_token(&Token::EOF)?;
    Ok(expr)
}

macro_rules! supports {
    ($($feature:ident),* $(,)?) => {$(
        fn $feature(&self) -> bool {
            true
        }
    )*};
}

impl Dialect for SparkDialect {
    supports! {
        allow_extract_custom,
        supports_bang_not_operator,
        supports_bitwise_shift_operators,
        supports_cte_without_as,
        supports_filter_during_aggregation,
        supports_group_by_expr,
        supports_group_by_with_modifier,
        supports_lambda_functions,
        supports_nested_comments,
        supports_order_by_all,
        supports_parens_around_table_factor,
        supports_select_item_multi_column_alias,
        supports_select_wildcard_except,
        supports_string_literal_backslash_escape,
        supports_string_literal_concatenation,
        supports_struct_literal,
        supports_table_versioning,
        supports_values_as_table_factor,
    }

    fn is_delimited_identifier_start(&self, c: char) -> bool {
        c == '`'
    }

    fn identifier_quote_style(&self, _identifier: &str) -> Option<char> {
        Some('`')
    }

    fn is_identifier_start(&self, c: char) -> bool {
        c.is_alphabetic() || c == '_'
    }

    fn is_identifier_part(&self, c: char) -> bool {
        c.is_alphanumeric() || c == '_'
    }

    fn is_table_alias(&self, word: &Keyword, _: &mut Parser) -> bool {
        use Keyword::{FORMAT, GLOBAL, OPEN, OUTPUT, SAMPLE, SETTINGS, START, TOP};
        [FORMAT, GLOBAL, OPEN, OUTPUT, SAMPLE, SETTINGS, START, TOP].contains(word)
            || !RESERVED_FOR_TABLE_ALIAS.contains(word)
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        match parser.peek_token_ref().token {
            Token::StringConcat => Some(Ok(self.prec_value(Precedence::PlusMinus))),
            Token::ShiftLeft | Token::ShiftRight => Some(Ok(SHIFT_PRECEDENCE)),
            _ => None,
        }
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Parsed> {
        if parser.consume_token(&Token::Tilde) {
            let operand = parser.parse_subexpr(self.prec_value(Precedence::MulDivModOp));
            let op = UnaryOperator::BitwiseNot;
            return Some(operand.map(|operand| Expr::UnaryOp { op, expr: Box::new(operand) }));
        }
        let Token::Word(word) = &parser.peek_token_ref().token else { return None };
        let is_call = parser.peek_nth_token_ref(1).token == Token::LParen;
        match word.keyword {
            Keyword::CAST if is_call => Some(cast(parser, CastKind::Cast)),
            Keyword::TRY_CAST if is_call => Some(cast(parser, CastKind::TryCast)),
            Keyword::STRUCT if is_call && has_star(parser) => Some(plain_call(parser)),
            Keyword::EXISTS if is_call && !starts_query(parser) => Some(plain_call(parser)),
            Keyword::TRIM if is_call => Some(trim(parser)),
            Keyword::ARRAY | Keyword::CEIL | Keyword::FLOOR if is_call => Some(plain_call(parser)),
            Keyword::INTERVAL => parser.maybe_parse(interval).transpose(),
            _ => None,
        }
    }

    fn parse_infix(&self, parser: &mut Parser, left: &Expr, precedence: u8) -> Option<Parsed> {
        use Keyword::{DISTINCT, DIV, FROM, IS, NOT};
        let build: fn(Box<Expr>, Box<Expr>) -> Expr = if parser.parse_keyword(DIV) {
            |left, right| Expr::BinaryOp { left, op: BinaryOperator::MyIntegerDivide, right }
        } else if parser.parse_keywords(&[IS, DISTINCT, FROM]) {
            Expr::IsDistinctFrom
        } else if parser.parse_keywords(&[IS, NOT, DISTINCT, FROM]) {
            Expr::IsNotDistinctFrom
        } else {
            return None;
        };
        // sqlparser would take all that follows, `AND` included, as the right side.
        let right = parser.parse_subexpr(precedence);
        Some(right.map(|right| build(Box::new(left.clone()), Box::new(right))))
    }
}

/// Reads a call for which sqlparser has a grammar that Spark has not.
fn plain_call(parser: &mut Parser) -> Parsed {
    let name = Ident::new(parser.next_token().to_string());
    parser.parse_function(ObjectName::from(vec![name]))
}

/// Whether a query follows the next word and its parentheses.
fn starts_query(parser: &Parser) -> bool {
    let first = (1..).map(|n| &parser.peek_nth_token_ref(n).token).find(|it| **it != Token::LParen);
    let starts = [Keyword::SELECT, Keyword::WITH, Keyword::VALUES];
    matches!(first, Some(Token::Word(word)) if starts.contains(&word.keyword))
}

fn has_star(parser: &Parser) -> bool {
    parser.peek_nth_token_ref(2).token == Token::Mul
}

/// Also `trim(LEADING FROM text)` and `trim(chars, text)`.
fn trim(parser: &mut Parser) -> Parsed {
    parser.advance_token();
    parser.expect_token(&Token::LParen)?;
    let side = parser.parse_one_of_keywords(&[Keyword::BOTH, Keyword::LEADING, Keyword::TRAILING]);
    let trim_where = match side {
        Some(Keyword::LEADING) => Some(TrimWhereField::Leading),
        Some(Keyword::TRAILING) => Some(TrimWhereField::Trailing),
        _ => None,
    };
    let _ = parser.parse_keyword(Keyword::FROM);
    let (mut trim_what, mut expr) = (None, Box::new(parser.parse_expr()?));
    if parser.parse_keyword(Keyword::FROM) || parser.consume_token(&Token::Comma) {
        trim_what = Some(std::mem::replace(&mut expr, Box::new(parser.parse_expr()?)));
    }
    parser.expect_token(&Token::RParen)?;
    Ok(Expr::Trim { trim_where, trim_what, expr, trim_characters: None })
}

/// Keeps the type as text, for the parser of Spark's type names.
fn cast(parser: &mut Parser, kind: CastKind) -> Parsed {
    parser.advance_token();
    parser.expect_token(&Token::LParen)?;
    let expr = Box::new(parser.parse_expr()?);
    parser.expect_keyword(Keyword::AS)?;
    let (mut words, mut depth) = (Vec::new(), 0);
    loop {
        let next = parser.next_token();
        match next.token {
            Token::EOF => return parser.expected(")", next),
            Token::RParen if depth == 0 => break,
            Token::RParen => depth -= 1,
            Token::LParen => depth += 1,
            _ => {}
        }
        words.push(next.to_string());
    }
    let data_type = DataType::Custom(ObjectName::from(vec![Ident::new(words.join(" "))]), vec![]);
    Ok(Expr::Cast { kind, expr, data_type, format: None })
}

/// Brings `INTERVAL 1 DAY '2' HOURS` to the form `INTERVAL '1 day 2 hours'`.
fn interval(parser: &mut Parser) -> Parsed {
    parser.advance_token();
    let mut words = Vec::new();
    while let Some(part) = parser.maybe_parse(interval_part)? {
        words.push(part);
    }
    if words.is_empty() {
        let next = parser.next_token();
        let Token::SingleQuotedString(text) = next.token else {
            return parser.expected("an interval", next);
        };
        words.push(text);
    } else if parser.parse_keyword(Keyword::TO) {
        words.push(format!("to {}", parser.next_token()));
    }
    Ok(Expr::Interval(Interval {
        value: Box::new(Expr::value(Value::SingleQuotedString(words.join(" ")))),
        leading_field: None,
        leading_precision: None,
        last_field: None,
        fractional_seconds_precision: None,
    }))
}

fn interval_part(parser: &mut Parser) -> Result<String, ParserError> {
    let sign = if parser.consume_token(&Token::Minus) { "-" } else { "" };
    let (amount, unit) = (parser.next_token(), parser.next_token());
    let name = unit.to_string().to_lowercase();
    match amount.token {
        Token::Number(amount, false) | Token::SingleQuotedString(amount)
            if UNITS.contains(&name.strip_suffix('s').unwrap_or(&name)) =>
        {
            Ok(format!("{sign}{amount} {name}"))
        }
        _ => parser.expected("an amount and a unit", unit),
    }
}
