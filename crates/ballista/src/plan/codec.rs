//! Plans and expressions as bytes.

use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use datafusion::common::ScalarValue;
use datafusion::common::config::ConfigOptions;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{AggregateUDF, ColumnarValue, HigherOrderUDF, ScalarUDF, WindowUDF};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Literal;
use datafusion::physical_expr::scalar_subquery::ScalarSubqueryExpr;
use datafusion_proto::bytes::{
    physical_plan_from_bytes_with_extension_codec, physical_plan_to_bytes_with_proto_converter,
};
use datafusion_proto::physical_plan::from_proto::parse_physical_expr;
use datafusion_proto::physical_plan::to_proto::serialize_physical_expr_with_converter;
use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalPlanNodeExt,
    PhysicalProtoConverterExtension as Converter,
};
use datafusion_proto::protobuf::{PhysicalExprNode, PhysicalPlanNode};
use lakeway_core::Error;
use parking_lot::Mutex;
use prost::Message;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::functions::{self, Functions};
use super::task::Task;
use super::{PassExec, Plan, Role, TaskExec, cannot_send};
use crate::server::Worker;

type Expr = Arc<dyn PhysicalExpr>;

/// Begins Lakeway's nodes. No Protobuf message, and so none of Ballista's, begins with it.
const OWN: u8 = 0;

#[derive(Serialize, Deserialize)]
enum Node {
    Task(Task),
    Pass(Role),
}

#[derive(Debug, Default)]
pub(crate) struct Codec {
    ballista: BallistaPhysicalExtensionCodec,
    functions: Functions,
    converter: WithSubqueryResults,
    worker: Option<Arc<Worker>>,
    /// The node that it last refused. DataFusion's error for that prints the whole plan.
    refused: Mutex<Option<String>>,
}

impl Codec {
    pub(crate) fn for_session(options: &ConfigOptions, is_rehearsal: bool) -> Self {
        Self {
            converter: WithSubqueryResults { is_rehearsal },
            functions: Functions::in_zone(
                options.execution.time_zone.as_ref().map(ToString::to_string),
            ),
            ..Self::default()
        }
    }

    /// Whether the plan is only tried, without its lists of files and its subqueries' results.
    pub(crate) fn is_rehearsal(&self) -> bool {
        self.converter.is_rehearsal
    }

    pub(crate) fn for_executor(worker: Arc<Worker>) -> Self {
        Self { worker: Some(worker), ..Self::default() }
    }

    pub(super) fn encode_plan(&self, plan: Plan) -> Result<Vec<u8>> {
        let bytes = physical_plan_to_bytes_with_proto_converter(plan, self, &self.converter);
        let explain = |error| match self.refused.lock().take() {
            Some(name) => cannot_send(format!("`{name}`")).into(),
            None => error,
        };
        Ok(bytes.map_err(explain)?.into())
    }

    pub(super) fn decode_plan(&self, bytes: &[u8], context: &TaskContext) -> Result<Plan> {
        physical_plan_from_bytes_with_extension_codec(bytes, context, self)
    }

    pub(crate) fn encode_expr(&self, expr: &Expr) -> Result<Box<[u8]>> {
        Ok(self.converter.physical_expr_to_proto(expr, self)?.encode_to_vec().into())
    }

    pub(crate) fn decode_expr(
        &self,
        bytes: &[u8],
        schema: &Schema,
        context: &TaskContext,
    ) -> Result<Expr> {
        let node = PhysicalExprNode::decode(bytes).map_err(Error::corrupt)?;
        parse_physical_expr(&node, context, schema, self)
    }
}

fn write(buf: &mut Vec<u8>, value: &impl Serialize) -> Result<()> {
    serde_json::to_writer(buf, value).map_err(|error| Error::unsupported(error).into())
}

fn read<T: DeserializeOwned>(buf: &[u8]) -> Result<T> {
    serde_json::from_slice(buf).map_err(|error| Error::corrupt(error).into())
}

impl PhysicalExtensionCodec for Codec {
    fn try_encode(&self, plan: Plan, buf: &mut Vec<u8>, converter: &dyn Converter) -> Result<()> {
        let node = if let Some(exec) = plan.downcast_ref::<TaskExec>() {
            Node::Task(exec.task.clone())
        } else if let Some(exec) = plan.downcast_ref::<PassExec>() {
            Node::Pass(exec.role.clone())
        } else {
            let refuse = |_: &DataFusionError| *self.refused.lock() = Some(plan.name().to_owned());
            return self.ballista.try_encode(Arc::clone(&plan), buf, converter).inspect_err(refuse);
        };
        buf.push(OWN);
        write(buf, &node)
    }

