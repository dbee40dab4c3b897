//! What the command line can ask of the JIT.

use std::path::PathBuf;

use sunda_optimizer::{OptionError, OptionInfo};
use sunda_record::Pattern;

/// When the optimizer runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// On hot methods, while the program carries on.
    #[default]
    Background,
    /// `-Xbatch`: on hot methods, while the thread that asked waits. A run's decisions then repeat.
    Batch,
    /// `-Xcomp`: as `Batch`, on every method when it is first called.
    Eager,
    /// `-Xint`
    Never,
}

/// The JIT's settings.
#[derive(Debug, Default)]
pub struct JitOptions {
    pub mode: Mode,
    pub optimizer: sunda_optimizer::Options,
    /// `-XX:+PrintCompilation`
    pub print_compilation: bool,
    /// `-XX:+PrintInlining`
    pub print_inlining: bool,
    /// `-XX:+DumpPerfMapAtExit`
    pub dump_perf_map: bool,
    /// `--record=FILE`
    pub record: Option<PathBuf>,
    /// `--record-graphs=PATTERN`: the methods whose graphs and generated code the record holds too.
    pub record_graphs: Vec<Pattern>,
    /// `--print-ir=PATTERN`
    pub print_ir: Vec<Pattern>,
    /// `--print-asm=PATTERN`
    pub print_assembly: Vec<Pattern>,
    /// `--stress=deopt`: keep invalidating the code that is running.
    pub stress_deoptimization: bool,
    /// `--stress=panic`: make every other compilation panic.
    pub stress_panics: bool,
    /// `--optimize-all=PATTERN`: the methods to optimize at exit, whether or not they have run.
    pub optimize_all: Vec<Pattern>,
}

impl JitOptions {
    /// Takes a command-line argument, and says whether it was one of the JIT's or the optimizer's.
    pub fn parse_argument(&mut self, argument: &str) -> Result<bool, OptionError> {
        let switch = argument.strip_prefix("-XX:").and_then(|flag| flag.split_at_checked(1));
        match (argument, switch, argument.split_once('=')) {
            ("-Xint", ..) => self.mode = Mode::Never,
            ("-Xbatch", ..) if self.mode == Mode::Background => self.mode = Mode::Batch,
            ("-Xbatch", ..) => {}
            ("-Xcomp", ..) => self.mode = Mode::Eager,
            ("-Xmixed", ..) => self.mode = Mode::Background,
            ("--stress=deopt", ..) => (self.stress_deoptimization, self.optimizer.stress_guards) = (true, true),
            ("--stress=inline", ..) => self.optimizer.stress_inlining = true,
            ("--stress=panic", ..) => self.stress_panics = true,
            (.., Some(("--optimize-all", pattern))) => self.optimize_all.push(Pattern::new(pattern)),
            (_, Some((sign @ ("+" | "-"), "PrintCompilation")), _) => self.print_compilation = sign == "+",
            (_, Some((sign @ ("+" | "-"), "PrintInlining")), _) => self.print_inlining = sign == "+",
            (_, Some((sign @ ("+" | "-"), "DumpPerfMapAtExit")), _) => self.dump_perf_map = sign == "+",
            (.., Some(("--record", path))) if !path.is_empty() => self.record = Some(path.into()),
            (.., Some(("--record-graphs", pattern))) => self.record_graphs.push(Pattern::new(pattern)),
            (.., Some(("--print-ir", pattern))) => self.print_ir.push(Pattern::new(pattern)),
            (.., Some(("--print-asm", pattern))) => self.print_assembly.push(Pattern::new(pattern)),
            _ => return self.optimizer.parse_argument(argument),
        }
        Ok(true)
    }

    /// Every `-XX:` option that [`JitOptions::parse_argument`] takes.
    pub fn describe(&self) -> Vec<OptionInfo> {
        let flags = [
            ("PrintCompilation", self.print_compilation, "Print a line for each compilation and invalidation."),
            ("PrintInlining", self.print_inlining, "Print each compilation's inlining decisions."),
            ("DumpPerfMapAtExit", self.dump_perf_map, "Write /tmp/perf-PID.map, which names compiled code for perf."),
        ];
        let own = flags.into_iter().map(|(name, value, help)| OptionInfo { name, value: value.to_string(), help });
        own.chain(self.optimizer.describe()).collect()
    }

    /// Whether a thread that asks for a compilation waits for it.
    pub fn waits(&self) -> bool {
        matches!(self.mode, Mode::Batch | Mode::Eager) || !self.optimize_all.is_empty()
    }
}
