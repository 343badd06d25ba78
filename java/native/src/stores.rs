//! Opening stores and tables, writing, and managing snapshots.

use std::path::PathBuf;

use hbpage::{Layout, Store, parse_duration};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use crate::Result;
use crate::answer::Answer;
use crate::caller::{Caller, note_long_retry};
use crate::objects::{self, Contents, Object};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Opening {
    address: Option<String>,
    site: Option<Vec<(String, String)>>,
    settings: Vec<(String, String)>,
    resolve: Vec<(String, String)>,
    cache_dir: Option<PathBuf>,
    snapshot: Option<String>,
    create: bool,
    ignore_cell_acls: bool,
}

impl Opening {
    pub fn open(self) -> Result<Answer> {
        let mut builder = Store::builder()
            .create(self.create)
            .ignore_cell_acls(self.ignore_cell_acls)
            .on_long_retry(note_long_retry);
        builder = (self.address.into_iter()).fold(builder, |it, to| it.address(to));
        builder = (self.site.into_iter()).fold(builder, |it, site| it.site(site));
        builder = (self.cache_dir.into_iter()).fold(builder, |it, at| it.cache_dir(at));
        builder = (self.snapshot.into_iter()).fold(builder, |it, name| it.snapshot(name));
        builder = (self.settings.into_iter()).fold(builder, |it, (a, b)| it.setting(a, b));
        builder = (self.resolve.into_iter()).fold(builder, |it, (a, b)| it.resolve(a, b));
        objects::open_root(|| builder.open()).map(Answer::new)
    }
}

/// A number is a table's.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Ping,
    Tables,
    LoadLayout(PathBuf),
    ParseLayout(String),
    RawLayout(String),
    RenameLayout(usize, String),
    Exists(usize),
    Create(usize, Vec<Vec<u8>>),
    /// Records stay as they are spelled, so that no number passes through a float.
    Put(usize, Vec<Box<RawValue>>),
    Delete(usize, Vec<Box<RawValue>>),
    Snapshot(String),
    SnapshotInfo,
    Snapshots,
    TakeSnapshot(String, String, Option<String>),
    DropSnapshot(String),
}

impl Action {
    pub fn run(self, caller: &mut Caller<'_, '_>, object: &Object) -> Result<Answer> {
        caller.wait(object, || self.answer(object))
    }

    async fn answer(self, object: &Object) -> Result<Answer> {
        let (store, table) = (object.store()?, |number| object.table(number));
        Ok(match self {
            Self::Ping => Answer::new(store.ping().await?),
            Self::Tables => {
                let tables = store.tables().await?;
                Answer::new(Vec::from_iter(tables.iter().map(|it| &it.name)))
            }
            Self::LoadLayout(path) => describe(object, &Layout::load(path)?)?,
            Self::ParseLayout(text) => describe(object, &Layout::parse(&text)?)?,
            Self::RawLayout(name) => describe(object, &Layout::raw(&name)?)?,
            Self::RenameLayout(number, name) => {
                describe(object, &table(number)?.layout().with_table(&name)?)?
            }
            Self::Exists(number) => Answer::new(table(number)?.exists().await?),
            Self::Create(number, splits) => Answer::new(table(number)?.create(&splits).await?),
            Self::Put(number, records) => Answer::new(table(number)?.put(records).await?),
            Self::Delete(number, keys) => Answer::new(table(number)?.delete(keys).await?),
            Self::Snapshot(name) => {
                let snapshot = store.snapshot(&name)?;
                snapshot.snapshot_info().await?;
                Answer::new(object.adopt(Contents::Store(snapshot, Default::default()))?)
            }
            Self::SnapshotInfo => Answer::new(store.snapshot_info().await?),
            Self::Snapshots => Answer::new(store.snapshots().await?),
            Self::TakeSnapshot(table, name, ttl) => {
                let ttl = ttl.as_deref().map(parse_duration).transpose()?;
                Answer::new(store.take_snapshot(&table, &name, ttl).await?)
            }
            Self::DropSnapshot(name) => Answer::new(store.drop_snapshot(&name).await?),
        })
    }
}

/// What `Table.java` keeps of a layout.
fn describe(object: &Object, layout: &Layout) -> Result<Answer> {
    let zone = layout.timezone();
    let kinds = (layout.fields().iter()).map(|it| (it.name().into(), it.kind().as_str().into()));
    let columns = hbpage::Columns::new(layout, &[])?;
    Ok(Answer::new(json!({
        "number": object.number_of(layout)?,
        "name": layout.table(),
        "zone": zone.iana_name(),
        "offset": zone.to_offset(jiff::Timestamp::now()).seconds(),
        "has_days": layout.time_field().is_some_and(|it| it.kind().as_str() == "date"),
        "kinds": serde_json::Map::from_iter(kinds),
        "shown": Vec::from_iter(columns.names()),
        "warnings": layout.warnings(),
    })))
}
