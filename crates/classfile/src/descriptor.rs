//! Field and method descriptors, and the names inside them.

use smallvec::SmallVec;

/// The most dimensions that an array type may have.
pub const MAX_DIMENSIONS: usize = 255;

/// What the JVM computes with: the type of a local or an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Int,
    Long,
    Float,
    Double,
    Reference,
}

impl Kind {
    /// How many locals or operand-stack slots a value takes.
    pub const fn slots(self) -> u32 {
        if self.is_wide() { 2 } else { 1 }
    }

    /// Whether this is `long` or `double`.
    pub const fn is_wide(self) -> bool {
        matches!(self, Kind::Long | Kind::Double)
    }

    /// Whether this is `float` or `double`.
    pub const fn is_floating(self) -> bool {
        matches!(self, Kind::Float | Kind::Double)
    }
}

/// The type of a field, element, parameter or result, with all classes and arrays as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BasicType {
    Boolean,
    Byte,
    Char,
    Short,
    Int,
    Long,
    Float,
    Double,
    Reference,
    Void,
}

impl BasicType {
    /// The type that a valid field or result descriptor starts with.
    pub fn of(descriptor: &str) -> BasicType {
        match descriptor.as_bytes().first() {
            Some(b'Z') => BasicType::Boolean,
            Some(b'B') => BasicType::Byte,
            Some(b'C') => BasicType::Char,
            Some(b'S') => BasicType::Short,
            Some(b'I') => BasicType::Int,
            Some(b'J') => BasicType::Long,
            Some(b'F') => BasicType::Float,
            Some(b'D') => BasicType::Double,
            Some(b'V') => BasicType::Void,
            _ => BasicType::Reference,
        }
    }

    /// What a value of this type is on the operand stack. `None` for `void`.
    pub const fn kind(self) -> Option<Kind> {
        match self {
            BasicType::Long => Some(Kind::Long),
            BasicType::Float => Some(Kind::Float),
            BasicType::Double => Some(Kind::Double),
            BasicType::Reference => Some(Kind::Reference),
            BasicType::Void => None,
            _ => Some(Kind::Int),
        }
    }

    /// How many locals or operand-stack slots a value takes.
    pub const fn slots(self) -> u32 {
        match self.kind() {
            Some(kind) => kind.slots(),
            None => 0,
        }
    }

    /// The log of the bytes that a field or element takes. References are 32 bits.
    pub const fn size_shift(self) -> u8 {
        match self {
            BasicType::Boolean | BasicType::Byte | BasicType::Void => 0,
            BasicType::Char | BasicType::Short => 1,
            BasicType::Int | BasicType::Float | BasicType::Reference => 2,
            BasicType::Long | BasicType::Double => 3,
        }
    }

    /// The descriptor's first letter.
    pub const fn letter(self) -> char {
        b"ZBCSIJFDLV"[self as usize] as char
    }

    /// The Java keyword, or `object` for references.
    pub const fn keyword(self) -> &'static str {
        ["boolean", "byte", "char", "short", "int", "long", "float", "double", "object", "void"][self as usize]
    }
}

/// The basic types of a method descriptor. The receiver is not among the parameters.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MethodDescriptor {
    pub parameters: SmallVec<[BasicType; 16]>,
    pub result: BasicType,
}

impl MethodDescriptor {
    /// Reads a valid method descriptor.
    pub fn of(descriptor: &str) -> MethodDescriptor {
        let mut each = parameters(descriptor);
        let parameters = each.by_ref().map(BasicType::of).collect();
        MethodDescriptor { parameters, result: BasicType::of(each.result()) }
    }

    /// How many slots the parameters take.
    pub fn parameter_slots(&self) -> u32 {
        self.parameters.iter().map(|parameter| parameter.slots()).sum()
    }

    /// The kind of each argument of a call, starting with the receiver if there is one.
    pub fn argument_kinds(&self, has_receiver: bool) -> impl DoubleEndedIterator<Item = Kind> + Clone {
        let receiver = has_receiver.then_some(Kind::Reference);
        receiver.into_iter().chain(self.parameters.iter().filter_map(|parameter| parameter.kind()))
    }
}

