//! `OVER`.

use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, SortExpr, WindowFrame};
use datafusion::sql::sqlparser::ast::{Ident, NamedWindowExpr, WindowSpec, WindowType};
use itertools::Itertools;
use lakeway_core::{Error, Result};

use super::query::sort_key;
use super::scope::{Scope, same};
use super::select::{outermost, substitute};
use super::{Binder, unsupported};

#[derive(Clone)]
pub(crate) struct Window {
    pub(super) partition_by: Vec<Expr>,
    pub(super) order_by: Vec<SortExpr>,
    pub(super) frame: WindowFrame,
}

impl Binder<'_> {
    pub(super) fn window(&self, window: &WindowType, scope: &Scope) -> Result<Window> {
        let spec = match window {
            WindowType::WindowSpec(spec) => spec,
            WindowType::NamedWindow(name) => named(name, scope)?,
        };
        let spec = match &spec.window_name {
            None => spec,
            Some(name) if spec.to_string() == name.to_string() => named(name, scope)?,
            Some(_) => return Err(unsupported("a window that extends another")),
        };
        let partition_by = spec.partition_by.iter().map(|key| Ok(self.expr(key, scope)?.expr));
        let order_by =
            spec.order_by.iter().map(|key| sort_key(self.expr(&key.expr, scope)?, &key.options));
        let mut order_by: Vec<SortExpr> = order_by.collect::<Result<_>>()?;
        let frame = match &spec.window_frame {
            Some(frame) => WindowFrame::try_from(frame.clone())?,
            None => WindowFrame::new((!order_by.is_empty()).then_some(false)),
        };
        frame.regularize_order_bys(&mut order_by)?;
        Ok(Window { partition_by: partition_by.collect::<Result<_>>()?, order_by, frame })
    }

    /// Computes the window functions of `uses`, and makes those read the results.
    pub(super) fn windows(
        &self,
        mut plan: LogicalPlan,
        uses: &mut [&mut Expr],
    ) -> Result<LogicalPlan> {
        let is_window = |expr: &Expr| matches!(expr, Expr::WindowFunction(_));
        let calls = outermost(uses.iter().map(|expr| &**expr), is_window)?;
        let stored =
            calls.into_iter().map(|call| (call, Expr::from(self.fresh("window")))).collect_vec();
        let sorting = |call: &Expr| match call {
            Expr::WindowFunction(call) => {
                Some((call.params.partition_by.clone(), call.params.order_by.clone()))
            }
            _ => None,
        };
        for shared in stored.iter().map(|(call, _)| sorting(call)).unique() {
            let alike = stored.iter().filter(|(call, _)| sorting(call) == shared);
            let alike = alike.map(|(call, column)| call.clone().alias(column.to_string()));
            plan = LogicalPlanBuilder::from(plan).window(alike)?.build()?;
        }
        uses.iter_mut().try_for_each(|expr| substitute(expr, &stored))?;
        Ok(plan)
    }
}

fn named<'a>(name: &Ident, scope: &Scope<'a>) -> Result<&'a WindowSpec> {
    match scope.windows.iter().find(|window| same(&window.0.value, &name.value)).map(|w| &w.1) {
        Some(NamedWindowExpr::WindowSpec(spec)) if spec.window_name.is_none() => Ok(spec),
        Some(_) => Err(unsupported("a window that is defined by another")),
        None => Err(Error::invalid(format!("there is no window `{name}`"))),
    }
}
