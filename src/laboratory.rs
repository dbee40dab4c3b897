//! What `explain`, `compare` and `growth` need from the launcher.

use std::cell::RefCell;

use sunda_jdk::Jdk;
use sunda_lab::{Launch, Launcher, Main};

use crate::command_line::{CommandLine, Program};
use crate::expansion::Arguments;
use crate::{Result, source};

/// Runs a subcommand, and returns what it has to say.
pub fn run(words: &[String]) -> Result<String> {
    sunda_lab::run(words, &Laboratory::default()).map_err(|error| error.to_string())
}

#[derive(Default)]
struct Laboratory {
    /// Classes that could not be cached last as long as this does.
    compiled: RefCell<Option<source::Compiled>>,
}

/// The options in the environment are left for the child processes, which read them themselves.
fn parse(words: &[String]) -> Result<CommandLine> {
    CommandLine::parse(Arguments { defaults: Vec::new(), command_line: words.to_vec(), overrides: Vec::new() })
}

impl Launcher for Laboratory {
    fn knows_option(&self, word: &str) -> bool {
        !parse(&[word.into()]).is_err_and(|message| message.starts_with("Unrecognized option"))
    }

    fn names_program(&self, words: &[String]) -> bool {
        parse(words).is_ok_and(|command| command.program.is_some())
    }

    fn prepare(&self, words: &[String]) -> Result<Launch> {
        let mut command = parse(words)?;
        let jdk = Jdk::find(command.jdk.as_deref())?;
        let mut class_path = command.take_class_path();
        let (main, source) = match command.program.take().ok_or("Error: name a program or a record")? {
            Program::Class(name) => (Main::Class(name), None),
            Program::Jar(path) => (Main::Jar(path), None),
            Program::Module(name) => (Main::Module(name), None),
            Program::Source(file) => {
                let compiled =
                    source::compile(file.as_ref(), &jdk, class_path.as_deref(), &command.javac_options(&jdk))?;
                class_path = Some(compiled.class_path(class_path.as_deref()));
                let main = Main::Class(compiled.main_class.clone());
                self.compiled.replace(Some(compiled));
                (main, Some(file.into()))
            }
        };
        Ok(Launch {
            sunda: std::env::current_exe().map_err(|error| format!("Error: cannot find sunda itself: {error}"))?,
            java_home: jdk.home,
            java_version: jdk.version,
            options: command.options.vm_arguments,
            class_path,
            main,
            arguments: command.arguments,
            source,
        })
    }
}
