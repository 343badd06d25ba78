//! Asks ZooKeeper or the RPC registry where meta and the master are, and remembers.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use hbpage_common::lock;
use tokio::time::{Instant, timeout};

use crate::ErrorKind;
use crate::address::Address;
use crate::config::RegistryKind;
use crate::fault::{Attempt, Cure, Fault, printable};
use crate::net::{Pool, zookeeper};
use crate::protocol::Protocol;
use crate::rpc::{FindMaster, FindMeta, GetClusterId, ScanRequest, ScanSpec, TableState};
use crate::wire::zookeeper::{self as znode, Operation, Znode};

/// How long one of several servers may be silent before the next is asked as well.
const HEDGE_AFTER: Duration = Duration::from_millis(250);
/// The search for a cluster's parent znode looks at this many levels, and znodes on each.
const SEARCHED_LEVELS: usize = 3;
const SEARCHED_ZNODES: usize = 200;

#[derive(Clone, Copy)]
enum Question {
    Meta,
    Master,
    ClusterId,
}

#[derive(Default)]
struct Answers {
    /// The server of the region that says where meta is, if the registry does not name meta's.
    root: Option<Address>,
    meta: Option<Address>,
    /// Only the RPC registry tells it.
    meta_table: Option<String>,
    master: Option<Address>,
    cluster_id: Option<String>,
}

#[derive(Default)]
pub(crate) struct Registry {
    known: Mutex<Answers>,
    /// Whoever holds this asks for all who wait.
    asking: tokio::sync::Mutex<()>,
    has_answered: AtomicBool,
}

impl Registry {
    pub async fn meta(&self, pool: &Pool, deadline: Instant) -> Attempt<Address> {
        self.get(pool, Question::Meta, |known| known.meta.clone(), deadline)
            .await
    }

    /// The name of meta's one region. Clusters that share their files each give theirs a suffix.
    pub fn meta_region(&self, pool: &Pool) -> Bytes {
        let known = lock(&self.known);
        match (known.meta_table.as_ref()).or(pool.config.meta_table.as_ref()) {
            Some(table) if pool.abilities().namespaces => format!("{table},,1").into(),
            _ => pool.abilities().meta_region.clone(),
        }
    }

    /// Asks `server` what meta is called, which a region server tells from HBase 2.5 on.
    pub async fn learn_meta_table(&self, pool: &Pool, server: &Address, deadline: Instant) {
        if let Ok(Some((_, table))) = pool.call(server, &FindMeta, deadline).await {
            lock(&self.known).meta_table = Some(table);
        }
    }

    pub async fn master(&self, pool: &Pool, deadline: Instant) -> Attempt<Address> {
        self.get(
            pool,
            Question::Master,
            |known| known.master.clone(),
            deadline,
        )
        .await
    }

    pub async fn cluster_id(&self, pool: &Pool, deadline: Instant) -> Attempt<String> {
        let pick = |known: &Answers| known.cluster_id.clone();
        self.get(pool, Question::ClusterId, pick, deadline).await
    }

    /// Whether the cluster's protocol is known.
    pub fn has_answered(&self) -> bool {
        self.has_answered.load(Relaxed)
    }

    /// Forgets that `server` is the master or holds meta, if `fault` casts doubt on that.
    pub fn blame(&self, server: &Address, fault: &Fault) {
        if fault.spoils_location() {
            let mut known = lock(&self.known);
            known.meta.take_if(|meta| meta == server);
            known.master.take_if(|master| master == server);
        }
    }

    async fn get<T>(
        &self,
        pool: &Pool,
        question: Question,
        pick: fn(&Answers) -> Option<T>,
        deadline: Instant,
    ) -> Attempt<T> {
        if let Some(answer) = pick(&lock(&self.known)) {
            return Ok(answer);
        }
        let _asking = self.asking.lock().await;
        if let Some(answer) = pick(&lock(&self.known)) {
            return Ok(answer);
        }
        let ask = |server| async move { ask_one(pool, &server, question, deadline).await };
        let mut answers = match Box::pin(first_answer(pool, ask)).await {
            Ok(answers) => answers,
            Err(fault) if self.has_answered.load(Relaxed) => return Err(fault),
            Err(fault) => return Err(fault.doubted()),
        };
        if let (Question::Meta, Some(root)) = (question, &answers.root) {
            let found = Box::pin(ask_root(pool, root, deadline)).await;
            answers.meta = match self.has_answered.load(Relaxed) {
                true => found?,
                false => found.map_err(Fault::doubted)?,
            };
        }
        self.has_answered.store(true, Relaxed);
        let mut known = lock(&self.known);
        known.meta = answers.meta.or(known.meta.take());
        known.meta_table = answers.meta_table.or(known.meta_table.take());
        known.master = answers.master.or(known.master.take());
        known.cluster_id = answers.cluster_id.or(known.cluster_id.take());
        pick(&known).ok_or_else(|| {
            let missing = match question {
                Question::Meta => "server for hbase:meta",
                Question::Master => "active master",
                Question::ClusterId => "cluster id",
            };
            let address = pool.config.address();
            Fault::unavailable(format!(
                "{address} names no {missing}; check that HBase is running"
            ))
        })
    }
}

