//! What one compilation knows apart from its graph: the VM, its options, and the bets made so far.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use sunda_classfile::{self as classfile, Annotations, BasicType, descriptor};
use sunda_ir::{
    Access, ClassId, Kind, Location, MethodId, Names, Nullness, ObjectId, Origin, Reason, Reference, Speculation,
    Storage, Type,
};

use crate::escape::Fates;
use crate::inline::Inliner;
use crate::parse::Shape;
use crate::{Assumption, Bailout, FieldInfo, MethodInfo, Options, Request, Vm};

pub(crate) struct Context<'vm> {
    pub vm: &'vm dyn Vm,
    pub options: &'vm Options,
    pub request: Request,
    pub inliner: Inliner,
    pub assumptions: Vec<Assumption>,
    /// Once this is set every path ends, and the phase's graph is thrown away.
    pub bailout: Option<Bailout>,
    /// For each array behind a `@Stable` field, how many of its dimensions are stable.
    pub stable_arrays: FxHashMap<ObjectId, usize>,
    /// How many virtual objects have been numbered.
    pub virtual_objects: u32,
    pub fates: Fates,
    shapes: FxHashMap<MethodId, Rc<Shape>>,
    fields: FxHashMap<Location, KnownField<'vm>>,
    class_fields: FxHashMap<ClassId, Rc<[(Access, FieldInfo<'vm>)]>>,
}

/// A field that the graph accesses, and its declared type.
#[derive(Clone, Copy)]
pub(crate) struct KnownField<'vm> {
    pub info: FieldInfo<'vm>,
    pub ty: Type,
}

pub(crate) const fn kind_of(kind: classfile::Kind) -> Kind {
    match kind {
        classfile::Kind::Int => Kind::Int,
        classfile::Kind::Long => Kind::Long,
        classfile::Kind::Float => Kind::Float,
        classfile::Kind::Double => Kind::Double,
        classfile::Kind::Reference => Kind::Reference,
    }
}

/// How a value of a type lies in memory. `None` for `void`.
pub const fn storage_of(basic_type: BasicType) -> Option<Storage> {
    Some(match basic_type {
        BasicType::Boolean => Storage::Boolean,
        BasicType::Byte => Storage::Byte,
        BasicType::Char => Storage::Char,
        BasicType::Short => Storage::Short,
        BasicType::Int => Storage::Int,
        BasicType::Long => Storage::Long,
        BasicType::Float => Storage::Float,
        BasicType::Double => Storage::Double,
        BasicType::Reference => Storage::Reference,
        BasicType::Void => return None,
    })
}

