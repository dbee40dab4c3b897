//! The optimizer's options, each settable by the name that the command line uses.

mod commands;

use std::str::FromStr;

use strum::{Display, EnumString, VariantNames};

use self::commands::Command;
pub use self::commands::Directive;

/// Why an option was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OptionError {
    /// No option has this name. [`Options::describe`] lists those that exist.
    #[error("Unrecognized VM option '{0}'")]
    Unknown(String),
    #[error("Improperly specified VM option '{name}={value}': expected {expected}")]
    BadValue { name: String, value: String, expected: String },
    #[error("Cannot read the CompileCommandFile {path}: {problem}")]
    Unreadable { path: String, problem: String },
}

trait Value: FromStr {
    fn expected() -> String;

    fn is_allowed(&self) -> bool {
        true
    }
}

impl Value for bool {
    fn expected() -> String {
        "true or false".into()
    }
}

impl Value for u32 {
    fn expected() -> String {
        "a whole number that is not negative".into()
    }
}

impl Value for f32 {
    fn expected() -> String {
        "a number that is not negative".into()
    }

    fn is_allowed(&self) -> bool {
        self.is_finite() && *self >= 0.0
    }
}

impl Value for PolicyName {
    fn expected() -> String {
        one_of(Self::VARIANTS)
    }
}

impl Value for J9Scaling {
    fn expected() -> String {
        one_of(Self::VARIANTS)
    }
}

fn one_of(names: &[&str]) -> String {
    format!("one of: {}", names.join(" "))
}

fn parse<T: Value>(name: &str, value: &str) -> Result<T, OptionError> {
    let bad = || OptionError::BadValue { name: name.into(), value: value.into(), expected: T::expected() };
    value.parse().ok().filter(T::is_allowed).ok_or_else(bad)
}

/// Who decides what to inline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum PolicyName {
    /// The best benefit for the cost first.
    Priority,
    /// A model of HotSpot's C2.
    C2,
    /// A model of OpenJ9's call-site weighing.
    J9,
    /// Nothing is inlined.
    None,
}

/// How the `j9` policy scales the size of a hot callee.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum J9Scaling {
    Original,
    PerCall,
    Reciprocal,
    Log,
}

/// An option, for help texts and suggestions.
#[derive(Clone, Debug)]
pub struct OptionInfo {
    pub name: &'static str,
    /// Its current value. A flag's is `true` or `false`.
    pub value: String,
    pub help: &'static str,
}

