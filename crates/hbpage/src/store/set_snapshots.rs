//! Takes and drops the snapshots of a set of tables, which has one for each table.

use std::time::Duration;

use hbpage_model::layout::NameTemplate;
use hbpage_model::{Error, ErrorKind, Result};
use hbpage_store::{is_marked, is_of_set, name_in_set};

use super::Store;

impl Store {
    /// Takes them all, or none.
    pub(super) async fn take_set(
        &self,
        tables: &NameTemplate,
        name: &str,
        ttl: Option<Duration>,
    ) -> Result<()> {
        let (master, placeholder) = (self.master()?, tables.placeholder());
        let names = NameTemplate::parse(name).map_err(Error::request)?;
        let Some(names) = names.filter(|it| it.placeholder() == placeholder) else {
            return Err(Error::request(format!(
                "each table of {tables} gets a snapshot, so their name needs the same placeholder, as in nightly_{placeholder}"
            )));
        };
        if let Some(taken) = self.snapshots_in_set(&names).await?.first() {
            return Err(Error::request(format!(
                "the name {names} is in use by {taken}; drop it first"
            )));
        }
        let all = master.tables_with_prefix(tables.prefix()).await?;
        let members = all.iter().filter(|table| !table.ends_with(".hbpage"));
        let members =
            Vec::from_iter(members.filter_map(|table| Some((table, tables.part_of(table)?))));
        if members.is_empty() {
            return Err(Error::new(
                ErrorKind::NotFound,
                format!("no table's name fits {tables}"),
            ));
        }
        let id = jiff::Timestamp::now().as_millisecond() as u32;
        for (table, part) in &members {
            let name = name_in_set(&names, part, members.len(), id);
            if let Err(error) = master.take_snapshot(table, &name, ttl).await {
                // Any that stay are no whole set, and so cannot be read.
                self.drop_set(&names).await.ok();
                return Err(error.into());
            }
        }
        Ok(())
    }

    /// False if there were none. It spares those that were taken singly, which may only be named alike.
    pub(super) async fn drop_set(&self, names: &NameTemplate) -> Result<bool> {
        let mut snapshots = self.snapshots_in_set(names).await?;
        snapshots.retain(|name| is_marked(name));
        for name in &snapshots {
            self.master()?.drop_snapshot(name).await?;
        }
        Ok(!snapshots.is_empty())
    }

    async fn snapshots_in_set(&self, names: &NameTemplate) -> Result<Vec<String>> {
        let all = self.master()?.list_snapshots().await?.into_iter();
        Ok(all
            .filter(|it| is_of_set(names, &it.name, &it.table))
            .map(|it| it.name)
            .collect())
    }
}
