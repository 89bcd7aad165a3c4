//! One manual page for all commands.

use std::io::{self, Write};

use clap::Command;
use clap_mangen::Man;

pub(crate) fn write(mut root: Command, out: &mut dyn Write) -> io::Result<()> {
    root = root.disable_help_subcommand(true);
    root.build();
    let page = Man::new(root.clone());
    page.render_title(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;
    page.render_options_section(out)?;
    root.get_subcommands().try_for_each(|command| write_command(command, out))?;
    out.flush()
}

fn write_command(command: &Command, out: &mut dyn Write) -> io::Result<()> {
    if command.has_subcommands() {
        return command.get_subcommands().try_for_each(|inner| write_command(inner, out));
    }
    writeln!(out, ".SH \"{}\"", command.get_bin_name().unwrap_or_default().to_uppercase())?;
    let own = command.clone().mut_args(|arg| {
        let is_shared = arg.is_global_set() || arg.is_hide_set() || arg.get_id() == "help";
        arg.hide(is_shared).help_heading(None)
    });
    let page = Man::new(own);
    let mut sections = Vec::new();
    page.render_description_section(&mut sections)?;
    page.render_synopsis_section(&mut sections)?;
    page.render_options_section(&mut sections)?;
    page.render_extra_section(&mut sections)?;
    // These are paragraphs here, and no sections.
    let text = String::from_utf8_lossy(&sections);
    text.lines().try_for_each(|line| {
        writeln!(out, "{}", if line.starts_with(".SH") { ".PP" } else { line })
    })
}
