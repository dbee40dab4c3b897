//! How names and quantities are written.

use sunda_record::{Binding, Compilation, Decision, Fate, Measure, Site};

/// How many of a site's receivers are named.
const NAMED_RECEIVERS: usize = 3;
const LIBRARY_PACKAGES: [&str; 5] = ["java.", "javax.", "jdk.", "sun.", "com.sun."];

/// The class and the name of `pkg.Class::name`.
pub fn split(method: &str) -> (&str, &str) {
    method.rsplit_once("::").unwrap_or((method, ""))
}

/// A class's name without the suffix that makes a hidden class unique, which differs from run to run.
fn without_suffix(class: &str) -> &str {
    let at = ["/0x", ".0x", "+0x"].into_iter().filter_map(|mark| class.find(mark)).min();
    &class[..at.unwrap_or(class.len())]
}

/// A method's name as it is in every run.
pub fn stable(method: &str) -> String {
    let (class, name) = split(method);
    format!("{}::{name}", without_suffix(class))
}

/// A pattern that matches the method in any run.
pub fn pattern(method: &str) -> String {
    if stable(method) != method { stable(method).replace("::", "*::") } else { method.into() }
}

pub fn is_library(method: &str) -> bool {
    LIBRARY_PACKAGES.iter().any(|package| method.starts_with(package))
}

/// A class or method without its package.
pub fn short(name: &str) -> String {
    let (class, member) = split(name);
    let class = without_suffix(class).rsplit(['.', '/']).next().unwrap_or(class);
    if member.is_empty() { class.into() } else { format!("{class}::{member}") }
}

/// Any text, with `pkg.Class` as `Class` throughout.
pub fn without_packages(text: &str) -> String {
    fn shorten(word: &str) -> &str {
        let is_package =
            |part: &&str| part.starts_with(char::is_lowercase) && part.ends_with('.') && !part.contains(':');
        let rest = &word[word.split_inclusive('.').take_while(is_package).map(str::len).sum()..];
        if rest.starts_with(char::is_uppercase) { rest } else { word }
    }
    text.split_inclusive([' ', '(']).map(shorten).collect()
}

/// A nested class's own name, if it has one.
fn innermost(class: &str) -> String {
    let class = short(class);
    let own =
        class.rsplit_once('$').filter(|(outer, own)| !outer.ends_with('$') && own.starts_with(char::is_uppercase));
    own.map_or(class.clone(), |(_, own)| own.into())
}

/// What follows a name that stands for several.
pub fn copies(number: usize) -> String {
    if number > 1 { format!(" ×{}", count(number)) } else { String::new() }
}

pub fn compiled(compilation: &Compilation) -> String {
    let entry = compilation.osr_bci.map(|bci| format!(", loop at {bci}")).unwrap_or_default();
    format!("{}{entry}", stable(&compilation.method))
}

/// A place in a method: its line if the class has lines, else its bytecode index.
pub fn place(method: &str, line: Option<u16>, bci: u32) -> String {
    line.map_or_else(|| format!("{} @{bci}", short(method)), |line| format!("{} line {line}", short(method)))
}

/// Replaces the characters that a terminal would obey or that XML forbids.
pub fn printable(text: &str) -> String {
    text.replace(|it: char| it.is_control() || matches!(it, '\u{fffe}' | '\u{ffff}'), "\u{fffd}")
}

pub fn decision(site: &Site) -> &'static str {
    match site.decision {
        Decision::Inlined => "inlined",
        Decision::Intrinsic => "intrinsic",
        Decision::Refused if site.forced => "OVERRULED",
        Decision::Refused => "REFUSED",
        Decision::Removed => "unreachable",
    }
}

/// A site's reason, with its value and limit.
pub fn reason(site: &Site) -> String {
    let overruled = if site.forced && site.decision == Decision::Refused { "forced, but " } else { "" };
    let number =
        |number: f64| if number.fract() == 0.0 && number >= 0.0 { count(number as u64) } else { rounded(number) };
    let measure = site.measure.as_ref().map_or_else(String::new, |Measure { value, limit, option }| {
        format!(
            " ({}; {} {})",
            number(*value),
            if site.reason.contains(option) { "limit" } else { option },
            number(*limit)
        )
    });
    format!("{overruled}{}{measure}", site.reason)
}

