//! A procedure's arguments, by position or by name.

use std::collections::BTreeMap;
use std::str::FromStr;

use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::sql::sqlparser::ast::Expr;
use lakeway_core::{Error, ResultExt, unknown_key};

use crate::checks::unsupported;
use crate::intercept::Run;
use crate::planner::Planner;
use crate::syntax::Syntax;

/// These only say how Spark spreads its work.
const NO_EFFECT: [&str; 3] = ["max_concurrent_deletes", "parallelism", "stream_results"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Single,
    Array,
    Map,
}

/// Each argument's values, by its parameter. A map's keys and values alternate.
type ByParameter<T> = BTreeMap<&'static str, (Shape, Vec<T>)>;

pub(super) struct Written(ByParameter<Expr>);

impl Written {
    pub(super) fn parse(syntax: &mut Syntax, parameters: &[&'static str]) -> Result<Self> {
        let written = list(syntax, |syntax| Ok((syntax.eat_argument_name()?, value(syntax)?)))?;
        let (mut arguments, mut named) = (BTreeMap::new(), false);
        for (position, (name, value)) in written.into_iter().enumerate() {
            named |= name.is_some();
            let parameter = match name {
                Some(name) => parameters
                    .iter()
                    .find(|known| **known == name)
                    .ok_or_else(|| unknown_key("argument", &name, parameters.iter().copied()))?,
                None if named => {
                    Err(Error::invalid("an argument without a name follows a named one"))?
                }
                None => parameters.get(position).ok_or_else(|| {
                    Error::invalid(format!("it takes at most {} arguments", parameters.len()))
                })?,
            };
            if arguments.insert(*parameter, value).is_some() {
                Err(Error::invalid(format!("argument `{parameter}` is given twice")))?;
            }
        }
        Ok(Self(arguments))
    }

    pub(super) async fn evaluate<'a>(self, run: &'a Run<'a>) -> Result<Arguments<'a>> {
        let (mut planner, mut left) = (Planner::new(run), BTreeMap::new());
        for (parameter, (shape, written)) in self.0 {
            let mut values = Vec::new();
            for value in written {
                let value = planner.constant(value).await;
                values.push(value.context(|| format!("argument `{parameter}`"))?);
            }
            let is_null = shape == Shape::Single && values.iter().all(ScalarValue::is_null);
            if !is_null && !NO_EFFECT.contains(&parameter) {
                left.insert(parameter, (shape, values));
            }
        }
        Ok(Arguments { planner, left })
    }
}

fn list<T>(syntax: &mut Syntax, item: impl Fn(&mut Syntax) -> Result<T>) -> Result<Vec<T>> {
    if syntax.eat("( )") { Ok(Vec::new()) } else { syntax.list(|syntax| item(syntax)) }
}

fn value(syntax: &mut Syntax) -> Result<(Shape, Vec<Expr>)> {
    for (word, shape) in [("map", Shape::Map), ("array", Shape::Array)] {
        if syntax.eat(word) {
            return Ok((shape, list(syntax, |syntax| syntax.argument())?));
        }
    }
    Ok((Shape::Single, vec![syntax.argument()?]))
}

/// The arguments that have not been taken.
pub(super) struct Arguments<'a> {
    planner: Planner<'a>,
    left: ByParameter<ScalarValue>,
}

impl Arguments<'_> {
    pub(super) fn required<T: FromStr>(&mut self, parameter: &str) -> Result<T, Error> {
        let missing = || Error::invalid(format!("it needs the argument `{parameter}`"));
        self.optional(parameter)?.ok_or_else(missing)
    }

    pub(super) fn optional<T: FromStr>(&mut self, parameter: &str) -> Result<Option<T>, Error> {
        Ok(self.parsed(parameter, Shape::Single)?.pop())
    }

    pub(super) fn array<T: FromStr>(&mut self, parameter: &str) -> Result<Vec<T>, Error> {
        self.parsed(parameter, Shape::Array)
    }

    pub(super) fn map(&mut self, parameter: &str) -> Result<BTreeMap<String, String>, Error> {
        let items: Vec<String> = self.parsed(parameter, Shape::Map)?;
        let (pairs, odd) = items.as_chunks();
        let map: BTreeMap<_, _> = pairs.iter().cloned().map(|[key, value]| (key, value)).collect();
        if !odd.is_empty() || map.len() < pairs.len() {
            return Err(Error::invalid(format!("`{parameter}` needs one value for each key")));
        }
        Ok(map)
    }

    /// Milliseconds since 1970.
    pub(super) fn time(&mut self, parameter: &str) -> Result<Option<i64>, Error> {
        let time = self.take(parameter, Shape::Single)?.pop();
        let millis = time.map(|time| self.planner.millis(&time)).transpose();
        millis.context(|| format!("argument `{parameter}`"))
    }

    pub(super) fn refuse_the_rest(self) -> Result<(), Error> {
        match self.left.into_keys().next() {
            Some(parameter) => Err(unsupported(&format!("the argument `{parameter}`"))),
            None => Ok(()),
        }
    }

    fn parsed<T: FromStr>(&mut self, parameter: &str, shape: Shape) -> Result<Vec<T>, Error> {
        let parse = |value: ScalarValue| {
            let parsed = value.to_string().parse().ok().filter(|_| !value.is_null());
            parsed.ok_or_else(|| Error::invalid(format!("`{parameter}` cannot hold `{value}`")))
        };
        self.take(parameter, shape)?.into_iter().map(parse).collect()
    }

    fn take(&mut self, parameter: &str, wanted: Shape) -> Result<Vec<ScalarValue>, Error> {
        let form = match wanted {
            Shape::Single => "a single value",
            Shape::Array => "array(...)",
            Shape::Map => "map(...)",
        };
        match self.left.remove(parameter) {
            Some((shape, values)) if shape == wanted => Ok(values),
            Some(_) => Err(Error::invalid(format!("argument `{parameter}` takes {form}"))),
            None => Ok(Vec::new()),
        }
    }
}
