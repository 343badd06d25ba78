use crate::failure::Result;
use crate::{cli, term};

#[derive(clap::Args)]
pub struct Args {
    /// The shell that will read the script
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> Result {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut cli::definition(), "hbpage", &mut script);
    Ok(term::print_data(&script)?)
}
