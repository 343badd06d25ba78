//! hbpage as a whole process: each run is timed from outside, and then checked against the formula.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::bench::Place;
use crate::data::{self, Event, PAGE, Shape, Text, user_name};
use crate::library::offsets_near;
use crate::race::{Sample, check};

/// How many processes a sample runs, where each takes some milliseconds.
const REPEATS: u64 = 10;

pub struct Binary {
    program: PathBuf,
    place: Place,
    scratch: PathBuf,
    layout: PathBuf,
    shape: Shape,
    /// Whose history is read.
    user: String,
}

impl Binary {
    pub fn new(program: PathBuf, place: &Place, scratch: &Path, shape: Shape) -> Result<Self> {
        let layout = scratch.join(shape.table).with_extension("toml");
        fs::write(&layout, shape.layout())?;
        Ok(Self {
            program,
            place: place.clone(),
            scratch: scratch.into(),
            layout,
            shape,
            user: user_name(0),
        })
    }

    /// The same table, as another layout sees it.
    pub fn with_layout(self, layout: &str, user: &str) -> Result<Self> {
        fs::write(&self.layout, layout)?;
        let user = user.into();
        Ok(Self { user, ..self })
    }

    pub fn layout_file(&self) -> &Path {
        &self.layout
    }

    pub fn command(&self, subcommand: &str) -> Command {
        let mut command = Command::new(&self.program);
        command
            .arg(subcommand)
            .arg(&self.layout)
            .args(["--store", &self.place.address]);
        command.args(
            self.place
                .snapshot
                .iter()
                .flat_map(|name| ["--snapshot", name]),
        );
        command.arg("--cache-dir").arg(self.scratch.join("maps"));
        command
    }

    fn query(&self, subcommand: &str) -> Command {
        let mut command = self.command(subcommand);
        command.args(["--eq", &format!("user={}", self.user)]);
        command
    }

    /// The time of the first page over several runs, and the memory of one more.
    pub fn first_page(&self) -> Result<Sample> {
        let mut command = self.query("page");
        command.args(["--format", "json"]);
        let mut seconds = 0.0;
        for _ in 0..REPEATS {
            let (elapsed, page) = run(&mut command)?;
            self.check_page(&page, 0)?;
            seconds += elapsed;
        }
        Ok(Sample {
            seconds: seconds / REPEATS as f64,
            ..self.watch(&command)?.0
        })
    }

    /// The cost of a jump with its total from a map on disk, which the first call makes.
    pub fn mapped_jumps(&self, depth: u64) -> Result<Sample> {
        let mut seconds = 0.0;
        for offset in offsets_near(depth, REPEATS) {
            let mut command = self.query("page");
            command.args(["--format", "json", "--total", "--max-age", "1h", "--offset"]);
            let (elapsed, page) = run(command.arg(offset.to_string()))?;
            let total = self.check_page(&page, offset)?["total"]["rows"].as_u64();
            check(
                "a printed total",
                total.context("no total")?,
                self.shape.rows,
            )?;
            seconds += elapsed;
        }
        Ok(Sample {
            seconds,
            ..Sample::default()
        }
        .per(REPEATS))
    }

    /// The same from the shared page map. It fails if a process has left a map of its own.
    pub fn uncached_jumps(&self, depth: u64) -> Result<Sample> {
        let maps = self.forget_maps()?;
        let sample = self.mapped_jumps(depth)?;
        ensure!(!maps.exists(), "the shared page map was not used");
        Ok(sample)
    }

    /// Empties the cache directory, and gives its path.
    fn forget_maps(&self) -> Result<PathBuf> {
        let maps = self.scratch.join("maps");
        if maps.exists() {
            fs::remove_dir_all(&maps)?;
        }
        Ok(maps)
    }

    /// Runs a query of the user's history with no cache, and gives what it printed too.
    fn afresh(&self, subcommand: &str, flags: &[&str]) -> Result<(Sample, String)> {
        self.forget_maps()?;
        self.watch(self.query(subcommand).args(flags))
    }

    pub fn first_jump(&self, offset: u64) -> Result<Sample> {
        let flags = ["--format", "json", "--offset", &offset.to_string()];
        let (sample, page) = self.afresh("page", &flags)?;
        self.check_page(&page, offset)?;
        Ok(sample)
    }

    /// The first page by the greatest amounts, which must hold the `expected` events.
    pub fn greatest(&self, expected: &[Event]) -> Result<Sample> {
        let flags = ["--format", "jsonl", "--sort", "amount:desc"];
        let (sample, page) = self.afresh("page", &flags)?;
        let is_right = page.lines().eq(expected.iter().map(Event::json));
        ensure!(is_right, "wrong sorted page: {page}");
        Ok(sample)
    }

    /// `expected` is [`Shape::sums_by_status`].
    pub fn sums(&self, expected: u64) -> Result<Sample> {
        let flags = ["--format", "csv", "--by", "status", "--sum", "amount"];
        let (sample, printed) = self.afresh("summary", &flags)?;
        let (_header, groups) = printed.split_once('\n').unwrap_or_default();
        let answer = checksum(groups.replace(',', " ").as_bytes())?;
        check("a printed summary", answer, expected)?;
        Ok(sample)
    }

