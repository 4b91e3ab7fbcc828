//! Functions that make several rows of one: `explode` and its kin, and `LATERAL VIEW`.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Column, NullHandling, UnnestOptions};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::sqlparser::ast::{
    self, FunctionArg, FunctionArguments, Ident, LateralView, ObjectName,
};
use itertools::Itertools;
use lakeway_core::{Error, Result};

use super::scope::{Named, Scope};
use super::{Binder, Relation, extend, quoted, unsupported};
use crate::rules::types::{child, mismatch};
use crate::value::Value;

const GENERATORS: [&str; 5] = ["explode", "posexplode", "inline", "stack", "json_tuple"];

pub(super) struct Generator {
    /// Arrays that are walked side by side, each with the column of its elements.
    arrays: Vec<(Expr, Column)>,
    /// Whether an empty or a NULL array gives a row of NULLs.
    is_outer: bool,
    pub(super) outputs: Vec<Named>,
}

impl Generator {
    pub(super) fn inputs(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.arrays.iter_mut().map(|(array, _)| array)
    }

    pub(super) fn rename(&mut self, table: Option<&Ident>, names: &[Ident]) -> Result<()> {
        let (named, given) = (names.len(), self.outputs.len());
        if named != 0 && named != given {
            Err(Error::invalid(format!("a generator of {given} columns is given {named} names")))?;
        }
        for (at, output) in self.outputs.iter_mut().enumerate() {
            output.table.extend(table.map(|table| table.value.clone()));
            if let Some(name) = names.get(at) {
                output.name.clone_from(&name.value);
            }
        }
        Ok(())
    }

    pub(super) fn unnest(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let (arrays, columns) = self
            .arrays
            .iter()
            .map(|(array, to)| (array.clone().alias(&to.name), to.clone()))
            .unzip();
        let null_handling =
            if self.is_outer { NullHandling::PreserveAndExpandEmpty } else { NullHandling::Drop };
        let options = UnnestOptions { null_handling, ..UnnestOptions::default() };
        let plan = LogicalPlanBuilder::from(extend(plan, arrays)?);
        Ok(plan.unnest_columns_with_options(columns, options)?.build()?)
    }
}

impl Binder<'_> {
    pub(super) fn as_generator(
        &self,
        expr: &ast::Expr,
        scope: &Scope,
    ) -> Result<Option<Generator>> {
        match expr {
            ast::Expr::Function(ast::Function {
                name,
                args: FunctionArguments::List(list),
                ..
            }) => self.generator(name, &list.args, scope),
            _ => Ok(None),
        }
    }

    pub(super) fn generator(
        &self,
        name: &ObjectName,
        args: &[FunctionArg],
        scope: &Scope,
    ) -> Result<Option<Generator>> {
        let written = name.to_string().to_lowercase().replace('`', "");
        let name = written.strip_suffix("_outer").unwrap_or(&written);
        if !GENERATORS.contains(&name) {
            return Ok(None);
        }
        let args = self.arguments(args, scope)?;
        let mut arrays = Vec::new();
        let mut walk = |function: &str, args: Vec<Value>, name: &str| -> Result<Named> {
            let (array, column) = (self.define(function, args)?, self.fresh(name));
            let element = Value::new(column.clone().into(), child(&array.data_type, 0));
            arrays.push((array.expr, column));
            Ok(Named::new(name, element))
        };
        let types = args.iter().map(|arg| arg.data_type.clone()).collect_vec();
        let mut outputs = Vec::new();
        if name == "posexplode" && types.len() == 1 {
            outputs.push(walk(
                "CASE WHEN size($1) > 0 THEN sequence(0, size($1) - 1) END",
                args.clone(),
                "pos",
            )?);
        }
        match (name, &types[..]) {
            ("explode" | "posexplode", [DataType::List(_)]) => {
                outputs.push(walk("$1", args, "col")?)
            }
            ("explode" | "posexplode", [DataType::Map(..)]) => {
                outputs.push(walk("map_keys($1)", args.clone(), "key")?);
                outputs.push(walk("map_values($1)", args, "value")?);
            }
            ("inline", [DataType::List(_)]) => {
                outputs = self.fields(walk("$1", args, "row")?.value)?
            }
            ("json_tuple", [_, _, ..]) => {
                for (at, key) in args[1..].iter().enumerate() {
                    let args = vec![args[0].clone(), key.clone()];
                    outputs.push(walk("array(_json_field($1, $2))", args, &format!("c{at}"))?);
                }
            }
            ("stack", [_, _, ..]) => {
                let rows = self
                    .constant(args[0].clone())?
                    .as_integer()
                    .and_then(|n| usize::try_from(n).ok());
                let rows = rows.filter(|rows| (1..args.len()).contains(rows));
                let rows = rows
                    .ok_or_else(|| unsupported("`stack` of more rows than values, or of none"))?;
                let width = (args.len() - 1).div_ceil(rows);
                for at in 0..width {
                    let cell = |row| args.get(1 + row * width + at).cloned();
                    let cells = (0..rows)
                        .map(|row| cell(row).map_or_else(|| Value::null(&DataType::Null), Ok));
                    outputs.push(walk("array(*)", cells.try_collect()?, &format!("col{at}"))?);
                }
            }
            _ => return Err(mismatch(&format!("`{name}`"), &types)),
        }
        Ok(Some(Generator { arrays, is_outer: name != written, outputs }))
    }

    pub(super) fn lateral_view(
        &self,
        input: Relation,
        view: &LateralView,
        scope: &Scope,
    ) -> Result<Relation> {
        let generator = self.as_generator(&view.lateral_view, &scope.over(&input.columns))?;
        let refused = || unsupported(format!("the generator {}", quoted(&view.lateral_view)));
        let mut generator = generator.ok_or_else(refused)?;
        generator.is_outer |= view.outer;
        let table = view.lateral_view_name.0.last().and_then(|name| name.as_ident());
        generator.rename(table, &view.lateral_col_alias)?;
        self.generate(input, generator)
    }

    /// `input` with the generator's columns.
    pub(super) fn generate(&self, input: Relation, mut generator: Generator) -> Result<Relation> {
        let plan = generator.unnest(input.plan)?;
        let computed =
            generator.outputs.iter_mut().filter(|output| output.value.expr.try_as_col().is_none());
        let computed = computed.map(|output| self.store(&output.name, &mut output.value)).collect();
        Ok(Relation {
            plan: extend(plan, computed)?,
            columns: [input.columns, generator.outputs].concat(),
        })
    }
}
