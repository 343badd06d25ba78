//! The `hbpage` command.

mod args;
mod cli;
mod commands;
mod context;
mod failure;
mod grid;
mod raw_text;
mod term;

use std::process::ExitCode;

use commands::Command;
use context::Context;
use failure::{Failure, Result};

/// Starting a thread for each core of a large machine would take longer than fetching a page.
const MAX_WORKER_THREADS: usize = 8;

/// glibc's allocator would take a quarter of the time of `serve`, and hand each large reply fresh pages.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    match cli::parse().and_then(|(command, store)| run(command, &Context::new(store))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(),
    }
}

fn run(command: Command, context: &Context) -> Result {
    let runtime = if command.is_brief() {
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?
    } else {
        let workers = std::thread::available_parallelism().map_or(1, usize::from);
        tokio::runtime::Builder::new_multi_thread()
            .worker_threads(workers.min(MAX_WORKER_THREADS))
            .enable_all()
            .build()?
    };
    let outcome = runtime.block_on(async {
        // The losing future is dropped before the store closes, which is what cancels its scans.
        let outcome = tokio::select! {
            biased;
            interruption = context.interrupted() => Err(interruption),
            outcome = command.run(context, cli::definition) => outcome,
        };
        tokio::select! {
            () = context.close() => outcome,
            again = context.interrupted() => Err::<(), Failure>(again),
        }
    });
    runtime.shutdown_background();
    outcome
}
