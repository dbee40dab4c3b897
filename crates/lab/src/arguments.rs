//! The subcommands' own flags, and how they are told apart from the program's command line.

use std::io::Read;
use std::path::PathBuf;

use clap::{Args, CommandFactory, Parser, ValueEnum, value_parser};
use sunda_record::Pattern;

use crate::launch::{Launcher, Variant};
use crate::{Error, Result};

const PROGRAM_HELP: &str = "PROGRAM is anything that sunda runs, after any of sunda's options and before its own \
    arguments.\nRECORD is a file that --record=FILE wrote.";

#[derive(Parser)]
#[command(name = "sunda", bin_name = "sunda", args_override_self = true)]
pub enum Command {
    /// Show what the hottest compilations inlined, allocated and deoptimized, and why
    #[command(override_usage = "sunda explain [OPTIONS] PROGRAM|RECORD", after_help = PROGRAM_HELP)]
    Explain(Explain),
    /// Time variants of one program against one another: inline against outline, unless told otherwise
    #[command(override_usage = "sunda compare [OPTIONS] PROGRAM|RECORD RECORD...", after_help = PROGRAM_HELP)]
    Compare(Compare),
    /// Show how a compilation's graph grew, inline by inline and phase by phase
    #[command(override_usage = "sunda growth [OPTIONS] PROGRAM|RECORD...", after_help = PROGRAM_HELP)]
    Growth(Growth),
}

impl Command {
    pub fn common(&self) -> &Common {
        match self {
            Command::Explain(Explain { common, .. })
            | Command::Compare(Compare { common, .. })
            | Command::Growth(Growth { common, .. }) => common,
        }
    }

    /// The files that it will write.
    pub fn outputs(&self) -> impl Iterator<Item = &PathBuf> {
        let Common { json, html, dot, igv, .. } = self.common();
        let csv = if let Command::Growth(flags) = self { &flags.csv } else { &None };
        [json, html, dot, igv, csv].into_iter().flatten()
    }
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Shared options")]
pub struct Common {
    /// Look only at the methods that match, such as 'Main::step', 'step' or 'java.util.*::get'
    #[arg(long, value_name = "PATTERN", value_parser = |text: &str| Ok::<_, String>(Pattern::new(text)))]
    pub method: Option<Pattern>,
    /// How many compilations to show
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    pub top: Option<u16>,
    /// Show every row, however many screens that takes
    #[arg(long)]
    pub all: bool,
    /// Write the results as JSON
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Write a report to explore in a browser
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Write the first compilation's graph for Graphviz
    #[arg(long, value_name = "FILE")]
    pub dot: Option<PathBuf>,
    /// The phase for --dot, by name or by position from 0 [default: the last]
    #[arg(long, requires = "dot")]
    pub phase: Option<String>,
    /// Write the graphs of every phase for the Ideal Graph Visualizer
    #[arg(long, value_name = "FILE")]
    pub igv: Option<PathBuf>,
    /// Where the report looks for source files first: directories and jars separated by ':'
    #[arg(long, value_name = "PATH")]
    pub source_path: Option<String>,
    /// Give every run this file as standard input [default: none]
    #[arg(long, value_name = "FILE")]
    pub input: Option<PathBuf>,
    /// Copy what the program printed to standard error
    #[arg(long)]
    pub show_output: bool,
}

impl Common {
    pub fn wants_graphs(&self) -> bool {
        self.html.is_some() || self.dot.is_some() || self.igv.is_some()
    }

    /// How many rows a table may have that by default has `usual`.
    pub fn rows(&self, usual: usize) -> usize {
        if self.all { usize::MAX } else { usual }
    }
}

#[derive(Args)]
pub struct Explain {
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args, Default)]
pub struct Variants {
    /// A variant: options to add to the command line. One alone is set against the plain command line
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true, value_parser = parse_variant)]
    variant: Vec<Variant>,
    /// A variant for each value of a limit or of the policy, such as NodeBudget=500,6000 or inliner=c2,priority
    #[arg(long, value_name = "NAME=A,B", value_parser = parse_axis)]
    vary: Vec<Axis>,
}

/// The variants that one `--vary` gives.
#[derive(Clone)]
struct Axis(Vec<Variant>);

fn parse_variant(text: &str) -> std::result::Result<Variant, String> {
    let options = shlex::split(text).ok_or("it has an unmatched quote")?;
    if !options.iter().all(|option| option.starts_with('-')) {
        return Err("each word must be an option, with any value attached by '='".into());
    }
    Ok(if options.is_empty() { Variant::plain() } else { Variant::new(text, options) })
}

