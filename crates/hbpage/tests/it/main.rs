//! The library, as its users call it.

mod backward;
mod cases;
mod cell_recipes;
mod cell_rows;
mod exporting;
mod faults;
mod indexes;
mod long;
mod manual;
mod maps;
mod old_release;
mod parts;
mod phoenix_catalog;
mod planning;
mod projection;
mod promise;
mod recipes;
mod rig;
#[cfg(feature = "snapshots")]
mod snapshots;
mod sorting;
mod stalls;
mod stored;
mod summaries;
mod writing;
