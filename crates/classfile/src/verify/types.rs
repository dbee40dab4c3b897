//! Verification types and how they relate. Classes are compared by name, and loaded only when names do not decide.

use rustc_hash::FxHashMap;

use super::{Checked, Hierarchy, VerifyError};
use crate::{BasicType, Bci, ClassFile, Kind, Name, descriptor};

/// A class or array type, as a position among the names that [`Types`] has seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct NameId(u32);

const OBJECT: NameId = NameId(0);

/// What one slot holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type {
    /// Anything, so unusable.
    Top,
    Int,
    Float,
    Long,
    Double,
    /// The second slot of a `long` or `double`.
    SecondHalf,
    Null,
    UninitializedThis,
    /// What the `new` at this index made, before its constructor has run.
    Uninitialized(Bci),
    Reference(NameId),
}

impl Type {
    pub const OBJECT: Type = Type::Reference(OBJECT);

    /// The most general type of a kind.
    pub fn of_kind(kind: Kind) -> Type {
        match kind {
            Kind::Int => Type::Int,
            Kind::Long => Type::Long,
            Kind::Float => Type::Float,
            Kind::Double => Type::Double,
            Kind::Reference => Type::OBJECT,
        }
    }

    pub fn kind(self) -> Option<Kind> {
        match self {
            Type::Top | Type::SecondHalf => None,
            Type::Int => Some(Kind::Int),
            Type::Long => Some(Kind::Long),
            Type::Float => Some(Kind::Float),
            Type::Double => Some(Kind::Double),
            _ => Some(Kind::Reference),
        }
    }

    pub fn is_wide(self) -> bool {
        matches!(self, Type::Long | Type::Double)
    }

    /// The slots that a value of this type fills.
    pub fn slots(self) -> impl Iterator<Item = Type> {
        std::iter::once(self).chain(self.is_wide().then_some(Type::SecondHalf))
    }
}

pub(super) struct Types<'a, H: Hierarchy> {
    pub hierarchy: &'a mut H,
    names: Vec<(Name, Option<H::Class>)>,
    ids: FxHashMap<Name, NameId>,
    current: NameId,
}

impl<'a, H: Hierarchy> Types<'a, H> {
    pub fn new(class: &ClassFile, hierarchy: &'a mut H) -> Self {
        let current = hierarchy.current();
        let mut types = Types { hierarchy, names: Vec::new(), ids: FxHashMap::default(), current: OBJECT };
        types.intern("java/lang/Object");
        // A hidden class cannot be loaded by the name that it calls itself.
        types.current = types.intern(&class.name);
        types.names[types.current.0 as usize].1 = Some(current);
        types
    }

    fn intern(&mut self, name: &str) -> NameId {
        if let Some(&id) = self.ids.get(name) {
            return id;
        }
        let (id, name) = (NameId(self.names.len() as u32), Name::from(name));
        self.names.push((name.clone(), None));
        self.ids.insert(name, id);
        id
    }

    fn name(&self, id: NameId) -> &Name {
        &self.names[id.0 as usize].0
    }

    /// The type of the class being verified.
    pub fn current(&self) -> Type {
        Type::Reference(self.current)
    }

    /// The type of a class or array, named as in a class constant.
    pub fn named(&mut self, name: &str) -> Type {
        Type::Reference(self.intern(name))
    }

    /// The type of a field descriptor.
    pub fn of_descriptor(&mut self, field: &str) -> Type {
        match descriptor::class_name(field) {
            Some(name) => self.named(name),
            None => BasicType::of(field).kind().map_or(Type::Top, Type::of_kind),
        }
    }

    /// The descriptor of an array type's elements.
    pub fn element_descriptor(&self, array: Type) -> Option<&str> {
        let Type::Reference(id) = array else { return None };
        self.name(id).strip_prefix('[')
    }

    /// The type of the elements of an array of references.
    pub fn reference_element(&mut self, array: Type) -> Option<Type> {
        let Type::Reference(id) = array else { return None };
        let name = self.name(id).clone();
        Some(self.named(descriptor::class_name(name.strip_prefix('[')?)?))
    }

    fn load(&mut self, id: NameId) -> Checked<H::Class, H> {
        let (name, loaded) = &mut self.names[id.0 as usize];
        match loaded {
            Some(class) => Ok(class.clone()),
            None => Ok(loaded.insert(self.hierarchy.load(name).map_err(VerifyError::Loading)?).clone()),
        }
    }

    /// A class and then its superclasses.
    pub fn lineage(&self, class: H::Class) -> impl Iterator<Item = H::Class> {
        std::iter::successors(Some(class), |class| self.hierarchy.superclass(class))
    }

    /// The class of this name among `class` and its superclasses.
    pub fn ancestor(&self, class: H::Class, name: &str) -> Option<H::Class> {
        self.lineage(class).find(|ancestor| &*self.hierarchy.file(ancestor).name == name)
    }

    /// Two loaders may each define a name, so loaded classes are compared by identity.
    fn is_subclass(&self, class: H::Class, superclass: &H::Class) -> bool {
        self.lineage(class)
            .any(|ancestor| std::ptr::eq(self.hierarchy.file(&ancestor), self.hierarchy.file(superclass)))
    }

    /// Whether a value of type `from` may be used as a `to`. Any object passes for an interface: calls check it.
    pub fn is_assignable(&mut self, from: Type, to: Type) -> Checked<bool, H> {
        let (source, target) = match (from, to) {
            _ if from == to => return Ok(true),
            (_, Type::Top) | (Type::Null, Type::Reference(_)) | (Type::Reference(_), Type::OBJECT) => return Ok(true),
            (Type::Reference(source), Type::Reference(target)) => (source, target),
            _ => return Ok(false),
        };
        if self.name(target).starts_with('[') {
            return match (self.reference_element(from), self.reference_element(to)) {
                (Some(from), Some(to)) => self.is_assignable(from, to),
                _ => Ok(false),
            };
        }
        if self.name(source).starts_with('[') {
            return Ok(matches!(&**self.name(target), "java/lang/Cloneable" | "java/io/Serializable"));
        }
        let target_class = self.load(target)?;
        if self.hierarchy.file(&target_class).flags.is_interface() {
            return Ok(true);
        }
        let source_class = self.load(source)?;
        Ok(self.is_subclass(source_class, &target_class))
    }

    /// The most specific type that both may be used as.
    pub fn merge(&mut self, left: Type, right: Type) -> Checked<Type, H> {
        let (first, second) = match (left, right) {
            _ if left == right => return Ok(left),
            (Type::Null, other @ Type::Reference(_)) | (other @ Type::Reference(_), Type::Null) => return Ok(other),
            (Type::Reference(first), Type::Reference(second)) => (first, second),
            _ => return Ok(Type::Top),
        };
        if let (Some(left), Some(right)) = (self.reference_element(left), self.reference_element(right))
            && let Type::Reference(element) = self.merge(left, right)?
        {
            return Ok(self.named(&descriptor::array_of(self.name(element))));
        }
        if [first, second].iter().any(|&id| id == OBJECT || self.name(id).starts_with('[')) {
            return Ok(Type::OBJECT);
        }
        let (first, second) = (self.load(first)?, self.load(second)?);
        let shared = self.lineage(first).find(|class| self.is_subclass(second.clone(), class));
        let Some(shared) = shared else { return Ok(Type::OBJECT) };
        let id = self.intern(&self.hierarchy.file(&shared).name.clone());
        self.names[id.0 as usize].1.get_or_insert(shared);
        Ok(Type::Reference(id))
    }
}
