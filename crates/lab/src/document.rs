//! Headings, sentences and tables, written once and shown either on a terminal or in the report.

use comfy_table::CellAlignment;
use maud::{Markup, html};

use crate::wording::{self, printable};

#[derive(Default)]
pub struct Document(Vec<Part>);

enum Part {
    Title(String),
    Heading(String),
    Line(String),
    Table(Table),
}

pub struct Table {
    /// Each column's name, and whether it holds numbers.
    columns: Vec<(String, bool)>,
    rows: Vec<Vec<String>>,
    left_out: usize,
}

impl Table {
    /// A column whose name starts with `>` is aligned to the right.
    pub fn new(columns: impl IntoIterator<Item = impl AsRef<str>>) -> Table {
        let column = |name: &str| name.strip_prefix('>').map_or((name.into(), false), |name| (name.into(), true));
        Table {
            columns: columns.into_iter().map(|name| column(name.as_ref())).collect(),
            rows: Vec::new(),
            left_out: 0,
        }
    }

    pub fn with_rows(self, rows: impl IntoIterator<Item = impl Into<Vec<String>>>) -> Table {
        Table { rows: rows.into_iter().map(Into::into).collect(), ..self }
    }

    /// Keeps the first rows, and says how many more there were.
    pub fn limited(mut self, most: usize) -> Table {
        self.left_out += self.rows.len().saturating_sub(most);
        self.rows.truncate(most);
        self
    }

    /// The columns that have anything in them.
    fn used_columns(&self) -> Vec<usize> {
        (0..self.columns.len()).filter(|&column| self.rows.iter().any(|row| !row[column].is_empty())).collect()
    }

    fn footnote(&self) -> Option<String> {
        (self.left_out > 0).then(|| format!("… and {} more", wording::count(self.left_out)))
    }

    fn to_text(&self) -> String {
        let used = self.used_columns();
        let mut table = comfy_table::Table::new();
        table.load_style(comfy_table::presets::NOTHING);
        table.add_row(used.iter().map(|&column| printable(&self.columns[column].0)));
        table.add_rows(self.rows.iter().map(|row| used.iter().map(|&column| printable(&row[column]))));
        for (shown, &column) in table.column_iter_mut().zip(&used) {
            shown.set_padding((2, 0));
            shown.set_cell_alignment(if self.columns[column].1 { CellAlignment::Right } else { CellAlignment::Left });
        }
        table.trim_fmt() + &self.footnote().map(|note| format!("\n  {note} (--all shows them)")).unwrap_or_default()
    }

    fn to_html(&self) -> Markup {
        let used = self.used_columns();
        html! {
            div.scrolls { table {
                thead { tr { @for &at in &used { th.number[self.columns[at].1] { (self.columns[at].0) } } } }
                tbody { @for row in &self.rows {
                    tr { @for &at in &used { td.number[self.columns[at].1] { (row[at]) } } }
                } }
            } }
            @if let Some(note) = self.footnote() { p.quiet { (note) } }
        }
    }
}

impl Document {
    pub fn title(&mut self, text: impl Into<String>) {
        self.0.push(Part::Title(text.into()));
    }

    pub fn line(&mut self, text: impl Into<String>) {
        self.0.push(Part::Line(text.into()));
    }

    /// Adds a table under a heading, unless it has no rows.
    pub fn table(&mut self, heading: impl Into<String>, table: Table) {
        if !table.rows.is_empty() {
            self.0.extend([Part::Heading(heading.into()), Part::Table(table)]);
        }
    }

    /// Adds a heading that has no table under it.
    pub fn remark(&mut self, text: impl Into<String>) {
        self.0.push(Part::Heading(text.into()));
    }

    pub fn to_text(&self) -> String {
        let part = |part: &Part| match part {
            Part::Title(text) => format!("\n== {}", printable(text)),
            Part::Heading(text) => format!("\n{}", printable(text)),
            Part::Line(text) => printable(text),
            Part::Table(table) => table.to_text(),
        };
        self.0.iter().map(part).collect::<Vec<_>>().join("\n").trim_start_matches('\n').into()
    }

    pub fn to_html(&self) -> Markup {
        html! {
            @for part in &self.0 {
                @match part {
                    Part::Title(text) | Part::Heading(text) => h3 { (text) },
                    Part::Line(text) => p.quiet { (text) },
                    Part::Table(table) => (table.to_html()),
                }
            }
        }
    }
}

/// Groups items by a key, keeping the order in which keys and items first appear.
pub fn grouped<T, K: Eq + std::hash::Hash>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let (mut groups, mut positions) = (Vec::<Vec<T>>::new(), std::collections::HashMap::new());
    for item in items {
        let position = *positions.entry(key(&item)).or_insert(groups.len());
        groups.resize_with(groups.len().max(position + 1), Vec::new);
        groups[position].push(item);
    }
    groups
}
