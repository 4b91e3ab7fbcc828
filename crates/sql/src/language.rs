//! From text to tokens and syntax trees, in the session's dialect.

use datafusion::config::SqlParserOptions;
use datafusion::error::Result;
use datafusion::prelude::SessionContext;
use datafusion::sql::parser::{DFParserBuilder, Statement};
use datafusion::sql::sqlparser::dialect::{Dialect, dialect_from_str};
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{TokenWithSpan, Tokenizer};
use lakeway_core::{Error, View};
use lakeway_dialect::{Flavor, SparkDialect};

use crate::settings::{DIALECT, TIME_ZONE, settings};
use crate::syntax::Syntax;
use crate::{limits, time_travel};

/// What the words of a query mean.
#[derive(Clone)]
pub(crate) enum Language {
    DataFusion,
    Spark(Flavor),
}

impl Language {
    pub(crate) fn of(ctx: &SessionContext) -> Self {
        let settings = settings(ctx);
        if !settings.get(DIALECT).is_some_and(|dialect| dialect.eq_ignore_ascii_case("spark")) {
            return Self::DataFusion;
        }
        let mut flavor = Flavor::default();
        for (key, value) in settings.iter() {
            // `SET` has checked the value.
            _ = flavor.set(key, value);
        }
        Self::Spark(flavor)
    }

    pub(crate) fn of_view(view: &View, session: &Self) -> Result<Self, Error> {
        let session = if let Self::Spark(flavor) = session { flavor } else { &Flavor::default() };
        match view.dialect.as_str() {
            "datafusion" => Ok(Self::DataFusion),
            "spark" | "hive" => Flavor::of_view(view, session).map(Self::Spark),
            other => Err(Error::unsupported(format!("it is written in the SQL of {other}"))),
        }
    }

    /// What a view that is defined in this session records of it.
    pub(crate) fn for_view(ctx: &SessionContext) -> View {
        let Self::Spark(flavor) = Self::of(ctx) else {
            return View { dialect: "datafusion".into(), ..View::default() };
        };
        let zone = ctx.state_ref().read().config_options().execution.time_zone.clone();
        let settings = vec![
            (Flavor::ANSI.into(), flavor.ansi.to_string()),
            (TIME_ZONE.into(), zone.map_or("UTC".into(), |zone| zone.to_string())),
        ];
        View { dialect: "spark".into(), settings, ..View::default() }
    }
}

pub(crate) struct Grammar {
    is_spark: bool,
    dialect: Box<dyn Dialect>,
    options: SqlParserOptions,
}

impl Grammar {
    pub(crate) fn of(ctx: &SessionContext) -> Result<Self> {
        Self::new(ctx, &Language::of(ctx))
    }

    pub(crate) fn new(ctx: &SessionContext, language: &Language) -> Result<Self> {
        let options = ctx.state_ref().read().config_options().sql_parser.clone();
        if let Language::Spark(_) = language {
            return Ok(Self { is_spark: true, dialect: Box::new(SparkDialect), options });
        }
        let dialect = dialect_from_str(options.dialect)
            .ok_or_else(|| Error::unsupported(format!("unknown dialect `{}`", options.dialect)))?;
        Ok(Self { is_spark: false, dialect, options })
    }

    pub(crate) fn recursion_limit(&self) -> usize {
        self.options.recursion_limit.get()
    }

    pub(crate) fn tokenize(&self, sql: &str) -> Result<Vec<TokenWithSpan>> {
        limits::check_start(sql, self.dialect.as_ref(), self.recursion_limit())?;
        let tokens = if self.is_spark {
            lakeway_dialect::tokenize(sql)?
        } else {
            let tokens = Tokenizer::new(self.dialect.as_ref(), sql).tokenize_with_location();
            tokens.map_err(ParserError::from)?
        };
        limits::check_depth(&tokens, self.recursion_limit())?;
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

    /// A condition that stood in a string, within the limits and as DataFusion spells it.
    pub(crate) fn condition(&self, text: String) -> Result<String> {
        limits::with_stack(limits::VIEW_DEPTH, || {
            let condition = self.read(&text, |syntax| syntax.expr())?;
            Ok(if self.is_spark { condition.to_string() } else { text })
        })
    }

    /// One of DataFusion's statements.
    pub(crate) fn native(&self, tokens: Vec<TokenWithSpan>) -> Result<Statement> {
        let mut statements = DFParserBuilder::new(tokens)
            .with_dialect(self.dialect.as_ref())
            .with_recursion_limit(self.recursion_limit())
            .build()?
            .parse_statements()?;
        match statements.pop_front() {
            Some(statement) if statements.is_empty() => Ok(statement),
            _ => Err(Error::invalid("expected one statement").into()),
        }
    }

    fn parser(&self, tokens: Vec<TokenWithSpan>) -> Parser<'_> {
        Parser::new(self.dialect.as_ref())
            .with_recursion_limit(self.recursion_limit())
            .with_tokens_with_locations(tokens)
    }
}
