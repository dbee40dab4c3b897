//! The rows of `sunda growth` as JSON and CSV.

use serde::Serialize;
use sunda_record::Compilation;

use crate::arguments::Growth;
use crate::selection::Chosen;
use crate::{Error, Result, write_file, write_json};

/// The columns that say which compilation a row is of.
#[derive(Serialize)]
struct Owner<'a> {
    variant: &'a str,
    method: &'a str,
    osr_bci: Option<u32>,
}

/// Writes the JSON and the CSV, if they were asked for. They hold the same rows.
pub(super) fn save<R: Serialize>(
    flags: &Growth,
    chosen: &[Chosen<'_>],
    rows_of: impl Fn(&Compilation) -> Vec<R>,
) -> Result<()> {
    #[derive(Serialize)]
    struct Series<'a, R> {
        #[serde(flatten)]
        owner: Owner<'a>,
        rows: Vec<R>,
    }
    let mut all = Vec::new();
    for Chosen { run, compilation } in chosen {
        let owner = Owner { variant: &run.variant.label, method: &compilation.method, osr_bci: compilation.osr_bci };
        all.push(Series { owner, rows: rows_of(compilation) });
    }
    if let Some(path) = &flags.common.json {
        write_json(path, &all)?;
    }
    if let Some(path) = &flags.csv {
        let rows = all.iter().flat_map(|series| series.rows.iter().map(|row| (&series.owner, row)));
        write_file(path, to_csv(rows).map_err(Error::file("write", path))?)?;
    }
    Ok(())
}

/// A spreadsheet runs a cell that starts like a formula, so such a cell gets the `'` that marks it as text.
fn to_csv(rows: impl Iterator<Item = impl Serialize>) -> csv::Result<Vec<u8>> {
    let (mut plain, mut marked) = (Vec::new(), Vec::new());
    let mut writer = csv::Writer::from_writer(&mut plain);
    rows.into_iter().try_for_each(|row| writer.serialize(row))?;
    drop(writer);
    let mark =
        |cell: &str| format!("{}{cell}", if cell.starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" });
    let mut writer = csv::Writer::from_writer(&mut marked);
    for record in csv::ReaderBuilder::new().has_headers(false).from_reader(&plain[..]).records() {
        writer.write_record(record?.iter().map(mark))?;
    }
    drop(writer);
    Ok(marked)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cell_is_a_formula() {
        let owner = Owner { variant: "-Xint", method: "=1+1,\"x\"::y", osr_bci: Some(3) };
        let text = String::from_utf8(to_csv([owner].into_iter()).unwrap()).unwrap();
        assert_eq!(text, "variant,method,osr_bci\n'-Xint,\"'=1+1,\"\"x\"\"::y\",3\n");
    }
}
