//! A page for the terminal.

use comfy_table::{CellAlignment, presets};

use crate::page::{Block, Page, Table};

impl Page<'_> {
    /// No name in it can start a line or steer the terminal.
    pub fn text(&self) -> String {
        let mut parts = vec![format!("{}: {}", self.title, plain(&self.subtitle))];
        for block in &self.blocks {
            parts.push(match block {
                Block::Heading(title) => format!("{title}\n{}", "=".repeat(title.len())),
                Block::Subheading(title) => format!("{title}\n{}", "-".repeat(title.len())),
                Block::Paragraph(text) | Block::Verdict(_, text) => plain(text),
                Block::Table(table) => laid_out(table),
                Block::Code(code) => code.lines().map(plain).collect::<Vec<_>>().join("\n"),
                Block::Days(_) => continue,
            });
        }
        parts.join("\n\n") + "\n"
    }
}

fn plain(text: &str) -> String {
    text.replace(char::is_control, "?")
}

fn laid_out(table: &Table) -> String {
    let mut grid = comfy_table::Table::new();
    grid.load_preset(presets::NOTHING).set_header(table.columns);
    grid.add_rows(table.rows.iter().map(|row| row.iter().map(|cell| plain(&cell.written()))));
    for (position, column) in grid.column_iter_mut().enumerate() {
        column.set_padding((2, 0));
        if table.is_numeric(position) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    grid.trim_fmt()
}
