//! The snapshots of a set of tables, which are read as one under a name with a placeholder.
//!
//! Those that are taken together end in `.ofN-ID`. N is how many they are, so one that is lost is an
//! error, and not a missing month. The id tells them from an earlier taking. It begins with a hash of
//! their name's template, since `a_{shard}` would otherwise also fit the set `a_b_{shard}`.

use std::sync::Arc;

use hbpage_hfile::{Caches, SnapshotInfo};
use hbpage_model::layout::NameTemplate;
use hbpage_model::{Error, ErrorKind, Result};
use md5::{Digest, Md5};
use tokio::sync::OnceCell;

use super::{Files, Snapshot};

/// The snapshots that had the name when it was first used.
pub(super) struct Members {
    /// Of them all: the name with its placeholder, and the time of the last.
    pub info: SnapshotInfo,
    pub each: Vec<(SnapshotInfo, OnceCell<Arc<Files>>)>,
    caches: Arc<Caches>,
}

/// The name for one of `count` snapshots that are taken together. `part` fills the placeholder.
pub fn name_in_set(template: &NameTemplate, part: &str, count: usize, id: u32) -> String {
    let (name, hash) = (template.fill(part), hash_of(template));
    format!("{name}.of{count}-{hash:08x}{id:08x}")
}

fn hash_of(template: &NameTemplate) -> u64 {
    (u128::from_be_bytes(Md5::digest(template.to_string()).into()) >> 96) as u64
}

/// Whether the snapshot of this name and table is among those that `template` names.
pub fn is_of_set(template: &NameTemplate, name: &str, table: &str) -> bool {
    let (name, mark) = unmarked(name);
    mark.is_none_or(|(_, id)| id >> 32 == hash_of(template))
        && (template.part_of(name)).is_some_and(|part| table.contains(part))
}

/// Whether [`name_in_set`] gave this name.
pub fn is_marked(name: &str) -> bool {
    unmarked(name).1.is_some()
}

/// A name without its mark, and the count and id of that.
fn unmarked(name: &str) -> (&str, Option<(usize, u64)>) {
    let marked = name.rsplit_once(".of").and_then(|(name, mark)| {
        let (count, id) = mark.split_once('-')?;
        Some((
            name,
            Some((count.parse().ok()?, u64::from_str_radix(id, 16).ok()?)),
        ))
    });
    marked.unwrap_or((name, None))
}

impl Snapshot {
    pub(super) async fn find_members(&self, template: &NameTemplate) -> Result<Members> {
        let mut each = self.list().await?;
        each.retain(|it| is_of_set(template, &it.name, &it.table));
        let Some(mut info) = each.iter().max_by_key(|it| it.created).cloned() else {
            let message = format!(
                "no snapshot in {} fits {template}; `hbpage snapshot list` lists them",
                self.root
            );
            return Err(Error::new(ErrorKind::NotFound, message));
        };
        let marks = Vec::from_iter(each.iter().filter_map(|it| unmarked(&it.name).1));
        each.sort_by(|a, b| a.table.cmp(&b.table));
        let fault = if marks.iter().any(|mark| *mark != marks[0])
            || each.windows(2).any(|it| it[0].table == it[1].table)
        {
            "they were taken more than once".into()
        } else if let Some((count, _)) = marks.first().filter(|(count, _)| *count != marks.len()) {
            format!("{} of their {count} are there", marks.len())
        } else {
            let part = template.part_of(unmarked(&info.name).0).unwrap_or_default();
            let (before, after) = info.table.rsplit_once(part).unwrap_or_default();
            (info.table, info.name) = (
                [before, template.placeholder(), after].concat(),
                template.to_string(),
            );
            let each = each.into_iter().map(|it| (it, OnceCell::new())).collect();
            return Ok(Members {
                info,
                each,
                caches: Caches::new(&self.root),
            });
        };
        let message = format!(
            "the snapshots {template} are not one whole set, since {fault}; drop them, and take them again"
        );
        Err(Error::new(ErrorKind::Store, message))
    }

    pub(super) async fn files_of_member<'m>(
        &self,
        members: &'m Members,
        table: &str,
    ) -> Result<&'m Arc<Files>> {
        let Some((info, files)) = members.each.iter().find(|(info, _)| info.table == table) else {
            let message = format!(
                "none of the snapshots {} is of the table {table}",
                members.info.name
            );
            return Err(Error::new(ErrorKind::NotFound, message));
        };
        let open = async || {
            let files = Files::open_sharing(
                &self.root,
                &info.name,
                self.ignores_cell_acls,
                members.caches.clone(),
            );
            files.await.map(Arc::new)
        };
        let files = files.get_or_try_init(open).await?;
        super::opening::check_created(&files.manifest.info, Some(info.created))?;
        Ok(files)
    }
}
