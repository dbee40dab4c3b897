//! The type lattice: what is known of a value wherever it is computed.

use crate::{ClassId, Range};

/// The machine's view of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Int,
    Long,
    Float,
    Double,
    /// An object's address or zero, which the collector must be told of.
    Reference,
}

impl Kind {
    /// How many local or stack slots a value takes.
    pub const fn slots(self) -> usize {
        if matches!(self, Kind::Long | Kind::Double) { 2 } else { 1 }
    }
}

/// Whether a reference is null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Nullness {
    Never,
    Maybe,
    Always,
}

/// What is known of a reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reference {
    /// A class that the object is an instance of. Never an interface, since the verifier does not check those.
    pub class: Option<ClassId>,
    /// The object's class is `class` itself.
    pub exact: bool,
    pub nullness: Nullness,
}

impl Reference {
    /// Any object, or null.
    pub const ANY: Reference = Reference { class: None, exact: false, nullness: Nullness::Maybe };
    /// Null.
    pub const NULL: Reference = Reference { nullness: Nullness::Always, ..Reference::ANY };

    /// An object whose class is exactly `class`.
    pub const fn exactly(class: ClassId) -> Reference {
        Reference { class: Some(class), exact: true, nullness: Nullness::Never }
    }

    /// The same, and not null.
    pub const fn non_null(self) -> Reference {
        Reference { nullness: Nullness::Never, ..self }
    }

    /// The object's class, if only one is possible.
    pub fn exact_class(self) -> Option<ClassId> {
        self.class.filter(|_| self.exact)
    }

    /// A type that holds both. `common` finds a superclass of two different classes.
    pub fn union(self, other: Reference, common: impl FnOnce(ClassId, ClassId) -> Option<ClassId>) -> Reference {
        let nullness = if self.nullness == other.nullness { self.nullness } else { Nullness::Maybe };
        match (self.class, other.class) {
            _ if self.nullness == Nullness::Always => Reference { nullness, ..other },
            _ if other.nullness == Nullness::Always => Reference { nullness, ..self },
            (Some(a), Some(b)) if a == b => Reference { class: Some(a), exact: self.exact && other.exact, nullness },
            (Some(a), Some(b)) => Reference { class: common(a, b), exact: false, nullness },
            _ => Reference { nullness, ..Reference::ANY },
        }
    }
}

/// The values that a node may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// The node has no value.
    Void,
    Int(Range),
    Long(Range),
    Float,
    Double,
    Reference(Reference),
}

impl Type {
    /// Zero or one.
    pub const BOOLEAN: Type = Type::Int(Range::new(0, 1));

    /// Every value of a kind.
    pub const fn of(kind: Kind) -> Type {
        match kind {
            Kind::Int => Type::Int(Range::INT),
            Kind::Long => Type::Long(Range::LONG),
            Kind::Float => Type::Float,
            Kind::Double => Type::Double,
            Kind::Reference => Type::Reference(Reference::ANY),
        }
    }

    /// The `int` or `long` type with this range.
    pub const fn integer(kind: Kind, range: Range) -> Type {
        if matches!(kind, Kind::Long) { Type::Long(range) } else { Type::Int(range) }
    }

    /// The kind of the value, if there is one.
    pub const fn kind(self) -> Option<Kind> {
        match self {
            Type::Void => None,
            Type::Int(_) => Some(Kind::Int),
            Type::Long(_) => Some(Kind::Long),
            Type::Float => Some(Kind::Float),
            Type::Double => Some(Kind::Double),
            Type::Reference(_) => Some(Kind::Reference),
        }
    }

    /// The range of an `int` or `long`.
    pub const fn range(self) -> Option<Range> {
        match self {
            Type::Int(range) | Type::Long(range) => Some(range),
            _ => None,
        }
    }

    /// What is known of the value as a reference, which is nothing if it is not one.
    pub const fn reference(self) -> Reference {
        match self {
            Type::Reference(reference) => reference,
            _ => Reference::ANY,
        }
    }

    /// A type that holds both, which are of one kind. See [`Reference::union`].
    pub fn union(self, other: Type, common: impl FnOnce(ClassId, ClassId) -> Option<ClassId>) -> Type {
        match (self, other) {
            (Type::Int(a), Type::Int(b)) => Type::Int(a.union(b)),
            (Type::Long(a), Type::Long(b)) => Type::Long(a.union(b)),
            (Type::Reference(a), Type::Reference(b)) => Type::Reference(a.union(b, common)),
            _ => self,
        }
    }
}
