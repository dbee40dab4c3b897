//! Where records come from, and the outputs that every subcommand shares.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::ProgressBar;
use sunda_record::{Compilation, Record};
use tempfile::TempDir;

use crate::arguments::{Common, Subject};
use crate::compare::Comparison;
use crate::launch::{Finished, Launch, Launcher, Variant};
use crate::report::{self, Entry, Sources};
use crate::selection::{self, Chosen};
use crate::{Error, Result, export, wording, write_file};

const SPINNER_PERIOD: Duration = Duration::from_millis(200);

/// A variant, and the record of one run of it.
pub struct Run {
    pub variant: Variant,
    pub record: Record,
}

pub struct Session {
    /// The program, unless the records are saved ones.
    pub launch: Option<Launch>,
    pub common: Common,
    /// What the user named, for titles.
    pub name: String,
    saved: Vec<PathBuf>,
    /// Where the command line asked for the first record to be kept.
    keep_record: std::cell::Cell<Option<PathBuf>>,
    scratch: TempDir,
}

fn read_record(path: &Path) -> Result<Record> {
    Record::read(File::open(path).map_err(Error::file("read", path))?).map_err(Error::file("read", path))
}

impl Session {
    pub fn open(subject: Subject, common: &Common, launcher: &dyn Launcher) -> Result<Session> {
        // A misspelt directory should not come to light only after minutes of measuring.
        for path in [&common.json, &common.html, &common.dot, &common.igv].into_iter().flatten() {
            let directory = path.parent().filter(|directory| !directory.as_os_str().is_empty());
            directory.map(std::fs::metadata).transpose().map_err(Error::file("write", path))?;
        }
        let (mut launch, saved, name) = match subject {
            Subject::Program(words) => {
                let launch = launcher.prepare(&words).map_err(Error::Verbatim)?;
                let (crate::Main::Class(name) | crate::Main::Jar(name) | crate::Main::Module(name)) = &launch.main;
                let name = name.clone();
                (Some(launch), Vec::new(), name)
            }
            Subject::Records(paths) => {
                let names: Vec<String> = paths.iter().map(|path| path.display().to_string()).collect();
                (None, paths, names.join(", "))
            }
        };
        let options = launch.iter_mut().map(|launch| &mut launch.options);
        let asked = options.flat_map(|options| options.extract_if(.., |option| option.starts_with("--record="))).last();
        let keep_record = asked.map(|option| PathBuf::from(&option["--record=".len()..])).into();
        let scratch = tempfile::tempdir().map_err(Error::file("write in", &std::env::temp_dir()))?;
        Ok(Session { launch, common: common.clone(), name, saved, keep_record, scratch })
    }

