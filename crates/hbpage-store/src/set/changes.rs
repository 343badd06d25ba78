//! What has changed in a set: in each of its tables, and in which tables it has.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::BoxFuture;
use hbpage_model::Result;
use hbpage_model::raw::{KeyRange, RangeSet};
use prost::Message;

use super::{Set, Visit};
use crate::backend::{Read, Selection};
use crate::changes::{Cause, ChangeLog, Changes, Listing, Renewal, Siblings};
use crate::expiry::{Expiry, Surveyed};

/// A family's clock is its table's tag in this many hex digits, and then its name: each table may
/// have a TTL of its own.
const TAG_DIGITS: usize = 8;
/// So many tables are looked up one by one, which reads only the regions that the query has.
const FEW_TABLES: usize = 3;

/// The token of each table that was asked about, by its tag.
#[derive(Message)]
struct Token {
    #[prost(bool, tag = "1")]
    is_issued: bool,
    #[prost(btree_map = "uint32, bytes", tag = "2")]
    tables: BTreeMap<u32, Vec<u8>>,
}

impl Set {
    async fn changes_since(
        &self,
        selection: &Selection,
        token: &[u8],
        listing: Listing<'_>,
    ) -> Result<Changes> {
        let old = Token::decode(token).unwrap_or_default();
        let mut visits = BTreeMap::<u32, Vec<Visit<'_>>>::new();
        for visit in self.visits(&selection.ranges).await? {
            visits.entry(visit.area.tag).or_default().push(visit);
        }
        let names = BTreeSet::from_iter(visits.keys().map(|&tag| self.name(tag)));
        let ends = names
            .first()
            .zip(names.last())
            .filter(|_| names.len() > FEW_TABLES);
        let siblings = ends.map(|(first, last)| Siblings {
            names: [first.clone(), last.clone()],
            histories: Default::default(),
        });
        let listing = Listing {
            among: siblings.as_ref(),
            ..listing
        };
        let ask = |tag| {
            let ranges = visits[&tag].iter().flat_map(|it| it.ranges.ranges());
            let own = self.in_table(selection, tag, RangeSet::from_iter(ranges.cloned()).into());
            let token = old.tables.get(&tag).map_or(&[][..], Vec::as_slice);
            async move { self.store.change_log().changes(&own, token, listing).await }
        };
        let (mut changed, mut live, mut tables) = (Vec::new(), Vec::new(), BTreeMap::new());
        for (tag, changes) in self
            .ask_each(Vec::from_iter(visits.keys().copied()), ask)
            .await?
        {
            let is_new = old.is_issued && !old.tables.contains_key(&tag);
            for visit in &visits[&tag] {
                changed.extend(visit.set_keys(&changes.ranges));
                for (keys, cause) in &changes.live {
                    let cause = if is_new && !cause.is_lasting() {
                        Cause::OtherTables
                    } else {
                        *cause
                    };
                    let keys = visit
                        .ranges
                        .hull_within(keys)
                        .and_then(|it| visit.area.set_keys(&it));
                    live.extend(keys.map(|keys| (keys, cause)));
                }
            }
            tables.insert(tag, changes.token);
        }

        let keys_of = |tags: Vec<u32>| {
            let hull = selection.ranges.hull_within(&KeyRange::all());
            let areas = hull.iter().flat_map(|hull| self.set.areas(hull, &tags));
            RangeSet::from_iter(areas.map(|area| area.keys()))
        };
        let absent = || {
            selection
                .ranges
                .minus(&keys_of(tables.keys().copied().collect()))
        };
        let (gone, cause) = match old.is_issued {
            true => {
                let members = self.members().await?;
                let has_left = |tag: &u32| {
                    !tables.contains_key(tag)
                        && (visits.contains_key(tag) || !members.contains(tag))
                };
                (
                    selection.ranges.intersect(&keys_of(
                        old.tables.keys().copied().filter(has_left).collect(),
                    )),
                    Cause::OtherTables,
                )
            }
            false => (absent(), Cause::Unchecked),
        };
        live.extend(gone.ranges().iter().map(|keys| (keys.clone(), cause)));
        changed.extend(live.iter().map(|(keys, _)| keys.clone()));
        // A long build may have read a table that came and went between two tokens.
        if listing.renewal == Renewal::Careful {
            changed.extend_from_slice(absent().ranges());
        }
        let token = Token {
            is_issued: true,
            tables,
        }
        .encode_to_vec();
        Ok(Changes {
            ranges: changed.into_iter().collect(),
            live,
            token,
        })
    }

