//! What `--help`, `--help-extra` and `--version` print.

use sunda_jdk::Jdk;
use sunda_runtime::Options;

use crate::Result;

pub fn usage() -> String {
    include_str!("usage.txt").trim_end().into()
}

/// The names of the options that a help text mentions.
pub fn options_in(text: &str) -> impl Iterator<Item = &str> {
    text.split([' ', '\n', ',', '=']).filter(|word| word.starts_with('-')).map(|word| word.trim_end_matches("SIZE"))
}

/// The names that may follow `-XX:`.
pub fn flag_names() -> Vec<&'static str> {
    Options::default().jit.describe().into_iter().map(|option| option.name).collect()
}

pub fn tuning_options() -> String {
    let describe = Options::default().jit.describe().into_iter().map(|option| {
        let spelling = match &*option.value {
            "true" => format!("+{}", option.name),
            "false" => format!("-{}", option.name),
            value => format!("{}={value}", option.name),
        };
        format!("  -XX:{spelling}\n        {}", option.help)
    });
    format!("The compiler's options, with their defaults:\n{}", describe.collect::<Vec<_>>().join("\n"))
}

pub fn version(jdk: Result<Jdk>) -> String {
    let library = jdk.map(|jdk| format!("class library: JDK {} in {}", jdk.version, jdk.home.display()));
    format!("sunda {}\n{}", env!("CARGO_PKG_VERSION"), library.unwrap_or_else(|problem| problem))
}
