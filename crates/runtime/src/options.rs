//! What the command line can ask of the runtime.

use std::path::PathBuf;

use crate::jit::JitOptions;

/// The settings of one run.
#[derive(Debug, Default)]
pub struct Options {
    pub java_home: PathBuf,
    /// System properties, later ones winning. The class path and module options arrive here, as with `java`:
    /// `java.class.path`, `jdk.module.path`, `jdk.module.addopens.0` and so on.
    pub properties: Vec<(String, String)>,
    /// The options as typed, for `RuntimeMXBean.getInputArguments`.
    pub vm_arguments: Vec<String>,
    /// `-Xmx`. The default is a quarter of the machine's memory. Either is capped by the size of the address map.
    pub max_heap_bytes: Option<u64>,
    /// `-Xms`
    pub initial_heap_bytes: Option<u64>,
    /// `-Xss`
    pub stack_bytes: Option<usize>,
    /// `-XX:ActiveProcessorCount`
    pub processor_count: Option<i32>,
    /// `-XX:+ExitOnOutOfMemoryError`
    pub exit_on_out_of_memory: bool,
    /// `-XX:-ShowCodeDetailsInExceptionMessages`
    pub plain_null_pointer_messages: bool,
    pub assertions: Assertions,
    /// `--enable-preview`
    pub enable_preview: bool,
    /// `-Xverify:none`
    pub skip_verification: bool,
    /// `-verbose:class`
    pub log_class_loading: bool,
    /// `-verbose:gc`
    pub log_collections: bool,
    /// `--stress=gc`: collect very often, and verify the heap each time.
    pub stress_collector: bool,
    /// `-Xshare:off`: boot the class library instead of starting from a snapshot.
    pub without_snapshot: bool,
    pub jit: JitOptions,
}

impl Options {
    /// How many processors the program is told that it has.
    pub fn processors(&self) -> i32 {
        self.processor_count.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from) as i32)
    }
}

/// Which classes run their `assert` statements.
#[derive(Debug, Default)]
pub struct Assertions {
    /// `-ea`
    pub user: bool,
    /// `-esa`
    pub system: bool,
    /// `-ea:Name` and `-da:Name`, in order, with dots.
    pub classes: Vec<(String, bool)>,
    /// `-ea:name...` and `-da:name...`, in order, without the three dots.
    pub packages: Vec<(String, bool)>,
}

impl Assertions {
    /// Whether assertions are on in the class with this dotted name. The most specific option wins, then the last.
    pub fn enabled_in(&self, class_name: &str, is_system_class: bool) -> bool {
        let last =
            |list: &[(String, bool)], name: &str| list.iter().rfind(|(given, _)| given == name).map(|found| found.1);
        let enclosing = class_name.rmatch_indices('.').map(|(end, _)| &class_name[..end]);
        let mut packages = enclosing.chain((!class_name.contains('.')).then_some(""));
        last(&self.classes, class_name)
            .or_else(|| packages.find_map(|package| last(&self.packages, package)))
            .unwrap_or(if is_system_class { self.system } else { self.user })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_assertion_option_wins() {
        let assertions = Assertions {
            classes: vec![("a.b.Loud".into(), true)],
            packages: vec![("a".into(), true), ("a.b".into(), false), (String::new(), true)],
            ..Assertions::default()
        };
        let enabled = |name| assertions.enabled_in(name, false);
        assert_eq!(
            ["a.b.Loud", "a.b.c.Quiet", "a.Top", "Unnamed", "z.Other"].map(enabled),
            [true, false, true, true, false]
        );
    }
}
