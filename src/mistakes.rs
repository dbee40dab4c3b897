//! Guessing what a mistaken command meant.

use std::path::Path;

use sunda_classfile::ClassFile;

use crate::Result;

/// How alike two options must be, from 0 to 1, for one to be suggested for the other.
const MIN_SIMILARITY: f64 = 0.7;

/// The known option that is most like `typed`, if any is close.
pub fn closest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |option: &str| option.trim_start_matches('-').to_ascii_lowercase();
    let similarity = |option| strsim::normalized_damerau_levenshtein(&plain(typed), &plain(option));
    let close =
        known.into_iter().map(|option| (similarity(option), option)).filter(|(score, _)| *score >= MIN_SIMILARITY);
    close.max_by(|left, right| left.0.total_cmp(&right.0)).map(|(_, option)| option)
}

/// Refuses a file that was given in place of a class name, with the command that runs it.
pub fn check_main_class(name: &str, has_class_path: bool) -> Result<()> {
    let correction = if name.ends_with(".jar") && Path::new(name).is_file() {
        Some(format!("-jar {}", quoted(name)))
    } else if name.ends_with(".class") {
        command_for(name).map(|(_, command)| command)
    } else if name.contains('/') && !has_class_path {
        command_for(&format!("{name}.class")).filter(|(class, _)| class != name).map(|(_, command)| command)
    } else {
        None
    };
    match correction {
        Some(command) => Err(format!("Error: Could not find or load main class {name}\nTo run it: sunda {command}")),
        None => Ok(()),
    }
}

/// The name of the class in a file, and the arguments that run it.
fn command_for(file: &str) -> Option<(String, String)> {
    let class = ClassFile::parse(&std::fs::read(file).ok()?).ok()?.name;
    let absolute = Path::new(file).canonicalize().ok()?.to_string_lossy().into_owned();
    let suffix = format!("{class}.class");
    let root = file.strip_suffix(&suffix).or_else(|| absolute.strip_suffix(&suffix))?;
    let option = if root.is_empty() { String::new() } else { format!("-cp {} ", quoted(root.trim_end_matches('/'))) };
    Some((class.to_string(), option + &quoted(&class.replace('/', "."))))
}

/// A word as a shell needs it.
fn quoted(word: &str) -> String {
    shlex::try_quote(word).expect("an argument holds no NUL").into()
}
