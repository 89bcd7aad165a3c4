//! `downwind generate`.

use downwind_engine::failure::Failure;

use crate::args::{Cli, GenerateCommand, Global};
use crate::exit::Exit;
use crate::output::{Stdout, print, unwritable};
use crate::render::{manual, schema};

pub(crate) fn generate(global: &Global, command: &GenerateCommand) -> Result<Exit, Failure> {
    match *command {
        GenerateCommand::Completions { shell } => {
            // The generator panics if it cannot write.
            let mut script = Vec::new();
            clap_complete::generate(
                shell,
                &mut Cli::command_with(global.backends),
                "downwind",
                &mut script,
            );
            print(&String::from_utf8_lossy(&script))?;
        }
        GenerateCommand::Man => {
            manual::write(Cli::command_with(global.backends), &mut Stdout).map_err(unwritable)?
        }
        GenerateCommand::Schema { name } => {
            print(&format!("{:#}\n", schema::of(name, global.backends).as_value()))?
        }
    }
    Ok(Exit::Done)
}
