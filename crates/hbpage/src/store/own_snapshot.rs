//! An export that takes a snapshot, reads it and drops it.

use std::path::Path;
use std::time::Duration;

use hbpage_files::export::{self, Options, Report, SnapshotNote};
use hbpage_model::{Error, ErrorKind, Query, Result};

use crate::Table;

/// In case nobody resumes the export. It outlasts a weekend.
const TTL: Duration = Duration::from_secs(3 * 24 * 3600);

impl Table {
    pub(crate) async fn export_own_snapshot(
        &self,
        query: &Query,
        path: &Path,
        options: &Options,
    ) -> Result<Report> {
        let (store, options) = (self.store(), &options.clone().take_snapshot(false));
        store.master()?;
        if store.backend.snapshot().is_some() || query.part.is_some() {
            return Err(Error::request(
                "<option:take_snapshot> takes a new snapshot for one export; leave it out with \
             <option:snapshot> or <option:part>",
            ));
        }
        let export_from = async |name: &str| {
            let snapshot = store.snapshot(name)?.table(self.layout().clone());
            export::export(&snapshot.stored, query, path, options).await
        };
        let (mut note, outcome);
        if SnapshotNote::is_resumed(path, options) {
            note = SnapshotNote::open(path, options)?;
            let lost = |why| {
                Err(Error::request(format!(
                    "the export to {} cannot be resumed, since {why}: start over with <option:force> \
                 in place of <option:resume>",
                    path.display()
                )))
            };
            outcome = match note.name() {
                None => lost("it began without <option:take_snapshot>"),
                Some(name) => match export_from(name).await {
                    Err(error) if error.kind() == ErrorKind::NotFound => {
                        lost("its snapshot is gone")
                    }
                    outcome => outcome,
                },
            };
        } else {
            let mut name = SnapshotNote::fresh_name();
            name.extend(
                self.layout()
                    .table_set()
                    .map(|set| format!("-{}", set.template.placeholder())),
            );
            // A trial finds a wrong query, option or root directory before the table is flushed.
            match export_from(&name).await {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                refused => return refused,
            }
            note = SnapshotNote::open(path, options)?;
            self.drop_noted(query, &note).await;
            note.set_name(&name)?;
            let taken = store.take_snapshot(self.layout().table(), &name, Some(TTL));
            outcome = match taken.await {
                Ok(()) => export_from(&name).await,
                Err(error) => Err(error),
            };
        }
        if !note.is_needed() {
            self.drop_noted(query, &note).await;
            note.remove();
        } else if let Some((name, progress)) = note.name().zip(query.progress.as_ref()) {
            progress.warn(&format!(
                "the snapshot {name} is kept for <option:resume> for three days; \
                 `hbpage snapshot drop` removes it sooner"
            ));
        }
        outcome
    }

    /// A snapshot that is left over does not make the export any less whole.
    async fn drop_noted(&self, query: &Query, note: &SnapshotNote) {
        if let Some(name) = note.name()
            && let Err(error) = self.store().drop_snapshot(name).await
            && error.kind() != ErrorKind::NotFound
            && let Some(progress) = &query.progress
        {
            progress.warn(&format!(
                "the snapshot {name} is left until its TTL ends: {error}"
            ));
        }
    }
}
