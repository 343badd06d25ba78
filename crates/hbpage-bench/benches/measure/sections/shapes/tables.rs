//! Tables of unusual shapes. All have as many cells, so that their times can be compared.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{BufWriter, Write};

use anyhow::Result;

use crate::bench::{Bench, Place};
use crate::binary::Binary;
use crate::data::{Event, HISTORY, Shape, user_name};

/// The cells of user 0's history, and of user 1's.
pub const SIZES: [(&str, u64); 2] = [("large", 500_000), ("small", 1000)];

#[derive(Clone, Copy, PartialEq)]
enum Values {
    Ascii,
    /// Java's `BigDecimal`s of 24 digits.
    Decimals,
    Chinese,
}

#[derive(Clone, Copy)]
pub struct Odd {
    pub name: &'static str,
    table: &'static str,
    /// In each row: an amount, a status, and then others.
    pub cells: u64,
    families: u64,
    buckets: u64,
    encoded: bool,
    values: Values,
}

const USUAL: Odd = Odd {
    name: "5 columns",
    table: "bench_usual",
    cells: 5,
    families: 1,
    buckets: 0,
    encoded: false,
    values: Values::Ascii,
};

/// The others are held against the first.
pub const TABLES: [Odd; 7] = [
    USUAL,
    Odd {
        name: "9 families",
        table: "bench_families",
        cells: 10,
        families: 9,
        ..USUAL
    },
    Odd {
        name: "200 columns",
        table: "bench_columns",
        cells: 200,
        ..USUAL
    },
    Odd {
        name: "64 buckets",
        table: "bench_many_buckets",
        buckets: 64,
        ..USUAL
    },
    Odd {
        name: "FAST_DIFF",
        table: "bench_fast_diff",
        encoded: true,
        ..USUAL
    },
    Odd {
        name: "Decimals",
        table: "bench_decimals",
        values: Values::Decimals,
        ..USUAL
    },
    Odd {
        name: "CJK",
        table: "bench_cjk",
        values: Values::Chinese,
        ..USUAL
    },
];

impl Odd {
    pub fn shape(self) -> Shape {
        Shape {
            table: self.table,
            rows: SIZES[0].1 / self.cells,
            buckets: self.buckets,
            ..HISTORY
        }
    }

    pub fn events(self, user: usize) -> impl Iterator<Item = Event> {
        let rows = SIZES[user].1 / self.cells;
        self.shape().events(user as u64, 0, rows, false)
    }

    /// The history's key, with this table's cells.
    pub fn layout(self) -> Result<String> {
        let mut layout = String::new();
        for line in self.shape().layout().lines() {
            if !line.contains("column =") {
                writeln!(layout, "{line}")?;
            }
        }
        let decimal = "type = 'decimal', encoding = 'java'";
        let (amount, other) = match self.values {
            Values::Decimals => (decimal, decimal),
            _ => ("type = 'decimal'", "type = 'text'"),
        };
        writeln!(layout, "amount = {{ {amount}, column = 'd:amount' }}")?;
        writeln!(layout, "status = {{ type = 'text', column = 'd:status' }}")?;
        for nth in 1..self.cells - 1 {
            let family = match nth % self.families {
                0 => "d".into(),
                family => format!("f{family}"),
            };
            writeln!(layout, "c{nth} = {{ {other}, column = '{family}:c{nth}' }}")?;
        }
        Ok(layout)
    }

    pub fn binary(self, bench: &Bench, place: &Place) -> Result<Binary> {
        let binary = bench.binary_on(place, self.shape())?;
        binary.with_layout(&self.layout()?, &user_name(0))
    }

    /// Fills the table, and gives its snapshot.
    pub fn load(self, bench: &Bench) -> Result<Place> {
        let (shape, java, file) = (self.shape(), &bench.java, bench.scratch("odd.csv"));
        bench.once(&shape.to_string(), || {
            let encoding = if self.encoded { "encoded" } else { "plain" };
            java.ask(&[&"create-families", &shape, &self.families, &encoding])?;
            self.write_csv(BufWriter::new(File::create(&file)?))?;
            self.binary(bench, &bench.live())?.load(&file)?;
            java.ask(&[&"take", &shape, &self.table]).map(drop)
        })?;
        Ok(bench.snapshot(self.table))
    }

    fn write_csv(self, mut out: impl Write) -> Result<()> {
        let others = 1..self.cells - 1;
        let names = String::from_iter(others.clone().map(|nth| format!(",c{nth}")));
        writeln!(out, "user,at,id,amount,status{names}")?;
        for event in self.events(0).chain(self.events(1)) {
            let [user, at, id, amount, .., status] = event.values();
            let suffix = if self.values == Values::Chinese {
                "的订单"
            } else {
                ""
            };
            write!(out, "{user},{at},{id},{amount},{status}{suffix}")?;
            for number in others.clone().map(|nth| 1 + event.cents() * nth % 999_983) {
                match self.values {
                    Values::Ascii => write!(out, ",order {number} of the day")?,
                    Values::Decimals => write!(out, ",{number}123456789012.{number:06}")?,
                    Values::Chinese => write!(out, ",今天的第{number}笔订单")?,
                }
            }
            writeln!(out)?;
        }
        Ok(out.flush()?)
    }
}
