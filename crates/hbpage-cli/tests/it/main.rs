//! Tests that run the built `hbpage`.
#![cfg(unix)]

#[macro_use]
mod support;

mod browse;
mod cases;
mod cell_rows;
mod changes;
mod clocks;
mod defaults;
mod demo;
mod diff;
mod docs;
mod doctor;
mod export;
mod indexes;
mod inspect;
mod java;
mod load;
mod moving;
mod page;
mod parts;
mod progress;
mod saved;
mod secure;
mod serve;
mod sets;
mod settings;
mod snapshots;
mod sort;
mod stopping;
mod stores;
mod summary;
mod tools;
mod versions;
