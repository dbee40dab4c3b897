//! `-XX:CompileCommand`: what to inline or compile, method by method.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use sunda_record::Pattern;

use super::{OptionError, Options};
use crate::MethodInfo;

/// What a compile command asks for the methods that it matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub enum Directive {
    Inline,
    DontInline,
    /// They are neither optimized nor inlined.
    Exclude,
    /// No other method is optimized.
    CompileOnly,
}

/// One `-XX:CompileCommand`.
#[derive(Clone, Debug)]
pub(super) struct Command {
    directive: Directive,
    pattern: Pattern,
    /// Narrows an inlining directive to the calls at one bytecode index of matching callers.
    call_site: Option<(Pattern, u32)>,
    text: String,
    matched: Arc<AtomicBool>,
}

fn matches(pattern: &Pattern, info: &MethodInfo<'_>) -> bool {
    pattern.matches(&info.class_file.name, &info.method.name, &info.method.descriptor)
}

impl Options {
    /// `DIRECTIVE,PATTERN`, and for one call site `DIRECTIVE,PATTERN,CALLER@BCI`.
    pub(super) fn add_command(&mut self, text: &str) -> Result<(), OptionError> {
        let bad = || OptionError::BadValue {
            name: "CompileCommand".into(),
            value: text.into(),
            expected: "inline, dontinline, exclude or compileonly, then ,PATTERN and perhaps ,CALLER@BCI".into(),
        };
        let site =
            |site: &str| site.split_once('@').and_then(|(name, bci)| Some((Pattern::new(name), bci.parse().ok()?)));
        let parts: Vec<&str> = text.split([',', ' ', '\t']).filter(|part| !part.is_empty()).collect();
        let (pattern, call_site) = match parts[..] {
            // HotSpot echoes its commands unless told this. Sunda never does.
            ["quiet"] => return Ok(()),
            [_, pattern] => (Pattern::new(pattern), None),
            [_, pattern, caller] if caller.contains('@') => {
                (Pattern::new(pattern), Some(site(caller).ok_or_else(bad)?))
            }
            [_, class, name] => (Pattern::new(&format!("{class}::{name}")), None),
            _ => return Err(bad()),
        };
        let directive = parts[0].parse().map_err(|_| bad())?;
        self.commands.push(Command { directive, pattern, call_site, text: text.into(), matched: Arc::default() });
        Ok(())
    }

    pub(super) fn add_command_file(&mut self, path: &str) -> Result<(), OptionError> {
        let text = std::fs::read_to_string(path)
            .map_err(|error| OptionError::Unreadable { path: path.into(), problem: error.to_string() })?;
        let lines = text.trim_start_matches('\u{feff}').lines().filter_map(|line| line.split('#').next());
        lines.map(str::trim).filter(|line| !line.is_empty()).try_for_each(|line| self.add_command(line))
    }

    /// The directives that match a method, last first. `call_site` is the caller and the index of its invoke.
    pub(crate) fn directives(
        &self,
        method: &MethodInfo<'_>,
        call_site: Option<(&MethodInfo<'_>, u32)>,
    ) -> Vec<Directive> {
        let applies = |command: &&Command| {
            let here =
                |(pattern, at): &(Pattern, u32)| call_site.is_some_and(|(by, bci)| bci == *at && matches(pattern, by));
            matches(&command.pattern, method) && command.call_site.as_ref().is_none_or(here)
        };
        let matching = self.commands.iter().rev().filter(applies);
        matching
            .inspect(|command| command.matched.store(true, Ordering::Relaxed))
            .map(|command| command.directive)
            .collect()
    }

    /// Whether the compile commands let the optimizer compile a method.
    pub fn may_compile(&self, method: &MethodInfo<'_>) -> bool {
        let found = self.directives(method, None);
        let restricted = self.commands.iter().any(|command| command.directive == Directive::CompileOnly);
        !found.contains(&Directive::Exclude) && (!restricted || found.contains(&Directive::CompileOnly))
    }

    /// The compile commands that have matched no method that the optimizer met, to be reported at exit.
    pub fn unmatched_commands(&self) -> impl Iterator<Item = &str> {
        self.commands.iter().filter(|command| !command.matched.load(Ordering::Relaxed)).map(|command| &*command.text)
    }
}
