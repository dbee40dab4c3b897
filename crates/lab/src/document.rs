//! Headings, sentences and tables, written once and shown either on a terminal or in the report.

use std::collections::{BTreeMap, HashMap};

use comfy_table::CellAlignment;
use console::Style;
use maud::{Markup, html};

use crate::wording::{self, printable};

/// The indent of a cell that has moved to a line of its own.
const FOLD_INDENT: usize = 11;
/// The cells that call for attention.
const ALARMS: [&str; 4] = ["REFUSED", "OVERRULED", "DIFFERS", "VARIES"];

/// Where text is shown. The default is a pipe, which gets plain lines of any length.
#[derive(Clone, Copy, Default)]
pub struct Screen {
    width: Option<usize>,
    has_colour: bool,
}

impl Screen {
    pub fn standard_output() -> Screen {
        let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
        let width = asked.or_else(|| console::Term::stdout().size_checked().map(|(_, columns)| columns.into()));
        Screen { width, has_colour: console::colors_enabled() }
    }

    /// A line that is too long, with its last cell on a line of its own.
    fn folded(self, line: &str, last: &str) -> Option<String> {
        self.width.filter(|&width| console::measure_text_width(line) > width)?;
        Some(format!(
            "{}\n{:FOLD_INDENT$}└ {last}",
            line.strip_suffix(last).filter(|_| !last.is_empty())?.trim_end(),
            ""
        ))
    }

    fn paint(self, style: Style, text: &str) -> String {
        style.force_styling(self.has_colour).apply_to(text).to_string()
    }
}

#[derive(Default)]
pub struct Document(Vec<Part>);

enum Part {
    Title(String),
    Heading(String),
    Line(String),
    Table(Table),
}

#[derive(Clone, Copy, PartialEq)]
enum Content {
    Names,
    Numbers,
    Sentences,
}

pub struct Table {
    columns: Vec<(String, Content)>,
    rows: Vec<Vec<String>>,
    /// Lines that span the table, by the row that each comes before.
    captions: BTreeMap<usize, String>,
    left_out: usize,
}

impl Table {
    /// A column whose name starts with `>` holds numbers, and one whose name starts with `~` sentences.
    pub fn new(columns: impl IntoIterator<Item = impl AsRef<str>>) -> Table {
        let column = |name: &str| match name.split_at_checked(1) {
            Some((">", name)) => (name.into(), Content::Numbers),
            Some(("~", name)) => (name.into(), Content::Sentences),
            _ => (name.into(), Content::Names),
        };
        Table {
            columns: columns.into_iter().map(|name| column(name.as_ref())).collect(),
            rows: Vec::new(),
            captions: BTreeMap::new(),
            left_out: 0,
        }
    }

    pub fn with_rows(self, rows: impl IntoIterator<Item = impl Into<Vec<String>>>) -> Table {
        Table { rows: rows.into_iter().map(Into::into).collect(), ..self }
    }

    /// Takes rows in groups, each under a caption, and keeps the first groups.
    pub fn with_groups(mut self, groups: Vec<(String, Vec<Vec<String>>)>, most: usize) -> Table {
        self.left_out = groups.len().saturating_sub(most);
        for (caption, rows) in groups.into_iter().take(most) {
            self.captions.insert(self.rows.len(), caption);
            self.rows.extend(rows);
        }
        self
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

    fn to_text(&self, screen: Screen) -> String {
        let used = self.used_columns();
        let mut table = comfy_table::Table::new();
        table.load_style(comfy_table::presets::NOTHING);
        table.add_row(used.iter().map(|&column| printable(&self.columns[column].0)));
        table.add_rows(self.rows.iter().map(|row| used.iter().map(|&column| printable(&row[column]))));
        for (shown, &column) in table.column_iter_mut().zip(&used) {
            let is_numeric = self.columns[column].1 == Content::Numbers;
            shown.set_padding((if column == 0 && !self.captions.is_empty() { 6 } else { 2 }, 0));
            shown.set_cell_alignment(if is_numeric { CellAlignment::Right } else { CellAlignment::Left });
        }
        let text = table.trim_fmt();
        let mut lines = text.lines();
        let names = screen.paint(Style::new().dim(), lines.next().unwrap_or_default());
        let prose = used.last().filter(|&&column| self.columns[column].1 == Content::Sentences);
        let row = |(position, (line, row)): (usize, (&str, &Vec<String>))| {
            let caption = self.captions.get(&position).map(|caption| format!("  {}\n", printable(caption)));
            let line = prose.and_then(|&last| screen.folded(line, &printable(&row[last]))).unwrap_or(line.into());
            let alarmed = |line: String, word| line.replace(word, &screen.paint(Style::new().red(), word));
            caption.unwrap_or_default() + &ALARMS.into_iter().fold(line, alarmed)
        };
        let more = self.footnote().map(|note| format!("  {note} (--all shows them)"));
        [names].into_iter().chain(lines.zip(&self.rows).enumerate().map(row)).chain(more).collect::<Vec<_>>().join("\n")
    }

    fn to_html(&self) -> Markup {
        let used = self.used_columns();
        let holds = |column: usize, content| self.columns[column].1 == content;
        html! {
            div.scrolls { table {
                thead { tr { @for &at in &used { th.number[holds(at, Content::Numbers)] { (self.columns[at].0) } } } }
                tbody { @for (position, row) in self.rows.iter().enumerate() {
                    @if let Some(caption) = self.captions.get(&position) { tr { td.caption colspan=(used.len()) { (caption) } } }
                    tr { @for &at in &used {
                        td.number[holds(at, Content::Numbers)].prose[holds(at, Content::Sentences)]
                            data-tone=[tone(&row[at])] { (row[at]) }
                    } }
                } }
            } }
            @if let Some(note) = self.footnote() { p.quiet { (note) } }
        }
    }
}

/// Whether a cell is good news or bad.
fn tone(cell: &str) -> Option<&'static str> {
    match cell {
        "sunk" => Some("mixed"),
        _ if cell == "removed" || cell.split(':').next() == Some("inlined") || cell.ends_with("x faster") => {
            Some("good")
        }
        _ if cell == "kept" || cell.starts_with("refused:") || cell.ends_with("x slower") => Some("bad"),
        _ => ALARMS.contains(&cell).then_some("bad"),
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

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn to_text(&self, screen: Screen) -> String {
        let bold = |text: &str| screen.paint(Style::new().bold(), &printable(text));
        let part = |part: &Part| match part {
            Part::Title(text) => format!("\n== {}", bold(text)),
            Part::Heading(text) => format!("\n{}", bold(text)),
            Part::Line(text) => printable(text),
            Part::Table(table) => table.to_text(screen),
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
    let (mut groups, mut positions) = (Vec::<Vec<T>>::new(), HashMap::new());
    for item in items {
        let position = *positions.entry(key(&item)).or_insert(groups.len());
        groups.resize_with(groups.len().max(position + 1), Vec::new);
        groups[position].push(item);
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_sentence_moves_down_and_no_cell_moves_the_cursor() {
        let row = ["  名前 \u{1b}[2J", "12", "one two three four five six seven eight nine ten"].map(String::from);
        let table = Table::new(["name", ">n", "~why"]).with_rows([row]);
        let expected = [
            "  name          n  why",
            "    名前 \u{fffd}[2J  12",
            "           └ one two three four five six seven eight nine ten",
        ];
        assert_eq!(table.to_text(Screen { width: Some(50), has_colour: false }), expected.join("\n"));
    }
}
