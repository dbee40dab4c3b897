//! The `sunda` command: `java`'s command line, turned into the runtime's options and a program to run.

mod class_path;
mod command_line;
mod expansion;
mod help;
mod laboratory;
mod mistakes;
mod source;
mod vm_options;

use std::io::Write;
use std::process::ExitCode;

use sunda_jdk::{Jdk, Main};

use crate::command_line::{CommandLine, Program, Query, Stream};

/// What to tell the user before exiting with status 1, as `java` does when it cannot launch.
type Result<T> = std::result::Result<T, String>;

fn main() -> ExitCode {
    let arguments = std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
    launch(arguments.collect()).unwrap_or_else(|message| {
        print(Stream::Error, &message);
        ExitCode::FAILURE
    })
}

fn print(stream: Stream, text: &str) {
    // A reader that has gone away, as `head` does, is no error.
    let _ = match stream {
        Stream::Output => writeln!(std::io::stdout(), "{text}"),
        Stream::Error => writeln!(std::io::stderr(), "{text}"),
    };
}

fn launch(arguments: Vec<String>) -> Result<ExitCode> {
    if arguments.first().is_some_and(|first| sunda_lab::SUBCOMMANDS.contains(&&**first)) {
        print(Stream::Output, &laboratory::run(&arguments)?);
        return Ok(ExitCode::SUCCESS);
    }
    let mut command = CommandLine::parse(expansion::with_environment(arguments)?)?;
    let version = |command: &CommandLine| help::version(Jdk::find(command.jdk.as_deref()));
    if let Some(stream) = command.show_version {
        print(stream, &version(&command));
    }
    let program = match (command.query, command.program.take()) {
        (Some((query, stream)), _) => {
            let answer = match query {
                Query::Help => help::usage(),
                Query::ExtraHelp => help::tuning_options(),
                Query::Version => version(&command),
            };
            print(stream, &answer);
            return Ok(ExitCode::SUCCESS);
        }
        (None, Some(program)) => program,
        (None, None) => return Err(help::usage()),
    };
    run(command, program)
}

fn run(mut command: CommandLine, program: Program) -> Result<ExitCode> {
    let jdk = Jdk::find(command.jdk.as_deref())?;
    let given_path = command.take_class_path();
    let typed = std::iter::once(program.as_typed()).chain(command.arguments.iter().map(String::as_str));
    let mut properties = vec![
        ("sun.java.command".to_owned(), typed.collect::<Vec<_>>().join(" ")),
        ("sun.java.launcher".to_owned(), "SUN_STANDARD".to_owned()),
    ];

    // Classes that could not be cached last as long as this does.
    let compiled;
    let (main, class_path) = match program {
        Program::Class(name) => {
            mistakes::check_main_class(&name, given_path.is_some())?;
            (Main::Class(name), given_path.or_else(|| Some(".".to_owned())))
        }
        Program::Jar(path) => {
            std::fs::File::open(&path).map_err(|_| format!("Error: Unable to access jarfile {path}"))?;
            (Main::Jar(path.clone()), Some(path))
        }
        Program::Module(name) => {
            let module = name.split_once('/').map_or(&*name, |(module, _)| module);
            properties.push(("jdk.module.main".to_owned(), module.to_owned()));
            (Main::Module(name), given_path)
        }
        Program::Source(path) => {
            compiled = source::compile(path.as_ref(), &jdk, given_path.as_deref(), &command.javac_options(&jdk))?;
            (Main::Class(compiled.main_class.clone()), Some(compiled.class_path(given_path.as_deref())))
        }
    };
    properties.push(("java.class.path".to_owned(), class_path.unwrap_or_default()));

    let mut options = command.options;
    options.java_home = jdk.home;
    options.properties.extend(properties);
    Ok(ExitCode::from(sunda_jdk::run(options, main, command.arguments) as u8))
}
