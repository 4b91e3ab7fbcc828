//! The ways in which a table's definition could lead to files that are not its own.

use lakeway_core::{
    Action, Error, ErrorKind, Procedure, Result, ResultExt, SchemaChange, TableChange, TableName,
};
use lakeway_sql::{ObjectName, Request};
use lakeway_storage::Location;

use super::{Access, Permission};
use crate::census::{Census, Keeper};
use crate::place::Place;

/// Properties that name a file or a folder.
const PATH_KEYS: [&str; 9] = [
    "avro.schema.url",
    "location",
    "metadata_location",
    "path",
    "previous_metadata_location",
    "write.data.path",
    "write.folder-storage.path",
    "write.metadata.path",
    "write.object-storage.path",
];

/// While it is false, an Iceberg table deletes none of the files that it shares.
const GC_ENABLED: &str = "gc.enabled";

/// What a statement says about files.
#[derive(Default)]
struct Reach<'a> {
    locations: Vec<&'a str>,
    /// A setting that no check of a folder can make safe.
    unbounded: Option<&'a str>,
}

impl<'a> Reach<'a> {
    fn of(request: &'a Request) -> Self {
        let mut reach = Self::default();
        if let Some(spec) = &request.definition {
            reach.add(&spec.location, spec.properties.iter().chain(&spec.row_format.properties));
        }
        if let Some(spec) = &request.schema {
            reach.add(&spec.location, &spec.properties);
        }
        if let Some(SchemaChange::SetProperties(properties)) = &request.schema_change {
            reach.add(&None, properties);
        }
        for change in &request.changes {
            match change {
                TableChange::SetProperties(properties) => reach.add(&None, properties),
                TableChange::RemoveProperties(keys) if keys.iter().any(|key| key == GC_ENABLED) => {
                    reach.unbounded = Some(GC_ENABLED);
                }
                // A relative one cannot leave the table's folder.
                TableChange::AddPartition { location: Some(location), .. }
                    if location.contains(":/") || location.starts_with('/') =>
                {
                    reach.locations.push(location);
                }
                _ => {}
            }
        }
        match &request.procedure {
            Some(Procedure::Migrate { properties, .. }) => reach.add(&None, properties),
            Some(Procedure::Snapshot { location, properties, .. }) => {
                reach.add(location, properties)
            }
            Some(Procedure::RemoveOrphanFiles { location, .. }) => reach.add(location, []),
            Some(Procedure::RegisterTable { .. }) => reach.unbounded = Some("metadata_file"),
            _ => {}
        }
        reach
    }

    fn add(
        &mut self,
        location: &'a Option<String>,
        properties: impl IntoIterator<Item = (&'a String, &'a String)>,
    ) {
        self.locations.extend(location.as_deref());
        for (key, value) in properties {
            let frees_files = key == GC_ENABLED && !value.eq_ignore_ascii_case("false");
            if frees_files || PATH_KEYS.iter().any(|path| path.eq_ignore_ascii_case(key.trim())) {
                self.unbounded = Some(key);
            }
        }
    }
}

impl Access {
    pub(super) async fn check_locations(&self, request: &Request) -> Result<()> {
        let Reach { locations, unbounded } = Reach::of(request);
        if (locations.is_empty() && unbounded.is_none())
            || self.principal.may(Permission::Files).await?
        {
            return Ok(());
        }
        if let Some(key) = unbounded {
            return Err(self.principal.denial(format!("{}, as `{key}` does", Permission::Files)));
        }
        let unchecked =
            |error: Error| error.with_kind(ErrorKind::Denied).context("cannot check the location");
        let lake = Lake::read(self, request.target()).await.map_err(unchecked)?;
        for location in locations {
            if let Some(cause) = lake.objection(self, location).await? {
                return Err(self
                    .principal
                    .denial(format!("use the location `{location}`: {cause}")));
            }
        }
        Ok(())
    }
}

/// The folders and files that are taken.
#[derive(Default)]
struct Lake {
    /// By the table that the statement is about.
    own: Vec<Place>,
    others: Vec<Place>,
    schemas: Vec<(ObjectName, Place)>,
}

impl Lake {
    async fn read(access: &Access, target: Option<&ObjectName>) -> Result<Self> {
        let (mut lake, mut census, mut own) = (Self::default(), Census::default(), None);
        let keepers = Keeper::all(&*access.catalogs).await?;
        census.refresh(&keepers, 0).await?;
        for keeper in &keepers {
            let catalog = keeper.catalog.name();
            if let Some(ObjectName { schema, table: Some(table), .. }) =
                target.filter(|it| it.catalog == catalog)
            {
                let name = TableName::new(schema, table);
                let places = keeper.inventory.places(&name).await.if_found()?;
                lake.own = Place::of_each(&places.unwrap_or_default())?;
                own = Some(keeper.identify(&name));
            }
            for schema in keeper.inventory.list_schemas().await? {
                let spec = keeper.inventory.describe_schema(&schema).await.if_found()?;
                let folders = Place::of_each(spec.and_then(|spec| spec.location).as_slice())?;
                let name = ObjectName { catalog: catalog.to_owned(), schema, table: None };
                lake.schemas.extend(folders.into_iter().map(|folder| (name.clone(), folder)));
            }
        }
        for claim in census.others(own.as_ref()) {
            // The table is not named, as the user may not be allowed to know of it.
            let places = claim.places.as_ref().map_err(|error| {
                tracing::info!("cannot list the files of `{}`: {error}", claim.label);
                Error::failed("the files of another table cannot be listed")
            })?;
            lake.others.extend_from_slice(places);
        }
        Ok(lake)
    }

    async fn objection(&self, access: &Access, location: &str) -> Result<Option<&'static str>> {
        let places = Place::all(location)?;
        let any = |taken: &[Place], test: fn(&Place, &Place) -> bool| {
            places.iter().any(|place| taken.iter().any(|other| test(place, other)))
        };
        if any(&self.others, Place::overlaps) {
            return Ok(Some("it overlaps another table's"));
        }
        if any(&self.own, |place, own| place.within(own).is_some()) {
            return Ok(None);
        }
        for place in &places {
            if self.schemas.iter().any(|(_, folder)| folder.within(place).is_some()) {
                return Ok(Some("it holds a schema's folder"));
            }
            if !self.may_read_future_table(access, place).await? {
                return Ok(Some("it is where another table would go"));
            }
        }
        // This machine's files include the config, and the audit log.
        let is_in_use = Location::parse_or_relative(location)?.local_path().is_some_and(|path| {
            path.read_dir().map_or_else(|_| path.exists(), |mut files| files.next().is_some())
        });
        Ok(is_in_use.then_some("it already holds files"))
    }

    /// A folder in a schema's is where the table of that name will be created.
    async fn may_read_future_table(&self, access: &Access, place: &Place) -> Result<bool> {
        let around =
            self.schemas.iter().filter_map(|(name, folder)| Some((name, place.within(folder)?)));
        let mut around: Vec<_> = around.collect();
        let Some(nearest) = around.iter().map(|(_, rest)| rest.len()).min() else {
            return Ok(true);
        };
        around.retain(|(_, rest)| rest.len() == nearest);
        for (schema, rest) in around {
            let table =
                ObjectName { table: rest.split('/').next().map(String::from), ..schema.clone() };
            if access.principal.may(Permission::On(Action::Select, &table)).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