/// The field descriptors of a method's parameters.
#[derive(Clone, Debug)]
pub struct Parameters<'a> {
    rest: &'a str,
}

impl<'a> Parameters<'a> {
    fn result(mut self) -> &'a str {
        while self.next().is_some() {}
        self.rest.strip_prefix(')').unwrap_or_default()
    }
}

impl<'a> Iterator for Parameters<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let bytes = self.rest.as_bytes();
        let element = bytes.iter().position(|&byte| byte != b'[')?;
        let last = match bytes[element] {
            b'L' => bytes.iter().position(|&byte| byte == b';')?,
            b'Z' | b'B' | b'C' | b'S' | b'I' | b'J' | b'F' | b'D' => element,
            _ => return None,
        };
        let (parameter, rest) = self.rest.split_at(last + 1);
        self.rest = rest;
        Some(parameter)
    }
}

/// The field descriptor of each parameter of a method descriptor.
pub fn parameters(method: &str) -> Parameters<'_> {
    Parameters { rest: method.strip_prefix('(').unwrap_or_default() }
}

/// The descriptor of a method's result.
pub fn result(method: &str) -> &str {
    parameters(method).result()
}

/// The class that a field descriptor names, as a class constant would spell it. `None` for primitives.
pub fn class_name(field: &str) -> Option<&str> {
    if field.starts_with('[') { Some(field) } else { field.strip_prefix('L')?.strip_suffix(';') }
}

/// The name of the array class whose elements have the named class.
pub fn array_of(class: &str) -> String {
    if class.starts_with('[') { format!("[{class}") } else { format!("[L{class};") }
}

/// How many dimensions a field descriptor or class name has.
pub fn dimensions(descriptor: &str) -> usize {
    descriptor.bytes().take_while(|&byte| byte == b'[').count()
}

/// A field or result descriptor as Java source spells it, such as `java.lang.String[]`.
pub fn source_name(descriptor: &str) -> String {
    let (brackets, element) = descriptor.split_at(dimensions(descriptor));
    let element = class_name(element).map_or(BasicType::of(element).keyword().into(), |name| name.replace('/', "."));
    element + &"[]".repeat(brackets.len())
}

/// Whether `name` may name a field or a local variable.
pub fn is_unqualified_name(name: &str) -> bool {
    !name.is_empty() && !name.bytes().any(|byte| matches!(byte, b'.' | b';' | b'[' | b'/'))
}

/// Whether `name` may name a method.
pub fn is_method_name(name: &str) -> bool {
    matches!(name, "<init>" | "<clinit>") || is_unqualified_name(name) && !name.contains(['<', '>'])
}

/// Whether `name` may name a class or interface that is not an array.
pub fn is_class_name(name: &str) -> bool {
    name.split('/').all(is_unqualified_name)
}

/// Whether `text` is a field descriptor.
pub fn is_field_descriptor(text: &str) -> bool {
    let (brackets, element) = text.split_at(dimensions(text));
    let is_primitive = matches!(element, "Z" | "B" | "C" | "S" | "I" | "J" | "F" | "D");
    brackets.len() <= MAX_DIMENSIONS && (is_primitive || class_name(element).is_some_and(is_class_name))
}

/// Whether `text` is a method descriptor.
pub fn is_method_descriptor(text: &str) -> bool {
    let mut each = parameters(text);
    each.all(is_field_descriptor) && {
        let result = each.result();
        result == "V" || is_field_descriptor(result)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parenthesis_in_a_class_name_does_not_end_the_parameters() {
        let descriptor = "(J[[La)b;Z)Lc)d;";
        assert!(is_method_descriptor(descriptor));
        assert_eq!(parameters(descriptor).collect::<Vec<_>>(), ["J", "[[La)b;", "Z"]);
        assert_eq!(result(descriptor), "Lc)d;");
        assert_eq!(MethodDescriptor::of(descriptor).parameter_slots(), 4);
    }

    #[test]
    fn malformed_descriptors_are_refused() {
        for text in ["", "()", "(V)V", "(L;)V", "(La)V", "I)V", "()[V", "()II", "(La.b;)V", "(La//b;)V", "([)V"] {
            assert!(!is_method_descriptor(text), "{text}");
        }
    }
}
