//! A page for the browser: one file, with no script and nothing to fetch.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::cost::{Day, OUTCOMES};
use crate::page::{Block, Cell, Page, Table, Tone, percent, time};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";
/// Further rows of a table are folded away.
const OPEN_ROWS: usize = 12;
/// A longer chart has several days in each column.
const MOST_COLUMNS: usize = 92;
/// The parts of a column, from the bottom up.
const LAYERS: [&str; 6] =
    [OUTCOMES[0], OUTCOMES[1], OUTCOMES[2], OUTCOMES[3], OUTCOMES[4], "saved"];

impl Page<'_> {
    /// Every name in it is escaped.
    pub fn html(&self) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    title { (self.title) }
                    style { (PreEscaped(include_str!("page.css"))) }
                }
                body { main {
                    h1 { (self.title) }
                    p.quiet { (self.subtitle) }
                    dl.figures { @for (name, value) in &self.figures { div { dt { (name) } dd { (value) } } } }
                    @for part in &self.blocks { (block(part)) }
                } }
            }
        };
        page.into_string() + "\n"
    }
}

fn block(block: &Block<'_>) -> Markup {
    html! {
        @match block {
            Block::Heading(title) => h2 { (title) },
            Block::Subheading(title) => h3 { (title) },
            Block::Paragraph(text) => p { (text) },
            Block::Verdict(tone, text) => {
                @let colour = match tone { Tone::Good => "green", Tone::Open => "cancelled", Tone::Bad => "red" };
                p.verdict.(colour) { (text) }
            },
            Block::Code(code) => pre { (code) },
            Block::Days(days) => (chart(days)),
            Block::Table(table) => {
                @let (open, folded) = table.rows.split_at(OPEN_ROWS.min(table.rows.len()));
                (grid(table, open))
                @if !folded.is_empty() {
                    details { summary { (folded.len()) " more" } (grid(table, folded)) }
                }
            },
        }
    }
}

fn grid(table: &Table, rows: &[Vec<Cell>]) -> Markup {
    html! {
        div.wide { table {
            thead { tr {
                @for (position, name) in table.columns.iter().enumerate() {
                    th.number[table.is_numeric(position)] scope="col" { (name) }
                }
            } }
            tbody { @for row in rows { tr { @for value in row { (cell(value)) } } } }
        } }
    }
}

fn cell(cell: &Cell) -> Markup {
    let is_web = |address: &str| address.starts_with("https://") || address.starts_with("http://");
    html! {
        @match cell {
            Cell::Link(text, Some(address)) if is_web(address) => td { a href=(address) rel="noreferrer" { (text) } },
            Cell::Text(text) | Cell::Link(text, _) => td { (text) },
            Cell::Count(_) | Cell::Time(_) => td.number { (cell.written()) },
            Cell::Share { part, whole, colour } => td.number.share {
                svg viewBox="0 0 100 1" preserveAspectRatio="none" aria-hidden="true" {
                    rect.(colour) width=(format!("{:.1}", percent(*part, *whole))) height="1" {}
                }
                span { (cell.written()) }
            },
        }
    }
}

/// Runner time, stacked by outcome, and above it what running everything would have added.
fn chart(days: &[Day]) -> Markup {
    let Some((first, last)) = days.first().zip(days.last()) else { return Markup::default() };
    let number = |day: &Day| (day.day.duration_since(first.day).as_hours() / 24) as usize;
    let span = (number(last) + 1).div_ceil(MOST_COLUMNS);
    let mut columns = vec![(None, [0_u64; LAYERS.len()]); number(last) / span + 1];
    for day in days {
        let (start, times) = &mut columns[number(day) / span];
        start.get_or_insert(day.day);
        for (sum, layer) in times.iter_mut().zip(LAYERS) {
            *sum = sum.saturating_add(day.ms.get(layer).copied().unwrap_or(day.saved_ms));
        }
    }
    let total = |times: &[u64]| times.iter().copied().fold(0, u64::saturating_add);
    let highest = columns.iter().map(|(_, times)| total(times)).max().unwrap_or(0);
    let period = if span == 1 { "day".to_owned() } else { format!("{span} days") };
    // A few days would make slabs.
    let width = columns.len().max(14);
    html! {
        figure {
            figcaption {
                span { "Runner time per " (period) ", up to " (time(highest)) }
                span { @for layer in LAYERS.iter().filter(|layer| **layer != "unfinished") { span.key.(layer) { (caption(layer)) } } }
            }
            svg.days viewBox=(format!("0 0 {width} 100")) preserveAspectRatio="none" role="img" aria-label="Runner time by day and outcome" {
                @for (position, (start, times)) in columns.iter().enumerate() {
                    @for (level, outcome) in LAYERS.iter().enumerate().filter(|(level, _)| times[*level] > 0) {
                        @let top = 100.0 - percent(total(&times[..=level]), highest);
                        rect.(outcome) x=(format!("{position}.1")) width="0.8" y=(format!("{top:.2}")) height=(format!("{:.2}", percent(times[level], highest))) {
                            title { (start.unwrap_or_default()) ": " (time(times[level])) " " (caption(outcome)) }
                        }
                    }
                }
            }
            div.axis style=(format!("width: {:.0}%", percent(columns.len() as u64, width as u64))) {
                span { (first.day) }
                @if columns.len() > 3 { span { (last.day) } }
            }
        }
    }
}

fn caption(layer: &str) -> &str {
    match layer {
        "green" => "passed",
        "red" => "failed",
        "saved" => "saved by skipping",
        other => other,
    }
}
