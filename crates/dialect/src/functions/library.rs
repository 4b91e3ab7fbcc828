//! The functions of DataFusion, of `datafusion-spark`, and of the application.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use datafusion::execution::{SessionState, SessionStateDefaults};
use datafusion::logical_expr::{AggregateUDF, ScalarUDF, WindowUDF};

/// What one name stands for.
#[derive(Default)]
pub(crate) struct Function {
    pub(crate) scalar: Option<Arc<ScalarUDF>>,
    pub(crate) aggregate: Option<Arc<AggregateUDF>>,
    pub(crate) window: Option<Arc<WindowUDF>>,
}

/// By `datafusion.name` and `spark.name`.
static LIBRARY: LazyLock<HashMap<String, Function>> = LazyLock::new(|| {
    let mut all: HashMap<String, Function> = HashMap::new();
    macro_rules! add {
        ($from:literal, $kind:ident, $functions:expr) => {
            for udf in $functions {
                for name in udf.aliases().iter().map(String::as_str).chain([udf.name()]) {
                    all.entry(format!("{}.{name}", $from)).or_default().$kind =
                        Some(Arc::clone(&udf));
                }
            }
        };
    }
    add!("datafusion", scalar, SessionStateDefaults::default_scalar_functions());
    add!("datafusion", aggregate, SessionStateDefaults::default_aggregate_functions());
    add!("datafusion", window, SessionStateDefaults::default_window_functions());
    add!("spark", scalar, datafusion_spark::all_default_scalar_functions());
    add!("spark", aggregate, datafusion_spark::all_default_aggregate_functions());
    all
});

pub(crate) fn qualified(name: &str) -> Option<&'static Function> {
    LIBRARY.get(name)
}

/// A function that the application has added to the session.
pub(crate) fn registered(state: &SessionState, name: &str) -> Option<Function> {
    let function = Function {
        scalar: state.scalar_functions().get(name).cloned(),
        aggregate: state.aggregate_functions().get(name).cloned(),
        window: state.window_functions().get(name).cloned(),
    };
    let exists =
        function.scalar.is_some() || function.aggregate.is_some() || function.window.is_some();
    (exists && qualified(&format!("datafusion.{name}")).is_none()).then_some(function)
}
