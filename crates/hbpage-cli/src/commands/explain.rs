use super::{Question, Report};
use crate::failure::Result;
use crate::term;

pub fn run(args: Question) -> Result {
    let explanation = args.query.query().explain(&args.layout.load()?)?;
    Ok(match args.format {
        Report::Text => term::print(explanation),
        Report::Json => term::print_json(&explanation),
    }?)
}
