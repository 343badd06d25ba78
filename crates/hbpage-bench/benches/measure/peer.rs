//! The Java and Go programs: long-lived processes that take a line of work and reply with a line.

use std::cell::RefCell;
use std::fmt::Display;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, bail};

use crate::race::{Sample, check};

/// A process that does not outlive its owner.
pub struct Process(pub Child);

impl Process {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let child = command.spawn();
        Ok(Self(child.with_context(|| {
            format!("cannot run {:?}", command.get_program())
        })?))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Either fails only if the process has ended already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Peer {
    _process: Process,
    pipes: RefCell<(ChildStdin, BufReader<ChildStdout>)>,
}

impl Peer {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let mut process = Process::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()))?;
        let input = process.0.stdin.take().context("no pipe to the peer")?;
        let output = process.0.stdout.take().context("no pipe from the peer")?;
        Ok(Self {
            _process: process,
            pipes: RefCell::new((input, BufReader::new(output))),
        })
    }

    /// Has the work done, and gives its cost as the peer measured it, and its answer.
    pub fn ask(&self, work: &[&dyn Display]) -> Result<(Sample, u64)> {
        let (input, output) = &mut *self.pipes.borrow_mut();
        let request = line(work);
        input.write_all(format!("{request}\n").as_bytes())?;
        let mut reply = String::new();
        output.read_line(&mut reply)?;
        let numbers: Result<Vec<u64>, _> = reply.split_whitespace().map(str::parse).collect();
        let Ok(&[nanos, cpu_nanos, answer]) = numbers.as_deref() else {
            bail!("the peer failed at `{request}`, replying {reply:?}");
        };
        let (seconds, cpu_seconds) = (nanos as f64 / 1e9, cpu_nanos as f64 / 1e9);
        Ok((
            Sample {
                seconds,
                cpu_seconds,
                ..Sample::default()
            },
            answer,
        ))
    }

    pub fn run(&self, work: &[&dyn Display], expected: u64) -> Result<Sample> {
        let (sample, answer) = self.ask(work)?;
        check(&format!("the peer's `{}`", line(work)), answer, expected)?;
        Ok(sample)
    }
}

fn line(words: &[&dyn Display]) -> String {
    let words: Vec<String> = words.iter().map(ToString::to_string).collect();
    words.join("\t")
}
