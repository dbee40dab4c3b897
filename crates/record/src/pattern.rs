//! Method patterns, as `-XX:CompileCommand` and `--method` take them.

use std::fmt;

/// `pkg.Class::name`, `pkg/Class.name`, or just `pkg.Class` or `name`, where `*` stands for any text.
///
/// A descriptor may follow the name. A class without a package matches in any package.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    text: String,
    /// The classes and names that the text can mean. Without `::` there may be two.
    readings: Vec<(String, String)>,
    descriptor: Option<String>,
}

impl Pattern {
    /// Reads a pattern. Any text is one.
    pub fn new(text: &str) -> Pattern {
        let (method, descriptor) = text.find('(').map_or((text, None), |at| (&text[..at], Some(text[at..].into())));
        let method = method.trim();
        let readings = match (method.split_once("::"), method.rsplit_once('.')) {
            (Some(parts), _) => vec![parts],
            (None, Some(parts)) if parts.1.starts_with(char::is_uppercase) => vec![parts, (method, "*")],
            (None, Some(parts)) => vec![parts],
            (None, None) if !method.starts_with(|it: char| it.is_uppercase() || it == '*') => {
                vec![(method, "*"), ("*", method)]
            }
            (None, None) => vec![(method, "*")],
        };
        let readings = readings.into_iter().map(|(class, name)| (class.replace('/', "."), name.into())).collect();
        Pattern { text: text.into(), readings, descriptor }
    }

    /// Whether a method matches. Its class may be spelled with dots or slashes.
    pub fn matches(&self, class: &str, name: &str, descriptor: &str) -> bool {
        let is_class = |wanted: &str| {
            let class = class.replace('/', ".");
            glob(wanted, &class) || class.rsplit_once('.').is_some_and(|(_, simple)| glob(wanted, simple))
        };
        self.descriptor.as_ref().is_none_or(|start| descriptor.starts_with(start))
            && self.readings.iter().any(|(class, wanted)| glob(wanted, name) && is_class(class))
    }

    /// Whether a method, named as a record names it, matches.
    pub fn matches_name(&self, method: &str, descriptor: &str) -> bool {
        method.rsplit_once("::").is_some_and(|(class, name)| self.matches(class, name, descriptor))
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

fn glob(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    between.and_then(|text| middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))).is_some()
}

#[cfg(test)]
mod tests {
    use super::Pattern;

    #[test]
    fn each_spelling_matches_only_its_methods() {
        let matches = |pattern| Pattern::new(pattern).matches("java/lang/String", "indexOf", "(I)I");
        let good = ["java.lang.String::indexOf", "java/lang/String.indexOf", "String", "*::*Of", "j*l*g::indexOf(I)"];
        let bad = ["java.lang.String::index", "Strin::*", "java.util.*::*", "String::indexOf(J)", "*ng*ng*ng*::*"];
        assert_eq!(good.map(matches), [true; 5]);
        assert_eq!(bad.map(matches), [false; 5]);
        assert_eq!(
            ["java.lang.String", "indexOf", "java.lang.Strin", "index"].map(matches),
            [true, true, false, false]
        );
    }
}
