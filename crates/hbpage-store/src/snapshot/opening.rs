//! Which snapshot a store reads. A name can be taken again, so the creation time is part of that.

use std::sync::Arc;

use hbpage_hfile::SnapshotInfo;
use hbpage_hfile::storage::{Settings, Storage};
use hbpage_model::layout::NameTemplate;
use hbpage_model::{Error, ErrorKind, Result};

use super::set::Members;
use super::{Files, Snapshot};

impl Snapshot {
    /// The root directory at `address`, with no snapshot chosen. No server is contacted yet.
    pub fn root(address: &str, settings: &Settings, ignores_cell_acls: bool) -> Result<Self> {
        Ok(Self {
            root: Storage::new(address, settings)?,
            name: None,
            created: None,
            ignores_cell_acls,
            files: Arc::default(),
            set: None,
        })
    }

    /// The snapshot of the same root that has this name when it is first used.
    pub fn named(&self, name: &str) -> Result<Self> {
        let template = NameTemplate::parse(name).map_err(Error::request)?;
        if template.is_none() {
            SnapshotInfo::check_name(name)?;
        }
        Ok(Self {
            set: template.map(|template| Arc::new((template, Default::default()))),
            name: Some(name.into()),
            created: None,
            files: Arc::default(),
            ..self.clone()
        })
    }

    /// The same, but every read fails unless it was taken at this time.
    pub fn created_at(&self, created: i64) -> Self {
        Self {
            created: Some(created),
            ..self.clone()
        }
    }

    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The root's snapshots, by name.
    pub async fn list(&self) -> Result<Vec<SnapshotInfo>> {
        Ok(SnapshotInfo::list(&self.root).await?)
    }

    /// The snapshot that this store reads, even if its name has been taken again since.
    pub async fn info(&self) -> Result<&SnapshotInfo> {
        match self.members().await? {
            Some(members) => Ok(&members.info),
            None => Ok(&self.files().await?.manifest.info),
        }
    }

    /// Whether its name now stands for another snapshot, or for none.
    pub async fn is_outdated(&self) -> Result<bool> {
        if let Some((template, own)) = self
            .set
            .as_ref()
            .and_then(|set| Some((&set.0, set.1.get()?)))
        {
            let infos = |it: &Members| Vec::from_iter(it.each.iter().map(|(info, _)| info.clone()));
            return Ok(
                !(self.find_members(template).await).is_ok_and(|now| infos(&now) == infos(own))
            );
        }
        let Some(own) = self.files.get().map(|files| &files.manifest.info) else {
            return Ok(false);
        };
        match (SnapshotInfo::read(&self.root, &own.name).await).map_err(Error::from) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(true),
            present => Ok(present?.created != own.created),
        }
    }

    /// `None` unless its name has a placeholder.
    pub(super) async fn members(&self) -> Result<Option<&Members>> {
        let Some((template, members)) = self.set.as_deref() else {
            return Ok(None);
        };
        let members = members
            .get_or_try_init(|| self.find_members(template))
            .await?;
        check_created(&members.info, self.created).map(|()| Some(members))
    }

    pub(super) async fn files(&self) -> Result<&Arc<Files>> {
        let Some(name) = self.name() else {
            return Err(Error::request(format!(
                "{} is a root directory: choose one of its snapshots with <option:snapshot>; \
                 `hbpage snapshot list` lists them",
                self.root
            )));
        };
        let open = async || {
            let files = Files::open(&self.root, name, self.ignores_cell_acls);
            files.await.map(Arc::new)
        };
        let files = self.files.get_or_try_init(open).await?;
        check_created(&files.manifest.info, self.created).map(|()| files)
    }
}

pub(super) fn check_created(info: &SnapshotInfo, wanted: Option<i64>) -> Result<()> {
    let Some(wanted) = wanted.filter(|wanted| *wanted != info.created) else {
        return Ok(());
    };
    let [wanted, found] = [wanted, info.created]
        .map(|time| jiff::Timestamp::from_millisecond(time).unwrap_or_default());
    Err(Error::request(format!(
        "the snapshot `{}` is of {found}, but this was made for the one of {wanted}; the name was \
         taken again, so open it anew and make any parts again",
        info.name
    )))
}