/// The first answer from any of the configured servers.
async fn first_answer<T, F: Future<Output = Attempt<T>>>(
    pool: &Pool,
    ask: impl Fn(Address) -> F,
) -> Attempt<T> {
    let mut untried = pool.config.registry_servers();
    fastrand::shuffle(&mut untried);
    let mut asking = FuturesUnordered::new();
    let mut messages = Vec::new();
    loop {
        asking.extend(untried.pop().map(&ask));
        match timeout(HEDGE_AFTER, asking.next()).await {
            Ok(Some(Ok(answers))) => return Ok(answers),
            Ok(Some(Err(fault))) if fault.cure == Cure::GiveUp => return Err(fault),
            Ok(Some(Err(fault))) => messages.push(fault.message),
            Ok(None) => return Err(Fault::unavailable(messages.join("; and "))),
            Err(_still_silent) => {}
        }
    }
}

/// Checks that one of the configured servers can say where meta is.
pub(crate) async fn check(pool: &Pool, server: &Address, deadline: Instant) -> Attempt<()> {
    ask_one(pool, server, Question::Meta, deadline)
        .await
        .map(drop)
}

async fn ask_one(
    pool: &Pool,
    server: &Address,
    question: Question,
    deadline: Instant,
) -> Attempt<Answers> {
    match pool.config.registry {
        RegistryKind::ZooKeeper => ask_zookeeper(pool, server, deadline).await,
        RegistryKind::Rpc => ask_server(pool, server, question, deadline).await,
    }
}

async fn ask_zookeeper(pool: &Pool, server: &Address, deadline: Instant) -> Attempt<Answers> {
    let parent = &pool.config.znode_parent;
    let paths = [
        "meta-region-server",
        "master",
        "hbaseid",
        "root-region-server",
    ]
    .map(|child| format!("{}/{child}", parent.trim_end_matches('/')));
    let znodes =
        zookeeper::read(&pool.config, server, Operation::GetData, &paths, deadline).await?;
    match &znodes[..] {
        [
            Znode::Missing,
            Znode::Missing,
            Znode::Missing,
            Znode::Missing | Znode::Refused(_),
        ] => {
            let found = match find_parents(pool, server, deadline).await.join(", ") {
                none if none.is_empty() => "and none was found elsewhere; check that HBase has \
                                            started with this quorum, or"
                    .into(),
                parents => format!("but has under {parents};"),
            };
            Err(Fault::unavailable(format!(
                "ZooKeeper at {server} has no HBase under {parent}, {found} set \
                 zookeeper.znode.parent, or the path of the address, to the cluster's"
            )))
        }
        [Znode::Refused(code), ..] => Err(Fault::fatal(
            ErrorKind::Denied,
            format!(
                "ZooKeeper at {server} refused to show {} to an anonymous client (error {code}); \
                 connect with hbase+rpc:// instead",
                paths[0]
            ),
        )),
        _ => {
            let [meta, master, id, root] = [0, 1, 2, 3].map(|index| content(&znodes[index]));
            // An upgraded cluster may keep 0.94's znodes, but rewrites its id and its master's.
            let witness = [id, master, meta, root]
                .into_iter()
                .flatten()
                .find(|content| !content.is_empty());
            let protocol = witness.map_or(pool.protocol(), Protocol::of_stored);
            adopt(pool, protocol)?;
            let has_root = protocol.abilities().root_region.is_some();
            let server = |content: Option<_>| protocol.stored_server(content?);
            Ok(Answers {
                root: server(root).filter(|_| has_root),
                meta: server(meta).filter(|_| !has_root),
                meta_table: None,
                master: server(master),
                cluster_id: id.and_then(|id| protocol.stored_cluster_id(id)),
            })
        }
    }
}