macro_rules! options {
    ($(#[doc = $help:literal] $name:literal $field:ident: $type:ty = $default:expr,)*) => {
        /// Everything that steers a compilation.
        #[derive(Clone, Debug)]
        pub struct Options {
            $(#[doc = $help] pub $field: $type,)*
            commands: Vec<Command>,
        }

        impl Default for Options {
            fn default() -> Options {
                Options { $($field: $default,)* commands: Vec::new() }
            }
        }

        impl Options {
            /// Sets an option by name: `Inliner` is `--inliner`, and `J9Scaling` is `--j9-scaling`.
            pub fn set(&mut self, name: &str, value: &str) -> Result<(), OptionError> {
                match name {
                    $($name => self.$field = parse(name, value)?,)*
                    "CompileCommand" => self.add_command(value)?,
                    "CompileCommandFile" => self.add_command_file(value)?,
                    _ => return Err(OptionError::Unknown(name.into())),
                }
                Ok(())
            }

            /// Every option that [`Options::set`] takes.
            pub fn describe(&self) -> Vec<OptionInfo> {
                let info = |name, value, help: &'static str| OptionInfo { name, value, help: help.trim() };
                vec![
                    $(info($name, self.$field.to_string(), $help),)*
                    info("CompileCommand", String::new(), "inline, dontinline, exclude or compileonly, then ,PATTERN."),
                    info("CompileCommandFile", String::new(), "A file of compile commands, one a line."),
                ]
            }
        }
    };
}

options! {
    /// Inline calls.
    "Inline" inline: bool = true,
    /// The inlining policy: priority, c2, j9 or none.
    "Inliner" inliner: PolicyName = PolicyName::Priority,
    /// Remove allocations that do not escape.
    "DoEscapeAnalysis" escape_analysis: bool = true,
    /// Copy short stretches of code where a merge would force an object to exist.
    "DuplicateTails" duplicate_tails: bool = true,
    /// The longest array that escape analysis takes apart.
    "EliminateAllocationArraySizeLimit" virtual_array_limit: u32 = 64,
    /// Move checks in front of loops.
    "UseLoopPredicate" hoist_checks: bool = true,
    /// Turn branches that are hard to predict into selects.
    "ConvertBranches" selects: bool = true,
    /// Unroll small counted loops.
    "UnrollLoops" unroll_loops: bool = true,
    /// Vectorize counted loops over arrays. It needs AVX2.
    "UseSuperWord" vectorize_loops: bool = true,
    /// Ask for the profiles of shared callees to be split by calling context.
    "SplitProfiles" split_profiles: bool = true,
    /// How often a site must have run before what it never did is left out.
    "MatureCount" mature_count: u32 = 40,
    /// Check the graph after every phase.
    "VerifyGraphs" verify_graphs: bool = cfg!(debug_assertions),
    /// Make every guard fail now and then. --stress=deopt sets this.
    "StressGuards" stress_guards: bool = false,
    /// Inline at random, in place of the policy. --stress=inline sets this.
    "StressInlining" stress_inlining: bool = false,
    /// How deep any inlining may go, forced or not.
    "MaxForceInlineLevel" max_force_inline_level: u32 = 100,
    /// The live nodes above which nothing more is inlined, forced or not.
    "LiveNodeCountInliningCutoff" live_node_cutoff: u32 = 40_000,
    /// How many times a method may be inlined into itself.
    "MaxRecursiveInlineLevel" max_recursive_inline_level: u32 = 1,
    /// priority: the live nodes that a graph may grow to.
    "NodeBudget" node_budget: u32 = 6_000,
    /// priority: the least benefit for each node, in an empty graph. It rises as the budget is spent.
    "MinInlinePriority" min_inline_priority: f32 = 0.02,
    /// priority: the same for a compilation that others are waiting for.
    "HurriedInlinePriority" hurried_inline_priority: f32 = 0.6,
    /// priority: the cost, in nodes, of a callee that is no bigger than a call to it.
    "TrivialCost" trivial_cost: u32 = 10,
    /// priority: the most receiver classes that one site tests for.
    "MaxReceivers" max_receivers: u32 = 8,
    /// priority: the least share of a site's receivers that earns a test, if not all can be tested for.
    "MinReceiverShare" min_receiver_share: f32 = 0.05,
    /// c2: the bytes of a callee that is always small enough.
    "MaxTrivialSize" max_trivial_size: u32 = 6,
    /// c2: the most bytes of a callee that is not hot.
    "MaxInlineSize" max_inline_size: u32 = 35,
    /// c2: the most bytes of a hot callee.
    "FreqInlineSize" freq_inline_size: u32 = 325,
    /// c2: the calls for each invocation of the caller that make a site hot.
    "InlineFrequencyRatio" inline_frequency_ratio: f32 = 0.25,
    /// c2: the calls for each invocation of the caller below which a site is refused.
    "MinInlineFrequencyRatio" min_inline_frequency_ratio: f32 = 0.0085,
    /// c2 and j9: how deep inlining may go unless it is forced.
    "MaxInlineLevel" max_inline_level: u32 = 15,
    /// c2: the most bytes of bytecode in one compilation.
    "DesiredMethodLimit" desired_method_limit: u32 = 8_000,
    /// c2: the nodes ever created above which only trivial callees are inlined.
    "NodeCountInliningCutoff" node_count_cutoff: u32 = 18_000,
    /// c2: past that cutoff, postpone a callee instead of refusing it.
    "DelayAfterInliningCutoff" delay_after_cutoff: bool = false,
    /// c2: the nodes of scaffolding that each inline is charged.
    "InlineScaffoldingNodes" scaffolding_nodes: u32 = 20,
    /// c2 and j9: the percentage of receivers at which one class of many earns a test.
    "TypeProfileMajorReceiverPercent" major_receiver_percent: u32 = 90,
    /// j9: the formula for hot callees: original, per-call, reciprocal or log.
    "J9Scaling" j9_scaling: J9Scaling = J9Scaling::Log,
    /// j9: the block frequency, of 10000, from which a callee's size is scaled down.
    "J9HotBorder" j9_hot_border: u32 = 9_000,
    /// j9: the block frequency below which a callee's size is divided by the frequency.
    "J9WarmBorder" j9_warm_border: u32 = 5_000,
    /// j9: the block frequency below which a callee's size is divided by the frequency's square.
    "J9ColdBorder" j9_cold_border: u32 = 1_500,
    /// j9: the greatest weight of a callee.
    "J9WeightLimit" j9_weight_limit: u32 = 150,
    /// j9: the most bytes of bytecode in one compilation.
    "J9SizeBudget" j9_size_budget: u32 = 12_000,
}

impl Options {
    /// Takes a command-line argument, and says whether it was one of the optimizer's.
    pub fn parse_argument(&mut self, argument: &str) -> Result<bool, OptionError> {
        let setting = match (argument.strip_prefix("-XX:"), argument.split_once('=')) {
            (Some(flag), None) if flag.starts_with('+') => (&flag[1..], "true"),
            (Some(flag), None) if flag.starts_with('-') => (&flag[1..], "false"),
            (Some(setting), _) => setting.split_once('=').unwrap_or((setting, "")),
            (None, Some(("--inliner", value))) => ("Inliner", value),
            (None, Some(("--j9-scaling", value))) => ("J9Scaling", value),
            _ => return Ok(false),
        };
        match self.set(setting.0, setting.1) {
            Err(OptionError::Unknown(_)) => Ok(false),
            result => result.map(|()| true),
        }
    }

    /// The policy in force.
    pub fn policy(&self) -> PolicyName {
        if self.inline { self.inliner } else { PolicyName::None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_sets_its_option() {
        let mut options = Options::default();
        for argument in ["-XX:-DoEscapeAnalysis", "-XX:MaxInlineSize=7", "--inliner=j9", "--j9-scaling=per-call"] {
            assert_eq!(options.parse_argument(argument), Ok(true));
        }
        assert!(!options.escape_analysis);
        assert_eq!((options.max_inline_size, options.inliner), (7, PolicyName::J9));
        assert_eq!(options.j9_scaling, J9Scaling::PerCall);
    }

    #[test]
    fn other_options_are_left_for_the_caller() {
        for argument in ["-XX:+PrintCompilation", "-Xmx1g", "--record=x", "-XX:"] {
            assert_eq!(Options::default().parse_argument(argument), Ok(false));
        }
    }

    #[test]
    fn a_bad_value_says_what_was_expected() {
        let message = |argument| Options::default().parse_argument(argument).unwrap_err().to_string();
        assert!(message("--inliner=graal").ends_with("expected one of: priority c2 j9 none"));
        assert!(message("-XX:MinInlinePriority=NaN").contains("a number"));
        assert!(message("-XX:+NodeBudget").contains("whole number"));
        assert!(message("-XX:CompileCommand=print,A::b").contains("dontinline"));
        assert!(message("-XX:CompileCommand=inline,A::b,C::d@x").contains("CALLER@BCI"));
    }
}