    /// The differences from an older snapshot, as a CSV file that must have this checksum.
    pub fn diff(&self, old_snapshot: &str, expected: u64) -> Result<Sample> {
        let flags = ["--old-snapshot", old_snapshot];
        self.write_file("diff", "diff.csv", &flags, checksum, expected)
    }

    pub fn index_command(&self, action: &str) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args(["index", action, "--store", &self.place.address])
            .arg(&self.layout);
        command
    }

    pub fn index(&self, action: &str) -> Result<Sample> {
        Ok(self.watch(&self.index_command(action))?.0)
    }

    pub fn count(&self) -> Result<Sample> {
        let (sample, printed) = self.afresh("count", &[])?;
        check("a printed count", printed.trim().parse()?, self.shape.rows)?;
        Ok(sample)
    }

    /// Exports to a file of this name, whose `answer` must be as `expected`, and deletes it.
    pub fn export(
        &self,
        name: &str,
        flags: &[&str],
        answer: fn(File) -> Result<u64>,
        expected: u64,
    ) -> Result<Sample> {
        self.write_file("export", name, flags, answer, expected)
    }

    fn write_file(
        &self,
        subcommand: &str,
        name: &str,
        flags: &[&str],
        answer: fn(File) -> Result<u64>,
        expected: u64,
    ) -> Result<Sample> {
        let file = self.scratch.join(name);
        let mut command = self.query(subcommand);
        let (sample, _) = self.watch(command.args(flags).args(["--force", "--out"]).arg(&file))?;
        check(
            &format!("the export {name}"),
            answer(File::open(&file)?)?,
            expected,
        )?;
        fs::remove_file(file)?;
        Ok(sample)
    }

    pub fn load(&self, file: &Path) -> Result<Sample> {
        Ok(self.watch(self.command("load").arg(file))?.0)
    }

    fn check_page(&self, printed: &str, offset: u64) -> Result<Value> {
        let page: Value = serde_json::from_str(printed)?;
        let expected = data::json_rows(self.shape.events(0, offset, PAGE, false));
        let expected: Value = serde_json::from_str(&format!("[{expected}]"))?;
        ensure!(
            page["rows"] == expected,
            "wrong page at offset {offset}: {printed}"
        );
        Ok(page)
    }

    /// Runs under GNU time, as the peak memory of our own child would include ours at the fork.
    fn watch(&self, command: &Command) -> Result<(Sample, String)> {
        let usage = self.scratch.join("usage");
        let mut time = Command::new("time");
        time.envs(self.place.variables.clone());
        time.args(["-f", "%U %S %M", "-o"]).arg(&usage);
        let (seconds, printed) = run(time.arg(command.get_program()).args(command.get_args()))?;
        let usage = fs::read_to_string(usage)?;
        let numbers: Vec<f64> = usage
            .split_whitespace()
            .map(str::parse)
            .collect::<Result<_, _>>()?;
        let [user, system, kibibytes] = numbers[..] else {
            anyhow::bail!("unexpected output from GNU time: {usage}");
        };
        let (cpu_seconds, peak_bytes) = (user + system, kibibytes * 1024.0);
        Ok((
            Sample {
                seconds,
                cpu_seconds,
                peak_bytes,
                ..Sample::default()
            },
            printed,
        ))
    }
}

/// Gives the seconds that it took, and what it printed.
pub fn run(command: &mut Command) -> Result<(f64, String)> {
    let started = Instant::now();
    let output = command.output();
    let seconds = started.elapsed().as_secs_f64();
    let output = output.with_context(|| format!("cannot run {command:?}"))?;
    ensure!(
        output.status.success(),
        "{command:?} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok((seconds, String::from_utf8(output.stdout)?))
}

pub fn checksum(mut input: impl Read) -> Result<u64> {
    checksum_written(|out| io::copy(&mut input, out).map(drop))
}

/// The [`checksum`] that an export of the first user's history must have.
pub fn expected_checksum(shape: Shape, text: Text) -> Result<u64> {
    checksum_written(|out| text.write(shape.events(0, 0, shape.rows, false), out))
}

/// The same for a CSV file with the greatest amounts first.
pub fn expected_sorted_checksum(shape: Shape) -> Result<u64> {
    checksum_written(|out| data::CSV.write(shape.by_amount(), out))
}

fn checksum_written(
    write: impl FnOnce(&mut BufWriter<flate2::CrcWriter<io::Sink>>) -> io::Result<()>,
) -> Result<u64> {
    let mut out = BufWriter::with_capacity(1 << 16, flate2::CrcWriter::new(io::sink()));
    write(&mut out)?;
    out.flush()?;
    Ok(out.get_ref().crc().sum().into())
}

/// Writes a user's history as a CSV file to load.
pub fn write_csv(shape: Shape, user: u64, path: &Path) -> Result<()> {
    let mut out = BufWriter::new(File::create(path)?);
    data::CSV.write(shape.events(user, 0, shape.rows, false), &mut out)?;
    Ok(out.flush()?)
}