fn adopt(pool: &Pool, protocol: Protocol) -> Attempt<()> {
    let (kerberos, tls) = (pool.config.kerberos.enabled, pool.config.tls.enabled);
    let refusal = match protocol.abilities().secure_logins {
        false if kerberos => "hbpage cannot log in to it with Kerberos",
        false if tls => "it has no TLS; set hbase.client.netty.tls.enabled=false",
        _ => {
            pool.set_protocol(protocol);
            return Ok(());
        }
    };
    let message = format!("{} is HBase 0.94, and {refusal}", pool.config.address());
    Err(Fault::fatal(ErrorKind::Unsupported, message))
}

/// Reads meta's server from the root region, whose one row describes meta.
async fn ask_root(pool: &Pool, server: &Address, deadline: Instant) -> Attempt<Option<Address>> {
    let scan = ScanSpec {
        columns: vec![("info".into(), vec!["server".into()])],
        cache_blocks: true,
        ..ScanSpec::default()
    };
    let request = ScanRequest {
        region: pool.abilities().root_region.clone(),
        open: Some(scan),
        max_results: 1,
        ..ScanRequest::default()
    };
    let (reply, ..) = pool.scan_once(server, request, deadline).await?;
    let rows = reply.rows.map_err(|what| Fault::malformed(server, what))?;
    let cell = rows.first().and_then(|row| row.cells().next());
    Ok(cell.and_then(|cell| Address::parse(str::from_utf8(cell.value).ok()?)))
}

/// A table's state, where ZooKeeper keeps it. `None` if the table has no znode.
pub(crate) async fn table_state(
    pool: &Pool,
    table: &str,
    deadline: Instant,
) -> Attempt<Option<TableState>> {
    let path = [format!(
        "{}/table/{table}",
        pool.config.znode_parent.trim_end_matches('/')
    )];
    let path = &path;
    let read = |server| async move {
        zookeeper::read(&pool.config, &server, Operation::GetData, path, deadline).await
    };
    let znodes = first_answer(pool, read).await?;
    Ok((znodes.first().and_then(content)).and_then(|state| pool.protocol().stored_state(state)))
}

/// The znodes near the root under which some HBase keeps its id. It serves only a message, so a
/// failure ends the search with what was found.
async fn find_parents(pool: &Pool, server: &Address, deadline: Instant) -> Vec<String> {
    let (mut level, mut parents) = (vec!["/".to_owned()], Vec::new());
    for _ in 0..=SEARCHED_LEVELS {
        let read = zookeeper::read(
            &pool.config,
            server,
            Operation::GetChildren,
            &level,
            deadline,
        );
        let znodes = read.await.unwrap_or_default();
        for (path, znode) in std::mem::take(&mut level).iter().zip(znodes) {
            match znode {
                Znode::Children(names) if names.iter().any(|name| name == "hbaseid") => {
                    parents.push(printable(path));
                }
                Znode::Children(names) => {
                    let path = path.trim_end_matches('/');
                    level.extend(names.iter().map(|name| format!("{path}/{name}")));
                }
                _ => {}
            }
        }
        if level.is_empty() {
            break;
        }
        // Other systems keep thousands of znodes here, so the likely names go first.
        level.sort_by_cached_key(|path| !path.to_ascii_lowercase().contains("hbase"));
        level.truncate(SEARCHED_ZNODES);
    }
    parents.sort();
    parents
}

fn content(znode: &Znode) -> Option<&[u8]> {
    match znode {
        Znode::Data(data) => znode::content(data),
        Znode::Children(_) | Znode::Missing | Znode::Refused(_) => None,
    }
}

async fn ask_server(
    pool: &Pool,
    server: &Address,
    question: Question,
    deadline: Instant,
) -> Attempt<Answers> {
    let mut answers = Answers::default();
    match question {
        Question::Meta => {
            (answers.meta, answers.meta_table) =
                pool.call(server, &FindMeta, deadline).await?.unzip()
        }
        Question::Master => answers.master = pool.call(server, &FindMaster, deadline).await?,
        Question::ClusterId => {
            answers.cluster_id = pool.call(server, &GetClusterId, deadline).await?
        }
    }
    Ok(answers)
}
