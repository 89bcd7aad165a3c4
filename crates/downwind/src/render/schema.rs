//! The JSON Schemas of the config and of each document.

use downwind_engine::config::{CONFIG_FILE, shared_config_schema};
use downwind_report::Report;
use downwind_report::replay::Replay;
use downwind_schema::doctor::Diagnosis;
use downwind_schema::documents::{AffectedBody, Document, TestedBody, Versioned};
use downwind_schema::plan_file::ShardResult;
use downwind_schema::store_stats::Stats;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};

use super::plan;
use crate::args::SchemaName;
use crate::backends::Backends;

pub(crate) fn of(name: SchemaName, backends: Backends) -> Schema {
    match name {
        SchemaName::Config => titled(config(backends), CONFIG_FILE),
        SchemaName::Affected => output::<Document<'_, AffectedBody<'_>>>("downwind affected"),
        SchemaName::Test => output::<Document<'_, TestedBody<'_>>>("downwind test"),
        SchemaName::Plan => output::<plan::Document<'_>>("downwind plan"),
        SchemaName::ShardResult => output::<ShardResult>("The result of a shard"),
        SchemaName::Report => output::<Versioned<Report>>("downwind report"),
        SchemaName::Replay => output::<Versioned<Replay>>("downwind replay"),
        SchemaName::Doctor => output::<Versioned<Diagnosis>>("downwind doctor"),
        SchemaName::StoreStats => output::<Versioned<Stats>>("downwind store stats"),
    }
}

/// The shared keys, and those of each build system.
fn config(backends: Backends) -> Schema {
    let mut generator = schemars::SchemaGenerator::default();
    let sections: Vec<Schema> =
        backends.iter().filter_map(|backend| backend.config_schema(&mut generator)).collect();
    let mut schema = shared_config_schema(&mut generator);
    if let Some(keys) = schema.get_mut("properties").and_then(|keys| keys.as_object_mut()) {
        let own_keys = sections.iter().filter_map(|section| section.get("properties")?.as_object());
        keys.extend(own_keys.flat_map(Clone::clone));
    }
    schema
}

fn output<T: JsonSchema>(title: &str) -> Schema {
    let generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    titled(generator.into_root_schema_for::<T>(), title)
}

fn titled(mut schema: Schema, title: &str) -> Schema {
    schema.insert("title".to_owned(), title.into());
    schema.remove("description");
    schema
}
