//! Tests that run the built `hbpage`.
#![cfg(unix)]

#[macro_use]
mod support;

mod cases;
mod demo;
mod docs;
mod inspect;
mod java;
mod load;
mod page;
mod serve;
mod stopping;
mod stores;