/// How a call's target was found, and what the profile saw there. Empty for a call with one possible target.
pub fn binding(site: &Site, with_receivers: bool) -> String {
    let how = match site.binding {
        Binding::Direct => return String::new(),
        Binding::ExactType => "exact type",
        Binding::Hierarchy => "no override",
        Binding::Guarded => "guarded",
        Binding::Handle => "constant handle",
        Binding::Virtual => "virtual",
    };
    let named = site.receivers.iter().take(NAMED_RECEIVERS);
    let mut seen: Vec<String> =
        named.map(|it| format!("{} {}", innermost(&it.class), percent(it.share.into()))).collect();
    seen.extend((site.receivers.len() > NAMED_RECEIVERS).then(|| "…".into()));
    if seen.is_empty() || !with_receivers { how.into() } else { format!("{how}: {}", seen.join(", ")) }
}

pub fn fate(fate: Fate) -> &'static str {
    match fate {
        Fate::Removed => "removed",
        Fate::Sunk => "sunk",
        Fate::Kept => "kept",
    }
}

/// A whole number with its thousands marked.
pub fn count(number: impl TryInto<u64>) -> String {
    indicatif::HumanCount(number.try_into().unwrap_or(u64::MAX)).to_string()
}

/// `1 call`, `2 calls`.
pub fn counted(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

pub fn percent(share: f64) -> String {
    if share > 0.0 && share < 0.005 { "<1%".into() } else { format!("{:.0}%", share * 100.0 + 0.0) }
}

/// About three significant digits, or more if they are before the point.
pub fn rounded(number: f64) -> String {
    match number.abs() {
        99.95.. => format!("{}{}", if number < 0.0 { "-" } else { "" }, count(number.abs().round() as u64)),
        9.995.. => format!("{number:.1}"),
        0.0 | 0.1.. => format!("{number:.2}"),
        _ => format!("{number:.4}"),
    }
}

/// How often something runs for each entry to the compiled method.
pub fn frequency(frequency: f32) -> String {
    match frequency {
        0.0 => "0".into(),
        ..0.005 => "<0.01".into(),
        ..1.0 => format!("{frequency:.2}"),
        _ => rounded(frequency.into()),
    }
}

/// The unit that suits a quantity, of units that each hold a thousand of the last, and its size.
fn unit(quantity: f64, units: [&'static str; 4]) -> (&'static str, f64) {
    let sizes = units.into_iter().zip([1.0, 1e3, 1e6, 1e9]);
    sizes.rev().find(|(_, size)| quantity.abs() >= size * 0.9995).unwrap_or((units[0], 1.0))
}

pub fn time_unit(nanoseconds: f64) -> (&'static str, f64) {
    unit(nanoseconds, ["ns", "µs", "ms", "s"])
}

pub fn time(nanoseconds: f64) -> String {
    let (name, size) = time_unit(nanoseconds);
    format!("{} {name}", rounded(nanoseconds / size))
}

pub fn bytes(bytes: f64) -> String {
    match unit(bytes, ["B", "kB", "MB", "GB"]) {
        ("B", _) => format!("{} B", bytes.round() + 0.0),
        (name, size) => format!("{} {name}", rounded(bytes / size)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_keep_three_digits() {
        assert_eq!([0.5, 999.7, 12_340.0, -2.5e9].map(time), ["0.50 ns", "1.00 µs", "12.3 µs", "-2.50 s"]);
        assert_eq!([-0.2, 24.0, 1.5e12].map(bytes), ["0 B", "24 B", "1,500 GB"]);
        assert_eq!([0.0, 0.001, 0.5, 51_200.0].map(frequency), ["0", "<0.01", "0.50", "51,200"]);
    }

    #[test]
    fn only_packages_are_dropped() {
        let text = "stored in a.b.C$D.next in java.util.List::add (p.Q) by this.x, 1.5 é.É::f";
        assert_eq!(without_packages(text), "stored in C$D.next in List::add (Q) by this.x, 1.5 É::f");
    }

    #[test]
    fn a_hidden_class_has_one_name_in_every_run() {
        for method in ["p.A$$Lambda/0x0000001f::run", "p.A$$Lambda.0x0000002a::run"] {
            assert_eq!([stable(method), short(method)], ["p.A$$Lambda::run", "A$$Lambda::run"]);
            assert!(sunda_record::Pattern::new(&pattern(method)).matches_name(method, "()V"));
        }
    }
}
