//! Learned inputs. `index/inputs/HASH` holds a list of them, and is never removed.

use std::collections::BTreeSet;

use downwind_schema::digest::Digest;
use downwind_schema::learned::LearnedInput;
use downwind_schema::records::Record;
use object_store::PutMode;

use super::bucket::{Bucket, Listed, for_all};
use crate::error::Error;
use crate::history::learned_inputs_in;

const FOLDER: &str = "index/inputs";

pub(super) async fn all(bucket: &Bucket) -> Result<Vec<LearnedInput>, Error> {
    let read = async |list: Listed| bucket.get_json::<Vec<LearnedInput>>(&list.name).await;
    let lists = for_all(bucket.list(FOLDER).await?, read).await?.into_iter().flatten();
    let distinct: BTreeSet<_> = lists.flat_map(|(learned_inputs, _)| learned_inputs).collect();
    Ok(distinct.into_iter().collect())
}

pub(super) async fn append(bucket: &Bucket, records: &[Record]) -> Result<(), Error> {
    let learned_inputs: BTreeSet<_> = learned_inputs_in(records).collect();
    if learned_inputs.is_empty() {
        return Ok(());
    }
    let name = format!("{FOLDER}/{}", Digest::of("inputs", serde_json::to_vec(&learned_inputs)?));
    bucket.put_json(&name, &learned_inputs, PutMode::Overwrite).await
}
