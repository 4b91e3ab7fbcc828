//! DataFusion's `to_timestamp` and its kin, mended: once a time zone is set, they leave it off the
//! result for a column of text, and the query fails.

use std::sync::Arc;

use datafusion::arrow::array::make_array;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::functions::datetime;
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};
use serde::{Deserialize, Serialize};

const KIN: [fn(&ConfigOptions) -> Arc<ScalarUDF>; 5] = [
    datetime::to_timestamp,
    datetime::to_timestamp_seconds,
    datetime::to_timestamp_millis,
    datetime::to_timestamp_micros,
    datetime::to_timestamp_nanos,
];

/// Replaces those that are still DataFusion's own.
pub(crate) fn mend(state: &mut SessionState) -> Result<()> {
    let Some(zone) = state.config_options().execution.time_zone.clone() else { return Ok(()) };
    for (place, make) in KIN.into_iter().enumerate() {
        let inner = make(state.config_options());
        if state.scalar_functions().get(inner.name()) == Some(&inner) {
            let call = ToTimestamp { place, zone: zone.clone() };
            state.register_udf(Arc::new(Mended { call, inner }.into()))?;
        }
    }
    Ok(())
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct ToTimestamp {
    /// In [`KIN`].
    place: usize,
    zone: String,
}

impl ToTimestamp {
    pub(crate) fn of(function: &ScalarUDF) -> Option<Self> {
        function.inner().downcast_ref::<Mended>().map(|function| function.call.clone())
    }
}

impl From<ToTimestamp> for ScalarUDF {
    fn from(call: ToTimestamp) -> Self {
        let mut options = ConfigOptions::new();
        options.execution.time_zone = Some(call.zone.clone());
        Mended { inner: KIN[call.place](&options), call }.into()
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Mended {
    call: ToTimestamp,
    inner: Arc<ScalarUDF>,
}

impl ScalarUDFImpl for Mended {
    fn name(&self) -> &str {
        self.inner.name()
    }

    fn signature(&self) -> &Signature {
        self.inner.signature()
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.inner.return_type(arguments)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let promised = call.return_type().clone();
        Ok(match self.inner.inner().invoke_with_args(call)? {
            // The instants are right, so a cast would shift them.
            ColumnarValue::Array(instants) => {
                make_array(instants.to_data().into_builder().data_type(promised).build()?).into()
            }
            scalar => scalar,
        })
    }
}
