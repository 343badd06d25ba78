//! What every section shares: the cluster, the warm peers, and a scratch directory.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use hbpage::Store;
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::Options;
use crate::binary::Binary;
use crate::data::{PHOENIX, Shape};
use crate::library::Library;
use crate::peer::Peer;
use crate::race::{Rounds, Sample};

/// Where a table is read: in a store, or in a snapshot under a root directory.
#[derive(Clone)]
pub struct Place {
    pub address: String,
    pub snapshot: Option<String>,
    /// What a process needs in its environment to reach the files.
    pub variables: Vec<(String, String)>,
}

impl Place {
    pub fn at(address: &str) -> Self {
        Self {
            address: address.into(),
            snapshot: None,
            variables: Vec::new(),
        }
    }
}

pub struct Bench<'a> {
    options: &'a Options,
    scratch: TempDir,
    store: Store,
    pub runtime: Runtime,
    /// Apache's client and Phoenix's, in one JVM.
    pub java: Peer,
    pub gohbase: Peer,
    /// The cost of discarding rows up to the deep page, which is too slow to measure twice.
    pub discarding: OnceCell<Sample>,
}

impl<'a> Bench<'a> {
    pub fn start(options: &'a Options) -> Result<Self> {
        let runtime = Runtime::new()?;
        let store = runtime.block_on(async { Store::open(&options.store) })?;
        let mut gohbase = Command::new(options.programs.join("gohbase"));
        Ok(Self {
            options,
            scratch: TempDir::with_prefix_in("scratch-", &options.cluster)?,
            store,
            runtime,
            java: java_peer(options, true, &[])?,
            gohbase: Peer::spawn(gohbase.arg(zookeeper_port(options)?))?,
            discarding: OnceCell::new(),
        })
    }

    /// Loads each table once in the cluster's life, and reads it into the block cache.
    /// A table that cannot be loaded fails only the work that reads it.
    pub fn load_missing(&self, tables: &[Shape]) {
        for shape in tables {
            let (fill, read) = match shape.table == PHOENIX.table {
                true => ("phoenix-fill", "phoenix-count"),
                false => ("fill", "read"),
            };
            let loaded = self.once(&shape.to_string(), || {
                self.java.ask(&[&fill, shape])?;
                self.java.run(&[&read, shape], shape.users * shape.rows)?;
                Ok(())
            });
            if let Err(error) = loaded {
                eprintln!("{} was not loaded: {error:#}", shape.table);
            }
        }
    }

    /// Does the loading of this name, unless it has succeeded on this cluster before.
    pub fn once(&self, name: &str, load: impl FnOnce() -> Result<()>) -> Result<()> {
        let loaded = self.options.cluster.join("loaded");
        if !loaded.join(name).exists() {
            let started = Instant::now();
            load()?;
            eprintln!("loading {name} took {:.0?}", started.elapsed());
            fs::create_dir_all(&loaded)?;
            fs::write(loaded.join(name), "")?;
        }
        Ok(())
    }

    /// `full`, or with `--quick` the other.
    pub fn choose<T>(&self, full: T, quick: T) -> T {
        if self.options.quick { quick } else { full }
    }

    /// `--quick` keeps the warm-up, without which the peers' figures would mean nothing.
    pub fn rounds(&self, warm_up: usize, timed: usize) -> Rounds {
        Rounds {
            warm_up,
            timed: self.choose(timed, timed.div_ceil(3)),
        }
    }

    /// The checkout.
    pub fn root(&self) -> &Path {
        &self.options.root
    }

    pub fn address(&self) -> &str {
        &self.options.store
    }

    /// The cluster's root directory, which holds its snapshots.
    pub fn root_directory(&self) -> PathBuf {
        self.options.cluster.join("root")
    }

    pub fn live(&self) -> Place {
        Place::at(self.address())
    }

    pub fn snapshot(&self, name: &str) -> Place {
        Place {
            snapshot: Some(name.into()),
            ..Place::at(&format!("file://{}", self.root_directory().display()))
        }
    }

    pub fn open(&self, place: &Place) -> Result<Store> {
        let mut store = Store::builder().address(&place.address);
        if let Some(name) = &place.snapshot {
            store = store.snapshot(name);
        }
        Ok(self.runtime.block_on(async { store.open() })?)
    }

    pub fn library(&self, shape: Shape) -> Result<Library<'_>> {
        Library::new(&self.runtime, &self.store, shape)
    }

    pub fn binary(&self, shape: Shape) -> Result<Binary> {
        self.binary_on(&self.live(), shape)
    }

    pub fn binary_on(&self, place: &Place, shape: Shape) -> Result<Binary> {
        let program = self.options.programs.join("hbpage");
        Binary::new(program, place, self.scratch.path(), shape)
    }

    /// The binary of release 6661208, if there is one.
    pub fn earlier_binary(&self, place: &Place, shape: Shape) -> Result<Option<Binary>> {
        let built = self.options.programs.join("6661208/target/bench/hbpage");
        let program = self.options.earlier.clone();
        (program.or(built.exists().then_some(built)))
            .map(|program| Binary::new(program, place, self.scratch.path(), shape))
            .transpose()
    }

    pub fn new_java(&self, with_phoenix: bool, flags: &[&str]) -> Result<Peer> {
        java_peer(self.options, with_phoenix, flags)
    }

    /// A JVM with hbpage's jar, and HBase's for the formula of the rows.
    pub fn new_java_library(&self, flags: &[&str]) -> Result<Peer> {
        let Options { root, programs, .. } = self.options;
        let (root, programs) = (root.display(), programs.display());
        let jars = &self.options.hbase_jars;
        Peer::spawn(
            Command::new("java")
                .arg(format!("@{root}/testbed/bench/java.args"))
                .args(flags)
                .args([
                    "-cp",
                    &format!("{programs}/hbpage.jar:{programs}/classes:{jars}"),
                ])
                .args(["Library", self.address()]),
        )
    }

    pub fn new_python(&self, place: &Place) -> Result<Peer> {
        let Options { root, programs, .. } = self.options;
        Peer::spawn(
            Command::new(root.join("target/python-env/bin/python"))
                .env("PYTHONPATH", programs.join("python"))
                .arg(root.join("testbed/bench/peer.py"))
                .arg(programs)
                .arg(&place.address)
                .args(&place.snapshot),
        )
    }

    pub fn scratch(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn chart_path(&self) -> PathBuf {
        self.options.programs.join("depth.svg")
    }
}

fn java_peer(options: &Options, with_phoenix: bool, flags: &[&str]) -> Result<Peer> {
    let testbed = options.root.join("testbed").display().to_string();
    let mut class_path = format!(
        "{}/classes:{}",
        options.programs.display(),
        options.hbase_jars
    );
    if with_phoenix {
        class_path = format!("{class_path}:{}", options.phoenix_jars);
    }
    Peer::spawn(
        Command::new("java")
            .arg(format!("@{testbed}/bench/java.args"))
            .arg(format!(
                "-Dlog4j.configuration=file:{testbed}/conf/log4j.properties"
            ))
            .args(flags)
            .args(["-cp", &class_path, "Peer", zookeeper_port(options)?]),
    )
}

fn zookeeper_port(options: &Options) -> Result<&str> {
    let after_host = options.store.rsplit(':').next();
    after_host
        .and_then(|rest| rest.split('/').next())
        .context("the store's address has no port")
}