impl<'vm> Context<'vm> {
    pub fn new(vm: &'vm dyn Vm, request: Request, options: &'vm Options) -> Context<'vm> {
        Context {
            vm,
            options,
            request,
            inliner: Inliner::new(vm, &request, options),
            assumptions: Vec::new(),
            bailout: None,
            stable_arrays: FxHashMap::default(),
            virtual_objects: 0,
            fates: Fates::default(),
            shapes: FxHashMap::default(),
            fields: FxHashMap::default(),
            class_fields: FxHashMap::default(),
        }
    }

    /// The loops and liveness of a method that has code.
    pub fn shape(&mut self, method: MethodId) -> Rc<Shape> {
        self.shapes.entry(method).or_insert_with(|| Rc::new(Shape::of(&self.vm.method(method)))).clone()
    }

    pub fn assume(&mut self, assumption: Assumption) {
        if !self.assumptions.contains(&assumption) {
            self.assumptions.push(assumption);
        }
    }

    /// Names a bet at an instruction, whether or not it may be made.
    pub fn speculation(&self, at: Origin, reason: Reason) -> Speculation {
        let site = &self.inliner.sites[at.scope as usize];
        Speculation { method: site.method, profile: site.profile, bci: at.bci, reason }
    }

    /// The bet, if it may be made: every failure removes one, which is what bounds recompilation.
    pub fn speculate(&self, at: Origin, reason: Reason) -> Option<Speculation> {
        Some(self.speculation(at, reason)).filter(|&bet| self.request.speculate && !self.vm.has_failed(bet))
    }

    /// Whether a method has an annotation that only the class library may use.
    pub fn has_annotation(&self, method: &MethodInfo<'_>, annotation: Annotations) -> bool {
        method.method.annotations.contains(annotation) && self.vm.class(method.holder).is_trusted
    }

    /// How the graph names a field. From now on [`Context::field`] knows it.
    pub fn access(&mut self, info: FieldInfo<'vm>) -> Access {
        let access = info.access(self.vm);
        if !self.fields.contains_key(&access.location) {
            let declared = self.declared_type(info.holder, info.descriptor);
            let ty = if declared == Type::Void { info.storage.value_type() } else { declared };
            self.fields.insert(access.location, KnownField { info, ty });
        }
        access
    }

    pub fn field(&self, location: Location) -> Option<KnownField<'vm>> {
        self.fields.get(&location).copied()
    }

    /// Every instance field of a class.
    pub fn fields_of(&mut self, class: ClassId) -> Rc<[(Access, FieldInfo<'vm>)]> {
        let vm = self.vm;
        let list = || vm.fields(class).into_iter().map(|info| (info.access(vm), info)).collect();
        self.class_fields.entry(class).or_insert_with(list).clone()
    }

    /// An instance field of a class of the boot loader.
    pub fn boot_field(&mut self, class: &str, name: &str) -> Option<Access> {
        let fields = self.fields_of(self.vm.find_class(None, class)?);
        Some(self.access(fields.iter().find(|(_, info)| info.name == name)?.1))
    }

    /// The type that a field descriptor promises in `context`.
    pub fn declared_type(&self, context: ClassId, descriptor: &str) -> Type {
        if descriptor.is_empty() {
            return Type::Void;
        }
        let Some(name) = descriptor::class_name(descriptor) else {
            return storage_of(BasicType::of(descriptor)).map_or(Type::Void, Storage::value_type);
        };
        let any_array = || self.vm.find_class(None, "[Ljava/lang/Object;").filter(|_| name.starts_with("[L"));
        let class = self.vm.find_class(Some(context), name).or_else(any_array);
        Type::Reference(class.map_or(Reference::ANY, |class| self.instance_of(class)))
    }

    /// What is known of a value that the verifier holds to be a `class`.
    pub fn instance_of(&self, class: ClassId) -> Reference {
        let info = self.vm.class(class);
        match info.element {
            _ if info.is_interface => Reference::ANY,
            Some((_, Some(element))) if self.instance_of(element).class != Some(element) => {
                Reference { class: self.vm.find_class(None, "[Ljava/lang/Object;"), ..Reference::ANY }
            }
            _ => Reference { class: Some(class), exact: self.is_leaf(class), nullness: Nullness::Maybe },
        }
    }

    /// Whether a class can have no subtypes.
    pub fn is_leaf(&self, class: ClassId) -> bool {
        let info = self.vm.class(class);
        info.element.map_or(info.is_final, |(_, element)| element.is_none_or(|element| self.is_leaf(element)))
    }

    /// A type that holds both.
    pub fn union(&self, a: Type, b: Type) -> Type {
        a.union(b, |a, b| {
            let mut superclasses = std::iter::successors(Some(a), |&class| self.vm.class(class).superclass);
            if self.vm.is_subtype(a, b) { Some(b) } else { superclasses.find(|&class| self.vm.is_subtype(b, class)) }
        })
    }

    /// What follows from both types. Where they contradict each other the code is dead, and `known` is kept.
    pub fn intersection(&self, known: Type, learned: Type) -> Type {
        match (known, learned) {
            (Type::Int(a), Type::Int(b)) => Type::Int(a.intersection(b)),
            (Type::Long(a), Type::Long(b)) => Type::Long(a.intersection(b)),
            (Type::Reference(a), Type::Reference(b)) => {
                let narrower = b.class.is_some_and(|class| {
                    !a.exact
                        && a.class.is_none_or(|old| if old == class { b.exact } else { self.vm.is_subtype(class, old) })
                });
                let nullness = if a.nullness == Nullness::Maybe { b.nullness } else { a.nullness };
                Type::Reference(Reference { nullness, ..if narrower { b } else { a } })
            }
            _ => known,
        }
    }
}

/// Names what a graph numbers by asking the VM, for [`sunda_ir::print`].
#[derive(Clone, Copy)]
pub struct VmNames<'vm>(pub &'vm dyn Vm);

impl Names for VmNames<'_> {
    fn class(&self, class: ClassId) -> String {
        let name = self.0.class(class).name;
        let name = if name.starts_with('[') { descriptor::source_name(name) } else { name.replace('/', ".") };
        name.strip_prefix("java.lang.").filter(|simple| !simple.contains('.')).map(String::from).unwrap_or(name)
    }

    fn method(&self, method: MethodId) -> String {
        let info = self.0.method(method);
        format!("{}::{}", self.class(info.holder), info.method.name)
    }

    fn object(&self, object: ObjectId) -> String {
        match self.0.mirrored_class(object) {
            Some(class) => format!("{}.class", self.class(class)),
            None => format!("<{}>", self.class(self.0.class_of(object))),
        }
    }

    fn field(&self, holder: ClassId, offset: u32) -> String {
        let fields = self.0.fields(holder);
        let name = fields.iter().find(|field| field.offset == offset).map_or("?", |field| field.name);
        format!("{}.{name}", self.class(holder))
    }
}
