//! Which function a plan calls. A name does not say: DataFusion, `datafusion-spark` and the
//! application may each have one of that name.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock};

use datafusion::common::config::ConfigOptions;
use datafusion::execution::SessionStateDefaults as Defaults;
use datafusion::logical_expr::{AggregateUDF, HigherOrderUDF, ScalarUDF, WindowUDF};
use lakeway_core::{Error, Result};
use lakeway_sql::OwnFunction;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::cannot_send;

static SCALARS: LazyLock<Library<ScalarUDF>> = LazyLock::new(|| {
    let spark = datafusion_spark::all_default_scalar_functions();
    Library::of([Defaults::default_scalar_functions(), spark].concat(), ScalarUDF::name)
});
pub(super) static AGGREGATES: LazyLock<Library<AggregateUDF>> = LazyLock::new(|| {
    let spark = datafusion_spark::all_default_aggregate_functions();
    Library::of([Defaults::default_aggregate_functions(), spark].concat(), AggregateUDF::name)
});
pub(super) static WINDOWS: LazyLock<Library<WindowUDF>> =
    LazyLock::new(|| Library::of(Defaults::default_window_functions(), WindowUDF::name));
pub(super) static HIGHER_ORDER: LazyLock<Library<HigherOrderUDF>> =
    LazyLock::new(|| Library::of(Defaults::default_higher_order_functions(), HigherOrderUDF::name));

/// The functions that every process has, by name.
pub(super) struct Library<F>(HashMap<String, Vec<Arc<F>>>);

impl<F: PartialEq> Library<F> {
    fn of(functions: Vec<Arc<F>>, name: fn(&F) -> &str) -> Self {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for function in functions {
            by_name.entry(name(&function).to_owned()).or_default().push(function);
        }
        Self(by_name)
    }

    fn named(&self, name: &str) -> &[Arc<F>] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    /// Its place among those of its name.
    pub(super) fn place(&self, name: &str, function: &F) -> Result<usize> {
        self.named(name).iter().position(|known| **known == *function).ok_or_else(|| unknown(name))
    }

    pub(super) fn at(&self, name: &str, place: usize) -> Result<Arc<F>> {
        self.named(name).get(place).cloned().ok_or_else(|| unknown(name))
    }
}

/// One that was told that its rows are sorted is sent as the plain one, which does not rely on it.
pub(super) fn aggregate_place(function: &AggregateUDF) -> Result<usize> {
    let is_it = |known: &Arc<AggregateUDF>| {
        let told = AggregateUDF::clone(known).with_beneficial_ordering(true).ok().flatten();
        **known == *function || told.as_ref() == Some(function)
    };
    let name = function.name();
    AGGREGATES.named(name).iter().position(is_it).ok_or_else(|| unknown(name))
}

fn unknown(name: &str) -> Error {
    cannot_send(format!("the function `{name}`"))
}

#[derive(Serialize, Deserialize)]
pub(super) enum Scalar {
    Own(OwnFunction),
    Library(usize),
    /// One such as `to_timestamp`, which has taken in a session's time zone.
    Zoned(usize, Option<String>),
}

/// The time zones that were met. A function does not tell its own, so each is tried.
#[derive(Debug, Default)]
pub(super) struct Functions(Mutex<HashSet<Option<String>>>);

impl Functions {
    pub(super) fn in_zone(zone: Option<String>) -> Self {
        Self(Mutex::new([zone, None].into()))
    }

    pub(super) fn describe(&self, function: &ScalarUDF) -> Result<Scalar> {
        if let Some(own) = OwnFunction::of(function) {
            return Ok(Scalar::Own(own));
        }
        let name = function.name();
        SCALARS.place(name, function).map(Scalar::Library).or_else(|error| {
            let find = |zone: &Option<String>| {
                let is_it = |known: &Arc<_>| zoned(known, zone.clone()).as_ref() == Some(function);
                Some(Scalar::Zoned(SCALARS.named(name).iter().position(is_it)?, zone.clone()))
            };
            self.0.lock().iter().find_map(find).ok_or(error)
        })
    }

    pub(super) fn rebuild(&self, name: &str, function: Scalar) -> Result<Arc<ScalarUDF>> {
        match function {
            Scalar::Own(own) => Ok(Arc::new(own.into())),
            Scalar::Library(place) => SCALARS.at(name, place),
            Scalar::Zoned(place, zone) => {
                self.0.lock().insert(zone.clone());
                zoned(&*SCALARS.at(name, place)?, zone).map(Arc::new).ok_or_else(|| unknown(name))
            }
        }
    }
}

fn zoned(function: &ScalarUDF, zone: Option<String>) -> Option<ScalarUDF> {
    let mut options = ConfigOptions::new();
    options.execution.time_zone = zone.map(|zone| zone.parse()).transpose().ok()?;
    function.inner().with_updated_config(&options)
}