    /// A path that lasts as long as the session.
    pub fn scratch(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// The program, for a feature that saved records cannot serve.
    pub fn program(&self, feature: &str) -> Result<&Launch> {
        self.launch.as_ref().ok_or_else(|| Error::Request(format!("{feature} needs a program to run, not a record")))
    }

    /// The saved records, or else a run of each variant, or else one of the plain command line.
    pub fn runs(&self, variants: Vec<Variant>) -> Result<Vec<Run>> {
        if self.launch.is_none() && variants.is_empty() {
            let variant = |path: &Path| Variant::new(&path.display().to_string(), Vec::new());
            let saved = |path: &PathBuf| Ok(Run { variant: variant(path), record: read_record(path)? });
            return self.saved.iter().map(saved).collect();
        }
        let run = |variant: Variant| {
            let _spinner = spinner(format!("running {} ({})", self.name, variant.label));
            Ok(Run { record: self.record(&variant, Vec::new())?.0, variant })
        };
        if variants.is_empty() { Ok(vec![run(Variant::plain())?]) } else { variants.into_iter().map(run).collect() }
    }

    /// Runs a variant once.
    pub fn execute(&self, variant: &Variant, extra: &[String]) -> Result<Finished> {
        let finished = self.program("a variant")?.run(variant, extra, self.common.input.as_deref())?;
        if self.common.show_output {
            _ = std::io::stderr().write_all(&[&finished.output[..], &finished.errors].concat());
        }
        Ok(finished)
    }

    /// Runs a variant once, with recording on.
    pub fn record(&self, variant: &Variant, mut extra: Vec<String>) -> Result<(Record, Finished)> {
        let path = self.scratch("record.json");
        extra.push(format!("--record={}", path.display()));
        let finished = self.execute(variant, &extra)?;
        if !path.exists() {
            let errors = String::from_utf8_lossy(&finished.errors);
            return Err(Error::Request(format!("the program ended without writing a record\n{}", errors.trim_end())));
        }
        let record = read_record(&path)?;
        if let Some(kept) = self.keep_record.take() {
            std::fs::copy(&path, &kept).map_err(Error::file("write", &kept))?;
        }
        std::fs::remove_file(&path).map_err(Error::file("remove", &path))?;
        Ok((record, finished))
    }

    /// Writes whichever of the report, the DOT file and the IGV file were asked for.
    pub fn write_views(&self, chosen: &[Chosen<'_>], comparison: Option<&Comparison>) -> Result<()> {
        if !self.common.wants_graphs() {
            return Ok(());
        }
        let graphs = self.graphs(chosen)?;
        let entry = |(&chosen, graphs)| Entry { chosen, graphs: Option::as_ref(graphs) };
        let entries: Vec<Entry<'_>> = chosen.iter().zip(&graphs).map(entry).collect();
        let drawn: Vec<(String, &Compilation)> =
            entries.iter().filter_map(|entry| Some((entry.chosen.title(), entry.graphs?))).collect();
        if drawn.is_empty() && (self.common.dot.is_some() || self.common.igv.is_some()) {
            return Err(Error::Request("no graphs were recorded: add --record-graphs=PATTERN to --record".into()));
        }
        if let Some(path) = &self.common.dot {
            write_file(path, export::dot(&drawn, self.common.phase.as_deref())?)?;
        }
        if let Some(path) = &self.common.igv {
            write_file(path, export::igv(&drawn).map_err(Error::file("write", path))?)?;
        }
        if let Some(path) = &self.common.html {
            let _spinner = spinner("drawing the report".into());
            let mut sources = Sources::new(self.common.source_path.as_deref(), self.launch.as_ref());
            write_file(path, report::render(&self.name, comparison, &entries, &mut sources))?;
        }
        Ok(())
    }

    /// Each chosen compilation with its graphs. Keeping graphs distorts every time, and which are worth keeping is
    /// known only after a run, so they come from one more run of each variant.
    fn graphs(&self, chosen: &[Chosen<'_>]) -> Result<Vec<Option<Compilation>>> {
        let mut reruns: Vec<(&Run, Record)> = Vec::new();
        let mut found = Vec::new();
        for &Chosen { run, compilation } in chosen {
            if !compilation.graphs.is_empty() || self.launch.is_none() {
                found.push(Some(compilation).filter(|compilation| !compilation.graphs.is_empty()).cloned());
                continue;
            }
            let position = reruns.iter().position(|(done, _)| std::ptr::eq(*done, run));
            if position.is_none() {
                let _spinner = spinner(format!("running {} again for its graphs ({})", self.name, run.variant.label));
                let wanted = chosen.iter().filter(|other| std::ptr::eq(other.run, run));
                let option = |it: &Chosen<'_>| format!("--record-graphs={}", wording::pattern(&it.compilation.method));
                reruns.push((run, self.record(&run.variant, wanted.map(option).collect())?.0));
            }
            let (_, record) = &reruns[position.unwrap_or(reruns.len() - 1)];
            found.push(selection::counterpart(record, compilation).filter(|again| !again.graphs.is_empty()).cloned());
        }
        Ok(found)
    }
}

/// Shows on a terminal until it is dropped.
fn spinner(message: String) -> ProgressBar {
    let spinner = ProgressBar::new_spinner().with_message(message).with_finish(indicatif::ProgressFinish::AndClear);
    spinner.enable_steady_tick(SPINNER_PERIOD);
    spinner
}
