//! A document, before it is text or HTML.

use downwind_schema::abridge::abridged;

use crate::cost::Day;

/// Something to print.
pub struct Page<'a> {
    pub(crate) title: &'static str,
    pub(crate) subtitle: String,
    /// The headline figures, each with its name.
    pub(crate) figures: Vec<(&'static str, String)>,
    pub(crate) blocks: Vec<Block<'a>>,
}

pub(crate) enum Block<'a> {
    Heading(&'static str),
    Subheading(&'static str),
    Paragraph(String),
    Verdict(Tone, String),
    Table(Table),
    /// Text to copy.
    Code(String),
    /// Only a page draws this.
    Days(&'a [Day]),
}

#[derive(Clone, Copy)]
pub(crate) enum Tone {
    Good,
    Open,
    Bad,
}

pub(crate) struct Table {
    pub(crate) columns: &'static [&'static str],
    pub(crate) rows: Vec<Vec<Cell>>,
}

pub(crate) enum Cell {
    Text(String),
    /// With the address that it stands for, if there is one.
    Link(String, Option<String>),
    Count(u64),
    Time(u64),
    /// A part of a whole, which a page also draws, in the colour of an outcome or the plain one.
    Share {
        part: u64,
        whole: u64,
        colour: &'static str,
    },
}

impl Table {
    /// `empty` takes the place of a table with no rows.
    pub(crate) fn block<'a, const N: usize>(
        columns: &'static [&'static str; N],
        rows: impl IntoIterator<Item = [Cell; N]>,
        empty: &str,
    ) -> Block<'a> {
        let rows: Vec<_> = rows.into_iter().map(Vec::from).collect();
        if rows.is_empty() {
            Block::Paragraph(empty.to_owned())
        } else {
            Block::Table(Self { columns, rows })
        }
    }

    pub(crate) fn is_numeric(&self, column: usize) -> bool {
        !matches!(self.rows[0][column], Cell::Text(_) | Cell::Link(..))
    }
}

impl Cell {
    pub(crate) fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    pub(crate) fn share(part: u64, whole: u64) -> Self {
        Self::Share { part, whole, colour: "plain" }
    }

    pub(crate) fn written(&self) -> String {
        match self {
            Self::Text(text) | Self::Link(text, _) => text.clone(),
            Self::Count(count) => count.to_string(),
            Self::Time(ms) => time(*ms),
            Self::Share { part, whole, .. } => share(*part, *whole),
        }
    }
}

pub(crate) fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

pub(crate) fn share(part: u64, whole: u64) -> String {
    format!("{:.0}%", percent(part, whole))
}

pub(crate) fn time(ms: u64) -> String {
    match ms {
        ..1_000 => format!("{ms} ms"),
        1_000..120_000 => format!("{:.1} s", ms as f64 / 1e3),
        120_000..7_200_000 => format!("{:.1} min", ms as f64 / 6e4),
        _ => format!("{:.1} h", ms as f64 / 3.6e6),
    }
}

/// A count with its noun.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few, and how many more there are.
pub(crate) fn some_of(names: &[String], unlisted: usize) -> String {
    const SHOWN: usize = 5;
    // Empty names stand in for the unlisted ones, which come after all that are shown.
    let all = names.iter().map(String::as_str).chain(std::iter::repeat_n("", unlisted));
    abridged(all, SHOWN.min(names.len()), |count| format!("{count} more")).join(", ")
}
