//! The optimizer's only view of the running VM.
//!
//! Every answer is a snapshot, and none may load or initialize a class, run Java code or throw. What can change later
//! is either guarded in the graph or returned as an [`Assumption`](crate::Assumption).

use smallvec::SmallVec;
use sunda_classfile::{Bci, ClassFile, Code, Flow, Method};
use sunda_ir::{Access, ClassId, Constant, Indexing, Location, MethodId, ObjectId, ProfileId, Speculation, Storage};

/// What the optimizer may ask.
pub trait Vm {
    /// Describes a class. This is asked often.
    fn class(&self, class: ClassId) -> ClassInfo<'_>;

    /// Every instance field of a class, inherited and injected ones too.
    fn fields(&self, class: ClassId) -> Vec<FieldInfo<'_>>;

    /// The static field of this name that the class declares.
    fn static_field(&self, class: ClassId, name: &str) -> Option<FieldInfo<'_>>;

    /// Whether an instance of `class` is an instance of `supertype`.
    fn is_subtype(&self, class: ClassId, supertype: ClassId) -> bool;

    /// The class that a name (`java/lang/String`, `[I`) means to `context`, or to the boot loader without one, if that
    /// loader has already seen it.
    fn find_class(&self, context: Option<ClassId>, name: &str) -> Option<ClassId>;

    /// The class of arrays of `element`, which is not primitive, if it exists or can be made.
    fn array_class(&self, element: ClassId) -> Option<ClassId>;

    /// Describes a method. This is asked often.
    fn method(&self, method: MethodId) -> MethodInfo<'_>;

    /// Whether a method only forwards a reflective or method-handle call, and so is nobody's caller.
    fn is_call_machinery(&self, method: MethodId) -> bool;

    /// What the instruction at `bci` refers to, or `None` if finding out would load a class, run Java code or throw.
    ///
    /// An instruction that has never run should still be resolved if its classes are loaded: a constant argument can
    /// lead compiled code where baseline code never goes. Classes need not be initialized.
    fn link(&self, method: MethodId, bci: Bci) -> Option<Link<'_>>;

    /// The method that a call resolved to `method` runs on an instance of exactly `class`, or `None` if it throws.
    fn select(&self, class: ClassId, method: MethodId) -> Option<MethodId>;

    /// The same, if it is one method for all the loaded concrete subclasses of `class`, which is not an interface.
    fn unique_target(&self, class: ClassId, method: MethodId) -> Option<MethodId>;

    /// An object's class.
    fn class_of(&self, object: ObjectId) -> ClassId;

    /// An array's length.
    fn array_length(&self, array: ObjectId) -> i32;

    /// What is now at an offset in an object, or without one at a static's address, extended as a load would.
    fn read(&self, object: Option<ObjectId>, offset: u32, storage: Storage) -> Constant;

    /// A class's `java.lang.Class`.
    fn mirror(&self, class: ClassId) -> ObjectId;

    /// The class that an object stands for, if it is a `java.lang.Class` of anything but a primitive type.
    fn mirrored_class(&self, object: ObjectId) -> Option<ClassId>;

    /// The method behind a resolved `MemberName`, as the `linkTo` methods find it.
    fn member_target(&self, member_name: ObjectId) -> Option<MethodId>;

    /// A method's own profile, if it has ever run.
    fn profile(&self, method: MethodId) -> Option<ProfileId>;

    /// The context that calls of `target` from one site of `profile` record into, if the site has been split.
    fn callee_profile(&self, profile: ProfileId, bci: Bci, target: MethodId) -> Option<ProfileId>;

    /// How many invocations a profile has recorded.
    fn invocations(&self, profile: ProfileId) -> u32;

    /// A conditional branch's counts, not taken and then taken; a switch's, the default first; or a call's one count.
    fn counts(&self, profile: ProfileId, bci: Bci) -> SmallVec<[u32; 2]>;

    /// How often an entry of the exception table was entered.
    fn handler_count(&self, profile: ProfileId, position: usize) -> u32;

    /// The classes that an instruction saw. It is empty if the instruction records none.
    fn types(&self, profile: ProfileId, bci: Bci) -> TypeProfile;

    /// The method handles or var handles that a call saw, or none if there were too many to tell apart.
    fn handles(&self, profile: ProfileId, bci: Bci) -> Vec<ObjectId>;

    /// The class of the object that a local held when on-stack replacement was asked for, if that is known.
    fn class_in_local(&self, _local: usize) -> Option<ClassId> {
        None
    }

    /// Whether a guard with an equal speculation has ever failed.
    fn has_failed(&self, speculation: Speculation) -> bool;
}