fn parse_axis(text: &str) -> std::result::Result<Axis, String> {
    let parts = text.split_once('=').filter(|(name, values)| !name.is_empty() && !values.split(',').any(str::is_empty));
    let (name, values) = parts.ok_or("expected a name, '=', and values separated by commas")?;
    let name = name.trim_start_matches("-XX:").trim_start_matches('-');
    let option = match name {
        "policy" => "--inliner".into(),
        _ if name.starts_with(char::is_lowercase) => format!("--{name}"),
        _ => format!("-XX:{name}"),
    };
    let variant = |value| Variant::new(&format!("{name}={value}"), vec![format!("{option}={value}")]);
    Ok(Axis(values.split(',').map(variant).collect()))
}

impl Variants {
    /// Every combination of a `--variant` and a value of each `--vary`. Empty if neither was given.
    pub fn expand(&self) -> Vec<Variant> {
        let mut variants = self.variant.clone();
        if variants.len() == 1 && self.vary.is_empty() {
            variants.insert(0, Variant::plain());
        }
        self.vary.iter().fold(variants, |so_far, Axis(values)| match so_far.is_empty() {
            true => values.clone(),
            false => so_far.iter().flat_map(|first| values.iter().map(|second| first.and(second))).collect(),
        })
    }
}

#[derive(Args)]
pub struct Compare {
    #[command(flatten)]
    pub variants: Variants,
    /// Add the JDK's own java, HotSpot, as a variant
    #[arg(long)]
    pub java: bool,
    /// Outline each hot call site in turn, and rank what each inline is worth
    #[arg(long, conflicts_with_all = ["variant", "vary", "java"])]
    pub each_site: bool,
    /// How many call sites --each-site tries
    #[arg(long, value_name = "N", default_value_t = 6, value_parser = value_parser!(u16).range(1..))]
    pub sites: u16,
    /// Time one method without parameters, per call, instead of the whole program
    #[arg(long, value_name = "CLASS::METHOD")]
    pub bench: Option<String>,
    /// Take each run's time from the nanoseconds that the program prints after this word
    #[arg(long, value_name = "WORD", conflicts_with = "bench")]
    pub time_from: Option<String>,
    /// Timed processes for each variant, after one that warms the machine up
    #[arg(long, value_name = "N", default_value_t = 6, value_parser = value_parser!(u16).range(1..))]
    pub runs: u16,
    /// With --bench: iterations in each process that are not timed
    #[arg(long, value_name = "N", default_value_t = 5)]
    pub warmup: u16,
    /// With --bench: iterations in each process that are timed
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = value_parser!(u16).range(1..))]
    pub iterations: u16,
    /// With --bench: the milliseconds of one iteration
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = value_parser!(u32).range(1..))]
    pub iteration_ms: u32,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Growth {
    #[command(flatten)]
    pub variants: Variants,
    /// What to count nodes by
    #[arg(long, value_enum, default_value_t = By::Step)]
    pub by: By,
    /// Write every row as CSV
    #[arg(long, value_name = "FILE")]
    pub csv: Option<PathBuf>,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum By {
    Step,
    Callee,
    Kind,
}

/// What a subcommand looks at.
#[derive(Debug, PartialEq)]
pub enum Subject {
    /// A command line for `sunda`.
    Program(Vec<String>),
    Records(Vec<PathBuf>),
}

pub enum Parsed {
    Help(String),
    Command(Box<Command>, Subject),
}

/// Flags of the subcommand may be mixed with the VM's options. What follows the program's name is the program's.
pub fn parse(words: &[String], launcher: &dyn Launcher) -> Result<Parsed> {
    let mut definition = Command::command();
    definition.build();
    let subcommand = words.first().and_then(|name| definition.find_subcommand(name));
    let flag_named = |word: &str| {
        let name = if word == "-h" { "help" } else { word.strip_prefix("--")?.split('=').next()? };
        subcommand?.get_arguments().find(|flag| flag.get_long() == Some(name))
    };

    let mut rest = words.iter().cloned();
    let mut own: Vec<String> = ["sunda".into()].into_iter().chain(rest.next()).collect();
    let (mut program, mut records, mut is_named) = (Vec::new(), Vec::new(), false);
    while !is_named && let Some(word) = rest.next() {
        if let Some(flag) = flag_named(&word) {
            let needs_value = flag.get_action().takes_values() && !word.contains('=');
            own.push(word);
            own.extend(needs_value.then(|| rest.next()).flatten());
        } else if word.starts_with("--") && !launcher.knows_option(&word) {
            // The parser of flags suggests the closest of its own.
            own.push(word);
        } else if is_record(&word) && launcher.names_program(&[&program[..], std::slice::from_ref(&word)].concat()) {
            records.push(PathBuf::from(word));
        } else {
            program.push(word);
            is_named = launcher.names_program(&program);
        }
    }
    for argument in rest {
        if flag_named(&argument).is_some() {
            eprintln!("note: {argument} follows the program's name, so it is the program's argument");
        }
        program.push(argument);
    }

    let mut command = match Command::try_parse_from(own) {
        Ok(command) => Box::new(command),
        Err(error) if error.use_stderr() => return Err(Error::Verbatim(error.to_string().trim_end().into())),
        Err(help) => return Ok(Parsed::Help(help.to_string().trim_end().into())),
    };
    if let Command::Compare(Compare { bench: Some(method), .. }) = &mut *command
        && !is_named
        && records.is_empty()
    {
        program.push(method.split("::").next().unwrap_or_default().into());
    }
    let subject = match (program.first(), records.is_empty()) {
        (None, true) => {
            return Err(Error::Request(format!("name a program or a record. See 'sunda {} --help'.", words[0])));
        }
        (None, false) => Subject::Records(records),
        (Some(_), true) => Subject::Program(program),
        (Some(word), false) => return Err(Error::Request(format!("'{word}' does not apply to a saved record"))),
    };
    Ok(Parsed::Command(command, subject))
}

fn is_record(word: &str) -> bool {
    let first_byte = || {
        let mut byte = [0];
        std::fs::metadata(word).ok().filter(|found| found.is_file())?;
        std::fs::File::open(word).ok()?.read_exact(&mut byte).ok().map(|()| byte[0])
    };
    !word.starts_with('-') && (word.ends_with(".json") || first_byte() == Some(b'{'))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{NoLauncher, words};

    fn parsed(line: &str) -> (Command, Subject) {
        match parse(&words(line), &NoLauncher) {
            Ok(Parsed::Command(command, subject)) => (*command, subject),
            _ => panic!("{line}"),
        }
    }

    fn variants(line: &str) -> Vec<String> {
        let (Command::Compare(flags), _) = parsed(line) else { panic!("{line}") };
        flags.variants.expand().iter().map(|variant| variant.options.join(" ")).collect()
    }

    #[test]
    fn flags_mix_with_options_until_the_program_is_named() {
        let (command, subject) = parsed("explain -cp out --top 2 -Xbatch --json=x.json Main --top 9 y.json");
        assert_eq!(command.common().top, Some(2));
        assert_eq!(subject, Subject::Program(words("-cp out -Xbatch Main --top 9 y.json")));
    }

    #[test]
    fn flags_may_follow_records() {
        let (command, subject) = parsed("compare a.json b.json --json c.json");
        assert_eq!(command.common().json, Some("c.json".into()));
        assert_eq!(subject, Subject::Records(vec!["a.json".into(), "b.json".into()]));
    }

    #[test]
    fn a_benchmark_names_its_own_class() {
        assert_eq!(parsed("compare -cp out --bench p.A::b").1, Subject::Program(words("-cp out p.A")));
    }

    #[test]
    fn variants_multiply() {
        assert_eq!(variants("compare Main"), [""; 0]);
        assert_eq!(variants("compare --variant -Xint Main"), ["", "-Xint"]);
        assert_eq!(variants("compare --variant '' --variant '' Main"), ["", ""]);
        assert_eq!(
            variants("compare --variant '-Xbatch -ea' --vary policy=c2,j9 --vary MaxInlineSize=1 Main"),
            ["-Xbatch -ea --inliner=c2 -XX:MaxInlineSize=1", "-Xbatch -ea --inliner=j9 -XX:MaxInlineSize=1"]
        );
    }

    #[test]
    fn mistakes_are_named() {
        let message = |line| parse(&words(line), &NoLauncher).err().unwrap().to_string();
        assert!(message("compare --vary NodeBudget Main").contains("values separated by commas"));
        assert!(message("compare --variant Other Main").contains("must be an option"));
        assert!(message("compare --runs 0 Main").contains("--runs"));
        assert!(message("growth --by size Main").contains("callee"));
        assert!(message("explain a.json -Xbatch").contains("does not apply"));
        assert!(message("explain -Xbatch a.json").contains("does not apply"));
        assert!(message("explain --htlm x Main").contains("--html"));
        assert!(message("explain").contains("name a program"));
    }
}
