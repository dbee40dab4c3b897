//! Where records come from, and the outputs that every subcommand shares.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::ProgressBar;
use sunda_record::{Compilation, Record};
use tempfile::TempDir;

use crate::arguments::{Command, Common, Subject};
use crate::document::grouped;
use crate::launch::{Finished, Launch, Launcher, Variant};
use crate::report::{self, Entry, Opening, Sources};
use crate::selection::{self, Chosen};
use crate::{Error, Result, export, wording, write_file};

const SPINNER_PERIOD: Duration = Duration::from_millis(200);

/// A variant, and the record of one run of it.
pub struct Run {
    pub variant: Variant,
    pub record: Record,
    /// See [`selection::callee_heat`].
    pub callee_heat: HashMap<u32, u64>,
}

impl Run {
    pub fn new(variant: Variant, record: Record) -> Run {
        Run { variant, callee_heat: selection::callee_heat(&record), record }
    }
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

/// Fails now, not after minutes of measuring, if `path` cannot be written or is one of the inputs.
fn check_output(path: &Path, inputs: &[&PathBuf]) -> Result<()> {
    let identity = |path: &Path| std::fs::metadata(path).map(|file| (file.dev(), file.ino())).ok();
    let probe = match std::fs::metadata(path) {
        Err(_) => tempfile::tempfile_in(path.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."))),
        // A pipe's reader would take a probe for the whole output.
        Ok(found) if !found.is_file() && !found.is_dir() => return Ok(()),
        Ok(_) if inputs.iter().any(|input| identity(input) == identity(path)) => {
            return Err(Error::file("write", path)("it is also an input"));
        }
        Ok(_) => File::options().append(true).open(path),
    };
    // The error itself would name the probe.
    probe.map(drop).map_err(|error| match error.kind() {
        std::io::ErrorKind::NotFound => Error::file("write", path)("no such directory"),
        kind => Error::file("write", path)(kind),
    })
}

impl Session {
    pub fn open(subject: Subject, command: &Command, launcher: &dyn Launcher) -> Result<Session> {
        let common = command.common();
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
        let keep_record = asked.map(|option| PathBuf::from(&option["--record=".len()..]));
        let source = launch.iter().flat_map(|launch| &launch.source);
        let inputs: Vec<&PathBuf> = saved.iter().chain(&common.input).chain(source).collect();
        command.outputs().chain(&keep_record).try_for_each(|path| check_output(path, &inputs))?;
        let scratch = tempfile::tempdir().map_err(Error::file("write in", &std::env::temp_dir()))?;
        Ok(Session { launch, common: common.clone(), name, saved, keep_record: keep_record.into(), scratch })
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
            let saved = |path: &PathBuf| Ok(Run::new(variant(path), read_record(path)?));
            return self.saved.iter().map(saved).collect();
        }
        let run = |variant: Variant| {
            let _spinner = spinner(format!("running {} ({})", self.name, variant.label));
            self.record(&variant, Vec::new()).map(|(record, _)| Run::new(variant, record))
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
        if std::fs::metadata(&path).map_or(true, |file| file.len() == 0) {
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
    pub fn write_views(&self, chosen: &[Chosen<'_>], opening: &Opening) -> Result<()> {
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
        if let Some((path, (title, compilation))) = self.common.dot.as_ref().zip(drawn.first()) {
            write_file(path, export::dot(title, compilation, self.common.phase.as_deref())?)?;
        }
        if let Some(path) = &self.common.igv {
            write_file(path, export::igv(&drawn).map_err(Error::file("write", path))?)?;
        }
        if let Some(path) = &self.common.html {
            let _spinner = spinner("drawing the report".into());
            let mut sources = Sources::new(self.common.source_path.as_deref(), self.launch.as_ref());
            write_file(path, report::render(&self.name, opening, &entries, &mut sources))?;
        }
        Ok(())
    }

    /// Each chosen compilation with its graphs. Keeping graphs distorts every time, and which are worth keeping is
    /// known only after a run, so they come from one more run of each variant.
    fn graphs(&self, chosen: &[Chosen<'_>]) -> Result<Vec<Option<Compilation>>> {
        let with_graphs = |it: &Compilation| (!it.graphs.is_empty()).then(|| it.clone());
        let mut found: Vec<_> = chosen.iter().map(|it| with_graphs(it.compilation)).collect();
        let lacking = (0..chosen.len()).filter(|&position| self.launch.is_some() && found[position].is_none());
        for mut wanted in grouped(lacking, |&position| std::ptr::from_ref(chosen[position].run)) {
            let (first, variant) = (wanted[0], &chosen[wanted[0]].run.variant);
            let _spinner = spinner(format!("running {} again for its graphs ({})", self.name, variant.label));
            // A short program can end before even the first is compiled, unless it waits for them.
            for waiting in [None, Some("-Xbatch".to_owned())] {
                let option =
                    |&at: &usize| format!("--record-graphs={}", wording::pattern(&chosen[at].compilation.method));
                let (record, _) = self.record(variant, wanted.iter().map(option).chain(waiting).collect())?;
                wanted.retain(|&position| {
                    found[position] =
                        selection::counterpart(&record, chosen[position].compilation).and_then(with_graphs);
                    found[position].is_none()
                });
                if !wanted.contains(&first) {
                    break;
                }
            }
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
