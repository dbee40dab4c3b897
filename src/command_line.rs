//! The command line: options up to the program's name, then the program's own arguments.

use std::collections::VecDeque;

use sunda_jdk::Jdk;
use sunda_runtime::Options;

use crate::expansion::{Arguments, read_argument_file};
use crate::{Result, class_path, vm_options};

pub enum Program {
    Class(String),
    Jar(String),
    /// `module` or `module/class`.
    Module(String),
    Source(String),
}

impl Program {
    pub fn as_typed(&self) -> &str {
        let (Program::Class(text) | Program::Jar(text) | Program::Module(text) | Program::Source(text)) = self;
        text
    }
}

/// What is printed in place of running a program.
#[derive(Clone, Copy)]
pub enum Query {
    Help,
    ExtraHelp,
    Version,
}

/// As with `java`, options with two dashes print to standard output, and those with one to standard error.
#[derive(Clone, Copy)]
pub enum Stream {
    Output,
    Error,
}

/// How the class library learns of an option that takes a value.
#[derive(Clone, Copy)]
enum Property {
    /// The last value wins.
    Single(&'static str),
    /// Each value gets this name and a number.
    Numbered(&'static str),
}

/// Each option of the module system, its property, and whether `javac` needs it too.
const MODULE_OPTIONS: [(&str, Property, bool); 11] = [
    ("--module-path", Property::Single("jdk.module.path"), true),
    ("--upgrade-module-path", Property::Single("jdk.module.upgrade.path"), true),
    ("--limit-modules", Property::Single("jdk.module.limitmods"), true),
    ("--add-modules", Property::Numbered("jdk.module.addmods"), true),
    ("--add-exports", Property::Numbered("jdk.module.addexports"), true),
    ("--add-opens", Property::Numbered("jdk.module.addopens"), false),
    ("--add-reads", Property::Numbered("jdk.module.addreads"), false),
    ("--patch-module", Property::Numbered("jdk.module.patch"), false),
    ("--enable-native-access", Property::Numbered("jdk.module.enable.native.access"), false),
    ("--illegal-native-access", Property::Single("jdk.module.illegal.native.access"), false),
    ("--sun-misc-unsafe-memory-access", Property::Single("sun.misc.unsafe.memory.access"), false),
];

#[derive(Default)]
pub struct CommandLine {
    pub options: Options,
    pub jdk: Option<String>,
    pub class_path: Option<String>,
    pub query: Option<(Query, Stream)>,
    pub show_version: Option<Stream>,
    pub program: Option<Program>,
    pub arguments: Vec<String>,
    runs_jar: bool,
    source_version: Option<String>,
    javac_module_options: Vec<String>,
}

/// The arguments yet to be read. An `@argfile` is expanded when it is reached, so the program's own are left alone.
struct Words {
    rest: VecDeque<String>,
    /// How many at the front came from a file, and so are not expanded again.
    from_file: usize,
    expands_files: bool,
}

impl Words {
    fn new(words: Vec<String>, expands_files: bool) -> Words {
        Words { rest: words.into(), from_file: 0, expands_files }
    }

    fn next(&mut self) -> Result<Option<String>> {
        while let Some(word) = self.rest.pop_front() {
            let may_expand = self.expands_files && self.from_file == 0;
            self.from_file = self.from_file.saturating_sub(1);
            match word.strip_prefix('@').filter(|path| may_expand && !path.is_empty()) {
                None => return Ok(Some(word)),
                Some(escaped) if escaped.starts_with('@') => return Ok(Some(escaped.into())),
                Some(path) => {
                    let words = read_argument_file(path)?;
                    self.from_file = words.len();
                    words.into_iter().rev().for_each(|word| self.rest.push_front(word));
                }
            }
        }
        Ok(None)
    }
}

impl CommandLine {
    pub fn parse(arguments: Arguments) -> Result<CommandLine> {
        let mut command = CommandLine::default();
        command.parse_variable(arguments.defaults)?;
        let mut words = Words::new(arguments.command_line, true);
        while command.program.is_none()
            && command.query.is_none()
            && let Some(word) = words.next()?
        {
            if word.starts_with('-') {
                command.parse_option(&word, &mut words)?;
            } else {
                command.program = Some(command.program_named(word));
            }
        }
        if command.runs_jar && command.program.is_none() && command.query.is_none() {
            return Err("Error: -jar requires jar file specification".into());
        }
        command.arguments = words.rest.into();
        command.parse_variable(arguments.overrides)?;
        vm_options::check_heap(&command.options)?;
        Ok(command)
    }

    fn parse_variable(&mut self, options: Vec<String>) -> Result<()> {
        let mut words = Words::new(options, false);
        while let Some(option) = words.next()? {
            self.parse_option(&option, &mut words)?;
        }
        Ok(())
    }

    fn program_named(&self, word: String) -> Program {
        if self.runs_jar {
            Program::Jar(word)
        } else if self.source_version.is_some() || word.ends_with(".java") {
            Program::Source(word)
        } else {
            Program::Class(word)
        }
    }

    fn parse_option(&mut self, option: &str, words: &mut Words) -> Result<()> {
        let is_long = option.starts_with("--");
        let (name, attached) = option.split_once('=').filter(|_| is_long).unzip();
        let name = name.unwrap_or(option);
        let mut value = |what: &str| match attached {
            Some(value) => Ok(value.to_owned()),
            None => words.next()?.ok_or_else(|| format!("Error: {name} requires {what}")),
        };
        let stream = if is_long { Stream::Output } else { Stream::Error };
        match name {
            "-cp" | "-classpath" | "--class-path" => self.class_path = Some(value("class path specification")?),
            "-m" | "--module" => self.program = Some(Program::Module(value("module id")?)),
            "--source" => self.source_version = Some(value("source version")?),
            "--jdk" => self.jdk = Some(value("a JDK's directory")?),
            "-jar" => self.runs_jar = true,
            "-h" | "-?" | "-help" | "--help" => self.query = Some((Query::Help, stream)),
            "-X" | "--help-extra" => self.query = Some((Query::ExtraHelp, stream)),
            "-version" | "--version" => self.query = Some((Query::Version, stream)),
            "-showversion" | "--show-version" => self.show_version = Some(stream),
            "--disable-@files" => words.expands_files = false,
            _ => {
                let long_name = if name == "-p" { "--module-path" } else { name };
                if let Some(&known) = MODULE_OPTIONS.iter().find(|known| known.0 == long_name) {
                    self.add_module_option(known, value("a value")?);
                } else if let Some(path) = option.strip_prefix("-Djava.class.path=") {
                    self.class_path = Some(path.into());
                } else {
                    vm_options::apply(option, &mut self.options, self.jdk.as_deref())?;
                    self.options.vm_arguments.push(option.into());
                }
            }
        }
        Ok(())
    }

    fn add_module_option(&mut self, (name, property, for_javac): (&str, Property, bool), value: String) {
        let key = match property {
            Property::Single(key) => key.to_owned(),
            Property::Numbered(prefix) => {
                let earlier = self.options.properties.iter().filter(|(key, _)| key.starts_with(prefix));
                format!("{prefix}.{}", earlier.count())
            }
        };
        let option = format!("{name}={value}");
        self.javac_module_options.extend(for_javac.then(|| option.clone()));
        self.options.vm_arguments.push(option);
        self.options.properties.push((key, value));
    }

    /// The class path from the options, else from `CLASSPATH`, with its wildcards expanded.
    pub fn take_class_path(&mut self) -> Option<String> {
        let given = self.class_path.take().or_else(|| std::env::var("CLASSPATH").ok());
        given.map(|path| class_path::expand_wildcards(&path))
    }

    /// What these options mean for compiling a source program.
    pub fn javac_options(&self, jdk: &Jdk) -> Vec<String> {
        let mut options = self.javac_module_options.clone();
        let preview_version = self.options.enable_preview.then(|| jdk.feature.to_string());
        options.extend(self.source_version.clone().or(preview_version).map(|version| format!("--source={version}")));
        options.extend(self.options.enable_preview.then(|| "--enable-preview".into()));
        options
    }
}
