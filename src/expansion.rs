//! Arguments that come from elsewhere: the environment and `@argfiles`.

use crate::Result;

/// The arguments to parse.
pub struct Arguments {
    /// Options from variables that the VM reads, not the launcher: those that go before the command line's.
    pub defaults: Vec<String>,
    pub command_line: Vec<String>,
    /// Those that go after.
    pub overrides: Vec<String>,
}

/// Adds the options that environment variables give, and says so on standard error.
pub fn with_environment(arguments: Vec<String>) -> Result<Arguments> {
    let mut command_line = variable("JDK_JAVA_OPTIONS", "NOTE: ")?;
    command_line.extend(arguments);
    Ok(Arguments {
        command_line,
        defaults: variable("JAVA_TOOL_OPTIONS", "")?,
        overrides: variable("_JAVA_OPTIONS", "")?,
    })
}

fn variable(name: &str, prefix: &str) -> Result<Vec<String>> {
    let Ok(value) = std::env::var(name) else { return Ok(Vec::new()) };
    eprintln!("{prefix}Picked up {name}: {value}");
    split_variable(&value).ok_or_else(|| format!("Error: Unmatched quote in environment variable {name}"))
}

/// Splits at white space outside quotes. There are no escapes.
fn split_variable(text: &str) -> Option<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    for character in text.chars() {
        match quote {
            Some(open) if character == open => quote = None,
            None if character.is_ascii_whitespace() => words.extend(word.take()),
            None if matches!(character, '"' | '\'') => {
                quote = Some(character);
                word.get_or_insert_default();
            }
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    quote.is_none().then_some(words)
}

/// The arguments in a file.
pub fn read_argument_file(path: &str) -> Result<Vec<String>> {
    let bytes = std::fs::read(path).map_err(|_| format!("Error: could not open `{path}'"))?;
    Ok(split_file(&encoding_rs::UTF_8.decode(&bytes).0))
}

/// Splits at white space outside quotes. `#` starts a comment. Inside quotes, which a line's end closes, a backslash
/// escapes a character or continues the line.
fn split_file(text: &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut rest = text.chars().peekable();
    while let Some(character) = rest.next() {
        match (quote, character) {
            (_, '\n' | '\r') | (None, ' ' | '\t' | '\x0c') => {
                quote = None;
                words.extend(word.take());
            }
            (None, '#') => while rest.next_if(|next| !matches!(next, '\n' | '\r')).is_some() {},
            (None, '"' | '\'') => {
                quote = Some(character);
                word.get_or_insert_default();
            }
            (Some(open), _) if character == open => quote = None,
            (Some(_), '\\') => match rest.next() {
                Some('\n' | '\r') | None => while rest.next_if(char::is_ascii_whitespace).is_some() {},
                Some(escaped) => word.get_or_insert_default().push(match escaped {
                    'n' => '\n',
                    'r' => '\r',
                    't' => '\t',
                    'f' => '\x0c',
                    other => other,
                }),
            },
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_has_quotes_escapes_comments_and_continuations() {
        let text = "-cp 'a b':c # not this\n\"x\\ty\" \"\" \"one\\\n    line\" back\\slash \"open\nnext";
        assert_eq!(split_file(text), ["-cp", "a b:c", "x\ty", "", "oneline", "back\\slash", "open", "next"]);
    }

    #[test]
    fn a_variable_has_only_quotes() {
        assert_eq!(split_variable(" -Da='b \"c'  #d\\ ").unwrap(), ["-Da=b \"c", "#d\\"]);
        assert_eq!(split_variable("-Da='b"), None);
    }
}
