//! From text to tokens and syntax trees, in the session's dialect.

use datafusion::config::SqlParserOptions;
use datafusion::error::Result;
use datafusion::prelude::SessionContext;
use datafusion::sql::parser::{DFParserBuilder, Statement};
use datafusion::sql::sqlparser::dialect::{Dialect, dialect_from_str};
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{TokenWithSpan, Tokenizer};
use lakeway_core::Error;

use crate::syntax::Syntax;
use crate::{limits, time_travel};

pub(crate) struct Grammar {
    dialect: Box<dyn Dialect>,
    options: SqlParserOptions,
}

impl Grammar {
    pub(crate) fn of(ctx: &SessionContext) -> Result<Self> {
        let options = ctx.state_ref().read().config_options().sql_parser.clone();
        let dialect = dialect_from_str(options.dialect)
            .ok_or_else(|| Error::unsupported(format!("unknown dialect `{}`", options.dialect)))?;
        Ok(Self { dialect, options })
    }

    pub(crate) fn tokenize(&self, sql: &str) -> Result<Vec<TokenWithSpan>> {
        let tokens = Tokenizer::new(self.dialect.as_ref(), sql).tokenize_with_location();
        let tokens = tokens.map_err(ParserError::from)?;
        limits::check_depth(&tokens, self.options.recursion_limit.get())?;
        time_travel::as_arguments(tokens, |rest| self.parser(rest))
    }

    pub(crate) fn syntax(&self, tokens: Vec<TokenWithSpan>) -> Syntax<'_> {
        Syntax::new(self.parser(tokens), self.options.enable_ident_normalization)
    }

    /// Reads all of `text`, which stood in a string, with `rule`.
    pub(crate) fn read<T>(&self, text: &str, rule: impl Fn(&mut Syntax) -> Result<T>) -> Result<T> {
        let mut syntax = self.syntax(self.tokenize(text)?);
        let value = rule(&mut syntax)?;
        if syntax.at_end() { Ok(value) } else { syntax.expected("nothing more") }
    }

    /// One of DataFusion's statements.
    pub(crate) fn native(&self, tokens: Vec<TokenWithSpan>) -> Result<Statement> {
        let mut statements = DFParserBuilder::new(tokens)
            .with_dialect(self.dialect.as_ref())
            .with_recursion_limit(self.options.recursion_limit.get())
            .build()?
            .parse_statements()?;
        match statements.pop_front() {
            Some(statement) if statements.is_empty() => Ok(statement),
            _ => Err(Error::invalid("expected one statement").into()),
        }
    }

    fn parser(&self, tokens: Vec<TokenWithSpan>) -> Parser<'_> {
        Parser::new(self.dialect.as_ref())
            .with_recursion_limit(self.options.recursion_limit.get())
            .with_tokens_with_locations(tokens)
    }
}
