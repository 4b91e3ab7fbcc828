//! The functions that Lakeway puts in plans, as data.

use datafusion::logical_expr::ScalarUDF;
use lakeway_dialect::KernelCall;
use serde::{Deserialize, Serialize};

use crate::statement::EditFunction;
use crate::store::StoreCall;

/// A function of Lakeway's own, in a form that another process of this version can rebuild.
#[derive(Debug, Serialize, Deserialize)]
pub struct OwnFunction(Kind);

#[derive(Debug, Serialize, Deserialize)]
enum Kind {
    Store(StoreCall),
    Edit(EditFunction),
    Kernel(KernelCall),
}

impl OwnFunction {
    /// `None` if `function` is not Lakeway's.
    pub fn of(function: &ScalarUDF) -> Option<Self> {
        let kind = (StoreCall::of(function).map(Kind::Store))
            .or_else(|| EditFunction::of(function).map(Kind::Edit))
            .or_else(|| KernelCall::of(function).map(Kind::Kernel));
        kind.map(Self)
    }
}

impl From<OwnFunction> for ScalarUDF {
    fn from(function: OwnFunction) -> Self {
        match function.0 {
            Kind::Store(call) => call.into(),
            Kind::Edit(function) => function.into(),
            Kind::Kernel(call) => call.into(),
        }
    }
}