/// A loaded class, interface or array class.
#[derive(Clone, Copy, Debug)]
pub struct ClassInfo<'a> {
    /// In internal form.
    pub name: &'a str,
    /// `Object` for an interface or an array.
    pub superclass: Option<ClassId>,
    /// How many superclasses there are.
    pub depth: u32,
    pub is_interface: bool,
    pub is_abstract: bool,
    /// The class is declared final. It is not read for arrays.
    pub is_final: bool,
    pub is_hidden: bool,
    pub is_record: bool,
    /// The boot or platform loader defined it, so that its annotations are honoured.
    pub is_trusted: bool,
    /// It is a soft, weak or phantom `Reference`, whose instances need the collector's attention.
    pub is_reference: bool,
    pub initialization: Initialization,
    /// The size of an instance, as in its header.
    pub instance_size: u32,
    /// For an array, the type of its elements, and their class if they are references.
    pub element: Option<(Storage, Option<ClassId>)>,
}

/// How far a class's static initializer has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Initialization {
    /// It has not started, or it failed.
    NotDone,
    Running,
    Done,
}

/// A method.
#[derive(Clone, Copy, Debug)]
pub struct MethodInfo<'a> {
    pub holder: ClassId,
    pub class_file: &'a ClassFile,
    pub method: &'a Method,
    /// `None` if the method has no code, or the VM runs something else in its place.
    pub flow: Option<&'a Flow>,
    /// Its [`Dispatch`](sunda_abi::Dispatch) is not `Direct`.
    pub is_overridable: bool,
}

impl<'a> MethodInfo<'a> {
    /// The method's bytecode, if that is what runs.
    pub fn code(&self) -> Option<(&'a Code, &'a Flow)> {
        self.method.code.as_ref().zip(self.flow)
    }

    /// `pkg.Class::name`.
    pub fn display_name(&self) -> String {
        format!("{}::{}", self.class_file.name.replace('/', "."), self.method.name)
    }
}

/// A field.
#[derive(Clone, Copy, Debug)]
pub struct FieldInfo<'a> {
    pub holder: ClassId,
    pub name: &'a str,
    /// Empty for an injected field.
    pub descriptor: &'a str,
    pub storage: Storage,
    /// The offset in an instance, or the address of a static.
    pub offset: u32,
    pub is_static: bool,
    pub is_final: bool,
    pub is_volatile: bool,
    /// It has `@Stable`.
    pub is_stable: bool,
}

/// The packages, besides `java.lang`, whose final fields nothing may change.
const TRUSTED_PACKAGES: [&str; 5] =
    ["java/lang/invoke/", "sun/invoke/", "jdk/internal/foreign/", "java/lang/foreign/", "jdk/internal/reflect/"];

impl FieldInfo<'_> {
    /// Whether this is a final instance field that not even reflection can change.
    pub fn is_trusted_final(&self, vm: &dyn Vm) -> bool {
        if !self.is_final || self.is_static || self.is_call_site_target(vm) {
            return false;
        }
        let holder = vm.class(self.holder);
        let listed = || {
            TRUSTED_PACKAGES.iter().any(|package| holder.name.starts_with(package))
                || holder.name.strip_prefix("java/lang/").is_some_and(|name| !name.contains('/'))
                || holder.name.starts_with("java/util/concurrent/atomic/") && holder.name.ends_with("Updater")
        };
        holder.is_record || holder.is_hidden || holder.is_trusted && listed()
    }

    /// Whether this is `CallSite.target`, which is declared final although the VM changes it.
    pub fn is_call_site_target(&self, vm: &dyn Vm) -> bool {
        self.name == "target" && vm.class(self.holder).name == "java/lang/invoke/CallSite"
    }

    /// How the graph names the field.
    pub fn access(&self, vm: &dyn Vm) -> Access {
        let location = if self.is_static {
            Location::Static(self.offset)
        } else {
            Location::Field { holder: self.holder, offset: self.offset, trusted_final: self.is_trusted_final(vm) }
        };
        Access { location, storage: self.storage, indexing: Indexing::None, offset: self.offset as i32 }
    }
}

/// What an instruction's symbolic reference means. See [`Slot`](sunda_abi::Slot).
#[derive(Clone, Copy, Debug)]
pub enum Link<'a> {
    /// For the four field instructions.
    Field(FieldInfo<'a>),
    /// For `new`, `checkcast` and `instanceof`. For `newarray`, `anewarray` and `multianewarray`, the array class.
    Class(ClassId),
    /// For `ldc` of anything but a plain number.
    Constant(Constant),
    /// For an ordinary invoke: the resolved method, or for `invokespecial` the selected one. `receiver` is the
    /// interface that `invokeinterface` names, or the class that `invokespecial`'s receiver must have.
    Method { method: MethodId, receiver: Option<ClassId> },
    /// For `invokedynamic`, `invokeExact` and kin: a static method, and the argument to add after the others, if the
    /// method has a parameter for it.
    Adapter { method: MethodId, appendix: Option<ObjectId> },
}

/// A copy of a [`TypeCell`](sunda_abi::profile::TypeCell).
#[derive(Clone, Debug, Default)]
pub struct TypeProfile {
    pub nulls: u32,
    pub others: u32,
    pub rows: SmallVec<[(ClassId, u32); 8]>,
}

impl TypeProfile {
    /// How many objects it has seen.
    pub fn total(&self) -> u64 {
        self.rows.iter().map(|row| u64::from(row.1)).sum::<u64>() + u64::from(self.others)
    }
}
