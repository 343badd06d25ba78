//! What every command shares: the store, and the way it stops on a signal.

use std::env;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use hbpage::{Store, StoreBuilder};
use hbpage_common::lock;
use hbpage_hbase::Config;

use crate::args::StoreArgs;
use crate::failure::{Failure, Result};
use crate::term;

pub struct Context {
    args: StoreArgs,
    flags: Vec<String>,
    store: OnceLock<Store>,
    hint: Mutex<Option<String>>,
    command_takes_signals: AtomicBool,
    maps_in_memory: AtomicBool,
}

impl Context {
    pub fn new(args: StoreArgs) -> Self {
        Self {
            flags: args
                .words()
                .iter()
                .map(|word| Config::hide_passwords(word))
                .collect(),
            args,
            store: OnceLock::new(),
            hint: Mutex::new(None),
            command_takes_signals: AtomicBool::new(false),
            maps_in_memory: AtomicBool::new(false),
        }
    }

    /// The store as the flags and the environment describe it, but for `--snapshot`.
    pub fn builder(&self) -> StoreBuilder {
        let mut builder = Store::builder().on_long_retry(|text| term::warn(text));
        builder = builder.ignore_cell_acls(self.args.ignore_cell_acls);
        let from_environment = || variable("HBPAGE_STORE").map(|path| path.display().to_string());
        if let Some(address) = self.args.store.clone().or_else(from_environment) {
            builder = builder.address(address);
        }
        for (name, value) in &self.args.settings {
            builder = builder.setting(name, value);
        }
        for (name, address) in &self.args.resolve {
            builder = builder.resolve(name, address);
        }
        let by_default = || default_cache_dir().filter(|_| !self.maps_in_memory.load(Relaxed));
        if let Some(directory) = self.args.cache_dir.clone().or_else(by_default) {
            builder = builder.cache_dir(directory);
        }
        builder
    }

    /// For a command that lives long: its page maps go to disk only if `--cache-dir` is given.
    pub fn keep_maps_in_memory(&self) {
        self.maps_in_memory.store(true, Relaxed);
    }

    pub fn reads_snapshot(&self) -> bool {
        self.args.snapshot.is_some()
    }

    pub fn open(&self) -> Result<Store> {
        self.open_once(false)
    }

    /// Like [`open`](Self::open), but may make an embedded store's file.
    pub fn open_or_create(&self) -> Result<Store> {
        self.open_once(true)
    }

    fn open_once(&self, create: bool) -> Result<Store> {
        if let Some(store) = self.store.get() {
            return Ok(store.clone());
        }
        let builder = (self.args.snapshot.iter()).fold(self.builder(), StoreBuilder::snapshot);
        let store = builder.create(create).open()?;
        Ok(self.store.get_or_init(|| store).clone())
    }

    /// The store's flags, for a command that the user may run next. Passwords are hidden.
    pub fn flags(&self) -> &[String] {
        &self.flags
    }

    /// Sets what to tell the user if a signal stops the command.
    pub fn on_interrupt(&self, hint: impl Into<String>) {
        *lock(&self.hint) = Some(hint.into());
    }

    /// Ends when a signal asks the command to stop.
    pub async fn interrupted(&self) -> Failure {
        match stop_signal().await {
            Ok(signal) if !self.command_takes_signals.load(Relaxed) => {
                Failure::interrupted(signal, lock(&self.hint).clone())
            }
            _ => std::future::pending().await,
        }
    }

    /// For a command that shuts down in its own way.
    pub fn leave_signals_to_command(&self) {
        self.command_takes_signals.store(true, Relaxed);
    }

    /// Waits until the store holds no scanner of ours.
    pub async fn close(&self) {
        if let Some(store) = self.store.get() {
            store.close().await;
        }
    }
}

/// Waits for Ctrl-C or SIGTERM, and gives the signal's number.
pub async fn stop_signal() -> std::io::Result<u8> {
    const SIGINT: u8 = 2;
    let ctrl_c = async { tokio::signal::ctrl_c().await.map(|()| SIGINT) };
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        const SIGTERM: u8 = 15;
        let mut terminate = signal(SignalKind::terminate())?;
        tokio::select! {
            signal = ctrl_c => signal,
            _ = terminate.recv() => Ok(SIGTERM),
        }
    }
    #[cfg(not(unix))]
    ctrl_c.await
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

fn default_cache_dir() -> Option<PathBuf> {
    let usual = || match env::consts::OS {
        "windows" => variable("LOCALAPPDATA"),
        "macos" => Some(env::home_dir()?.join("Library/Caches")),
        _ => Some(env::home_dir()?.join(".cache")),
    };
    Some(variable("XDG_CACHE_HOME").or_else(usual)?.join("hbpage"))
}
