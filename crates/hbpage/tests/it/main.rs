//! The library, as its users call it.

mod cases;
mod faults;
mod long;
mod maps;
mod planning;
mod promise;
mod recipes;
mod rig;
