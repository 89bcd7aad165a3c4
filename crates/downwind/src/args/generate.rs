//! The arguments of `generate`.

use clap::{Subcommand, ValueEnum};
use clap_complete::Shell;

#[derive(Subcommand)]
pub(crate) enum GenerateCommand {
    /// Print completions for a shell
    #[command(after_help = "Example:\n  downwind generate completions bash > downwind.bash")]
    Completions {
        /// The shell
        shell: Shell,
    },
    /// Print the manual page
    #[command(after_help = "Example:\n  downwind generate man > downwind.1")]
    Man,
    /// Print the JSON Schema of the config or of a document
    #[command(after_help = "Example:\n  downwind generate schema config > downwind.schema.json")]
    Schema {
        /// Which one
        name: SchemaName,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum SchemaName {
    Config,
    Affected,
    Test,
    Plan,
    ShardResult,
    Report,
    Replay,
    Doctor,
    StoreStats,
}
