//! The little that must be known of a source file before it is compiled.

/// A file's package and top-level types.
#[derive(Debug, Default, PartialEq)]
pub struct Outline<'a> {
    pub package: Vec<&'a str>,
    pub types: Vec<&'a str>,
    pub public_type: Option<&'a str>,
}

impl Outline<'_> {
    pub fn of(text: &str) -> Outline<'_> {
        let mut outline = Outline::default();
        let mut rest = if text.starts_with("#!") { after(text, "\n") } else { text };
        let (mut depth, mut previous, mut is_public, mut in_package) = (0, "", false, false);
        while let Some(token) = next_token(&mut rest) {
            match token {
                "{" | "(" => depth += 1,
                "}" | ")" => depth -= 1,
                _ if depth > 0 => continue,
                "package" => in_package = true,
                "public" => is_public = true,
                _ if !token.starts_with(is_word_character) => {}
                _ if in_package => outline.package.push(token),
                _ if matches!(previous, "class" | "interface" | "enum" | "record") => {
                    outline.types.push(token);
                    outline.public_type = outline.public_type.or(is_public.then_some(token));
                }
                _ => {}
            }
            if depth == 0 && matches!(token, ";" | "}") {
                (is_public, in_package) = (false, false);
            }
            previous = token;
        }
        outline
    }
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$')
}

fn after<'a>(text: &'a str, end: &str) -> &'a str {
    text.split_once(end).map_or("", |(_, rest)| rest)
}

/// Takes a word or a punctuation mark, skipping comments and literals.
fn next_token<'a>(rest: &mut &'a str) -> Option<&'a str> {
    loop {
        let text = rest.trim_start();
        let first = text.chars().next()?;
        if text.starts_with("//") {
            *rest = after(text, "\n");
        } else if let Some(comment) = text.strip_prefix("/*") {
            *rest = after(comment, "*/");
        } else if let Some(quote) = ["\"\"\"", "\"", "'"].into_iter().find(|quote| text.starts_with(quote)) {
            let mut inside = text[quote.len()..].chars();
            while !inside.as_str().starts_with(quote) {
                if inside.next()? == '\\' {
                    inside.next();
                }
            }
            *rest = &inside.as_str()[quote.len()..];
        } else {
            let word = text.find(|character| !is_word_character(character)).unwrap_or(text.len());
            let token;
            (token, *rest) = text.split_at(word.max(first.len_utf8()));
            return Some(token);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_literals_and_nested_types_do_not_count() {
        let text = r#"/* package no; */ package a.b; // class No
            @Uses(No.class) class First { char c = '}'; String s = "\"}"; public class Inner {} }
            public @Tag({1}) record Second(int x) { String t = """
                "} class No""";
            }"#;
        let expected = Outline { package: vec!["a", "b"], types: vec!["First", "Second"], public_type: Some("Second") };
        assert_eq!(Outline::of(text), expected);
    }
}