    /// Surveys the first area of the read's window.
    async fn survey_area(
        &self,
        selection: &Selection,
        read: &Read,
        rows_each: usize,
    ) -> Result<Surveyed> {
        let (visits, beyond) = self
            .next_visits(&selection.ranges, &read.window, false, 1, false)
            .await?;
        let Some(visit @ Visit { area, .. }) = visits.first() else {
            return Ok(Surveyed::default());
        };
        let forward = Read {
            reverse: false,
            ..read.clone()
        };
        let (selection, own) = self.in_area(selection, visit, &forward);
        let found = self
            .store
            .change_log()
            .survey(&selection, &own, rows_each)
            .await;
        let found = self
            .unless_missing(area.tag, found)
            .await?
            .unwrap_or_default();
        let of_set = |it: Expiry| Expiry {
            clock: match is_of_family(&it) {
                true => [format!("{:0TAG_DIGITS$x}", area.tag).as_bytes(), &it.clock]
                    .concat()
                    .into(),
                false => it.clock,
            },
            at: it.at,
            witness: area.key(&it.witness),
            keys: area.set_keys(&it.keys).unwrap_or(area.keys()),
        };
        Ok(Surveyed {
            rows: found.rows,
            expiries: found.expiries.into_iter().map(of_set).collect(),
            rest: (found.rest.and_then(|rest| visit.rest_of(&forward, &rest))).or(beyond),
        })
    }

    /// All of a table that is gone has expired.
    async fn has_fallen_due(&self, selection: &Selection, expiry: &Expiry) -> Result<bool> {
        let (tag, witness) = (
            self.set.tag_of(&expiry.witness),
            self.set.own_key(&expiry.witness),
        );
        let own = Expiry {
            clock: expiry.clock.slice(
                if is_of_family(expiry) {
                    TAG_DIGITS.min(expiry.clock.len())
                } else {
                    0
                }..,
            ),
            at: expiry.at,
            witness: witness.to_vec(),
            keys: KeyRange::point(witness),
        };
        let selection = self.in_table(selection, tag, RangeSet::all().into());
        let is_due = self.store.change_log().is_due(&selection, &own).await;
        Ok(self.unless_missing(tag, is_due).await?.unwrap_or(true))
    }
}

fn is_of_family(expiry: &Expiry) -> bool {
    ![Expiry::BY_TIME, Expiry::ALWAYS].contains(&&expiry.clock[..])
}

impl ChangeLog for Set {
    fn changes<'a>(
        &'a self,
        selection: &'a Selection,
        token: &'a [u8],
        listing: Listing<'a>,
    ) -> BoxFuture<'a, Result<Changes>> {
        self.route(
            &selection.table,
            |store| store.change_log().changes(selection, token, listing),
            |set| async move { set.changes_since(selection, token, listing).await },
        )
    }

    fn has_expiry(&self) -> bool {
        self.store.change_log().has_expiry()
    }

    fn survey<'a>(
        &'a self,
        selection: &'a Selection,
        read: &'a Read,
        rows_each: usize,
    ) -> BoxFuture<'a, Result<Surveyed>> {
        self.route(
            &selection.table,
            |store| store.change_log().survey(selection, read, rows_each),
            |set| async move { set.survey_area(selection, read, rows_each).await },
        )
    }

    fn is_due<'a>(
        &'a self,
        selection: &'a Selection,
        expiry: &'a Expiry,
    ) -> BoxFuture<'a, Result<bool>> {
        self.route(
            &selection.table,
            |store| store.change_log().is_due(selection, expiry),
            |set| async move { set.has_fallen_due(selection, expiry).await },
        )
    }
}
