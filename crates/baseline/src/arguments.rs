//! Where the System V convention puts a call's arguments.

use sunda_classfile::Kind;

/// The machine's numbers for `rdi`, `rsi`, `rdx`, `rcx`, `r8` and `r9`.
pub const INTEGER_ARGUMENT_REGISTERS: [u8; 6] = [7, 6, 2, 1, 8, 9];
/// `xmm0` to `xmm7` carry arguments.
pub const FLOAT_ARGUMENT_REGISTERS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentLocation {
    /// A position in [`INTEGER_ARGUMENT_REGISTERS`].
    Integer(usize),
    /// The number of an `xmm` register.
    Float(usize),
    /// How many 8-byte words above the caller's `rsp`.
    Stack(usize),
}

/// Pairs each argument's kind with its location.
pub fn locate_arguments(kinds: impl IntoIterator<Item = Kind>) -> impl Iterator<Item = (Kind, ArgumentLocation)> {
    let mut integers = (0..INTEGER_ARGUMENT_REGISTERS.len()).map(ArgumentLocation::Integer);
    let mut floats = (0..FLOAT_ARGUMENT_REGISTERS).map(ArgumentLocation::Float);
    let mut words = 0;
    kinds.into_iter().map(move |kind| {
        let register = if kind.is_floating() { floats.next() } else { integers.next() };
        words += usize::from(register.is_none());
        (kind, register.unwrap_or_else(|| ArgumentLocation::Stack(words - 1)))
    })
}

#[cfg(test)]
mod tests {
    use super::ArgumentLocation::*;
    use super::*;

    #[test]
    fn each_register_file_overflows_to_the_stack_on_its_own() {
        let kinds = [[Kind::Int; 7].as_slice(), &[Kind::Double; 9], &[Kind::Reference]].concat();
        let locations: Vec<_> = locate_arguments(kinds).map(|(_, location)| location).collect();
        assert_eq!(locations[5..8], [Integer(5), Stack(0), Float(0)]);
        assert_eq!(locations[14..], [Float(7), Stack(1), Stack(2)]);
    }
}