    fn try_decode(
        &self,
        buf: &[u8],
        inputs: &[Plan],
        context: &TaskContext,
        converter: &dyn Converter,
    ) -> Result<Plan> {
        let ([OWN, json @ ..], [input]) = (buf, inputs) else {
            return self.ballista.try_decode(buf, inputs, context, converter);
        };
        Ok(match read(json)? {
            Node::Task(task) => TaskExec::over(Arc::clone(input), task, self.worker.clone()),
            Node::Pass(role) => PassExec::over(Arc::clone(input), role),
        })
    }

    fn try_encode_udf(&self, function: &ScalarUDF, buf: &mut Vec<u8>) -> Result<()> {
        write(buf, &self.functions.describe(function)?)
    }

    fn try_decode_udf(&self, name: &str, buf: &[u8]) -> Result<Arc<ScalarUDF>> {
        Ok(self.functions.rebuild(name, read(buf)?)?)
    }

    fn try_encode_udaf(&self, function: &AggregateUDF, buf: &mut Vec<u8>) -> Result<()> {
        write(buf, &functions::aggregate_place(function)?)
    }

    fn try_decode_udaf(&self, name: &str, buf: &[u8]) -> Result<Arc<AggregateUDF>> {
        Ok(functions::AGGREGATES.at(name, read(buf)?)?)
    }

    fn try_encode_udwf(&self, function: &WindowUDF, buf: &mut Vec<u8>) -> Result<()> {
        write(buf, &functions::WINDOWS.place(function.name(), function)?)
    }

    fn try_decode_udwf(&self, name: &str, buf: &[u8]) -> Result<Arc<WindowUDF>> {
        Ok(functions::WINDOWS.at(name, read(buf)?)?)
    }

    fn try_encode_higher_order_function(
        &self,
        function: &HigherOrderUDF,
        buf: &mut Vec<u8>,
    ) -> Result<()> {
        write(buf, &functions::HIGHER_ORDER.place(function.name(), function)?)
    }

    fn try_decode_higher_order_function(
        &self,
        name: &str,
        buf: &[u8],
    ) -> Result<Arc<HigherOrderUDF>> {
        Ok(functions::HIGHER_ORDER.at(name, read(buf)?)?)
    }
}

/// Encodes a scalar subquery as its result, which the session has before it sends the job.
#[derive(Debug, Default)]
struct WithSubqueryResults {
    is_rehearsal: bool,
}

impl Converter for WithSubqueryResults {
    fn physical_expr_to_proto(
        &self,
        expr: &Expr,
        codec: &dyn PhysicalExtensionCodec,
    ) -> Result<PhysicalExprNode> {
        if !expr.is::<ScalarSubqueryExpr>() {
            return serialize_physical_expr_with_converter(expr, codec, self);
        }
        let no_rows = RecordBatch::new_empty(Arc::new(Schema::empty()));
        let result = match expr.evaluate(&no_rows) {
            Ok(ColumnarValue::Scalar(result)) => result,
            _ if self.is_rehearsal => {
                ScalarValue::try_new_null(&expr.data_type(&Schema::empty())?)?
            }
            _ => return Err(Error::failed("a scalar subquery has not been run").into()),
        };
        self.physical_expr_to_proto(&(Arc::new(Literal::new(result)) as Expr), codec)
    }

    fn execution_plan_to_proto(
        &self,
        plan: &Plan,
        codec: &dyn PhysicalExtensionCodec,
    ) -> Result<PhysicalPlanNode> {
        PhysicalPlanNode::try_from_physical_plan_with_converter(Arc::clone(plan), codec, self)
    }

    fn proto_to_execution_plan(
        &self,
        proto: &PhysicalPlanNode,
        context: &PhysicalPlanDecodeContext<'_>,
    ) -> Result<Plan> {
        self.default_proto_to_execution_plan(proto, context)
    }

    fn proto_to_physical_expr(
        &self,
        proto: &PhysicalExprNode,
        schema: &Schema,
        context: &PhysicalPlanDecodeContext<'_>,
    ) -> Result<Expr> {
        self.default_proto_to_physical_expr(proto, schema, context)
    }
}
