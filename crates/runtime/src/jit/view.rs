//! The VM as the optimizer and the code generator see it, for the length of one compilation.

use std::cell::Cell;

use smallvec::SmallVec;
use sunda_abi::Dispatch;
use sunda_classfile::{Annotations, BasicType, Bci, Instruction, InvokeKind, Polymorphic};
use sunda_codegen::{Embedded, Linker, Selector};
use sunda_ir::{ClassId, Constant, MethodId, ObjectId, ProfileId, Speculation, Storage};
use sunda_optimizer::{ClassInfo, FieldInfo, Initialization, Link, MethodInfo, TypeProfile, Vm};

use super::assumptions::{selected, unique_target};
use super::constants::Constants;
use super::jit;
use super::profile::Profile;
use crate::baseline::handle_offsets;
use crate::call::Value;
use crate::class::{Class, Field, Method};
use crate::link::{self, Reach, Site};
use crate::object::{Handle, Root};
use crate::thread::Thread;
use crate::{class, vm};

/// The class through which the library reaches memory that another thread may free.
const SCOPED_ACCESS: &str = "jdk/internal/misc/ScopedMemoryAccess";

#[derive(Default)]
pub struct View {
    constants: Constants,
    /// For on-stack replacement.
    pub classes_in_locals: Vec<Option<ClassId>>,
    /// The compilation may have inlined a check that an arena is still open.
    pub checks_liveness: Cell<bool>,
}

fn class_id(class: &Class) -> ClassId {
    ClassId(class.address())
}

fn method_id(method: &Method) -> MethodId {
    MethodId(method.address())
}

fn storage(basic: BasicType) -> Storage {
    sunda_optimizer::storage_of(basic).expect("no field or element is void")
}

fn field_info(field: &'static Field) -> FieldInfo<'static> {
    FieldInfo {
        holder: class_id(field.holder()),
        name: field.name(),
        descriptor: field.descriptor(),
        storage: storage(field.basic_type),
        offset: if field.is_static() { field.static_address() } else { field.offset() },
        is_static: field.is_static(),
        is_final: field.flags().is_final(),
        is_volatile: field.flags().is_volatile(),
        is_stable: field.annotations().contains(Annotations::STABLE),
    }
}

impl View {
    /// Runs `action` with the collector held off, and frees the handles that it makes.
    pub fn with_heap<T>(&self, action: impl FnOnce(&Constants) -> T) -> T {
        Thread::current().running(|| Handle::scope(|| action(&self.constants)))
    }

    /// Numbers a class that the compilation has not reached through symbolic references, and so must keep loaded. It
    /// must have been found within the same [`View::with_heap`].
    fn keep(&self, class: &Class) -> ClassId {
        self.constants.keep(class);
        class_id(class)
    }

    fn keep_method(&self, method: &Method) -> MethodId {
        self.keep(method.holder());
        method_id(method)
    }

    fn reference(&self, object: Option<Handle>) -> Constant {
        object.map_or(Constant::Null, |object| Constant::Object(self.constants.number(object)))
    }

    fn link_site(&self, site: Site) -> Option<Link<'static>> {
        let (from, pool) = (site.method.holder(), &site.method.file().pool);
        let form = match site.instruction {
            Instruction::Invoke(InvokeKind::Dynamic, _) => Some(Polymorphic::Adapted),
            Instruction::Invoke(_, index) => pool.member(index).polymorphic(),
            _ => None,
        };
        if let Instruction::Invoke(_, index) = site.instruction
            && form.is_some_and(|form| !matches!(form, Polymorphic::Adapted | Polymorphic::LinkToNative))
        {
            let declared = link::method_at(from, index, Reach::LoadedOnly).ok()?;
            let forwarder = link::polymorphic_forwarder(declared, pool.member(index).descriptor);
            return Some(Link::Method { method: method_id(forwarder.map_err(|it| it.catch()).ok()?), receiver: None });
        }
        let (slot, _) = site.peek()?;
        Some(match site.instruction {
            Instruction::GetField(index)
            | Instruction::PutField(index)
            | Instruction::GetStatic(index)
            | Instruction::PutStatic(index) => {
                Link::Field(field_info(link::field_at(from, index, Reach::LoadedOnly).ok()?))
            }
            Instruction::LoadConstant { index, .. } => Link::Constant(match link::known_constant(from, index)? {
                Value::Object(object) => self.reference(object),
                Value::Long(value) => Constant::Long(value),
                Value::Float(value) => Constant::Float(value.to_bits()),
                Value::Double(value) => Constant::Double(value.to_bits()),
                value => Constant::Int(value.to_bits() as i32),
            }),
            Instruction::Invoke(..) if form.is_some() => {
                let appendix = Some(slot.extra).filter(|&cell| cell != 0).and_then(Root::read);
                Link::Adapter { method: MethodId(slot.value), appendix: appendix.map(|it| self.constants.number(it)) }
            }
            Instruction::Invoke(..) => Link::Method {
                method: MethodId(slot.value),
                receiver: (slot.extra != 0).then_some(ClassId(slot.extra)),
            },
            _ => Link::Class(ClassId(slot.value)),
        })
    }
}

impl Vm for View {
    fn class(&self, class: ClassId) -> ClassInfo<'_> {
        let class = Class::at(class.0);
        let initialization = match class.is_initialized() || class.element().is_some() {
            true => Initialization::Done,
            false if class.is_being_initialized() => Initialization::Running,
            false => Initialization::NotDone,
        };
        let element =
            |element: &Class| (storage(element.basic_type()), (!element.is_primitive()).then(|| class_id(element)));
        ClassInfo {
            name: class.name(),
            superclass: class.superclass.map(class_id),
            depth: class.depth as u32,
            is_interface: class.is_interface(),
            is_abstract: class.flags.is_abstract(),
            is_final: class.flags.is_final(),
            is_hidden: class.is_hidden,
            is_record: class.is_record(),
            is_trusted: class.loader.is_privileged(),
            is_reference: class.header().shape.is_reference(),
            initialization,
            instance_size: class.header().instance_size,
            element: class.element().map(element),
        }
    }

    fn fields(&self, class: ClassId) -> Vec<FieldInfo<'_>> {
        Class::at(class.0).instance_fields().map(field_info).collect()
    }

    fn static_field(&self, class: ClassId, name: &str) -> Option<FieldInfo<'_>> {
        Class::at(class.0).fields.iter().find(|field| field.is_static() && field.name() == name).map(field_info)
    }

    fn is_subtype(&self, class: ClassId, supertype: ClassId) -> bool {
        Class::at(class.0).is_subtype_of(Class::at(supertype.0))
    }

    fn find_class(&self, context: Option<ClassId>, name: &str) -> Option<ClassId> {
        let loader = context.map_or(vm().boot_loader(), |context| Class::at(context.0).loader);
        self.with_heap(|_| loader.loaded(name).map(class_id))
    }

    fn array_class(&self, element: ClassId) -> Option<ClassId> {
        let element = Class::at(element.0);
        element.has_array_class().then(|| self.with_heap(|_| class_id(element.array())))
    }

    fn is_call_machinery(&self, method: MethodId) -> bool {
        Method::at(method.0).is_call_machinery()
    }

    fn method(&self, method: MethodId) -> MethodInfo<'_> {
        let method = Method::at(method.0);
        let holder = method.holder();
        self.checks_liveness.update(|already| already || &**holder.name() == SCOPED_ACCESS);
        MethodInfo {
            holder: class_id(holder),
            class_file: method.file(),
            method: method.info,
            flow: (method.info.code.is_some() && holder.is_linked()).then(|| method.flow()),
            is_overridable: method.header().dispatch != Dispatch::Direct,
        }
    }

    fn link(&self, method: MethodId, bci: Bci) -> Option<Link<'_>> {
        self.with_heap(|_| self.link_site(Site::at(Method::at(method.0), bci)))
    }

    fn select(&self, class: ClassId, method: MethodId) -> Option<MethodId> {
        selected(Class::at(class.0), Method::at(method.0)).map(method_id)
    }

    fn unique_target(&self, class: ClassId, method: MethodId) -> Option<MethodId> {
        self.with_heap(|_| unique_target(Class::at(class.0), Method::at(method.0)).map(|it| self.keep_method(it)))
    }

    fn class_of(&self, object: ObjectId) -> ClassId {
        self.with_heap(|constants| self.keep(constants.get(object).class()))
    }

    fn array_length(&self, array: ObjectId) -> i32 {
        self.with_heap(|constants| constants.get(array).length() as i32)
    }

    fn read(&self, object: Option<ObjectId>, offset: u32, storage: Storage) -> Constant {
        self.with_heap(|constants| {
            let address = (object.map_or(0, |object| constants.get(object).address()) + offset) as usize;
            // SAFETY: the optimizer names only fields and elements that exist, and the collector is held off.
            let bits = unsafe {
                match storage.shift() {
                    0 => (address as *const u8).read_volatile().into(),
                    1 => (address as *const u16).read_volatile().into(),
                    2 => (address as *const u32).read_volatile().into(),
                    _ => (address as *const u64).read_volatile(),
                }
            };
            match storage {
                Storage::Boolean | Storage::Char | Storage::Int => Constant::Int(bits as i32),
                Storage::Byte => Constant::Int((bits as i8).into()),
                Storage::Short => Constant::Int((bits as i16).into()),
                Storage::Long => Constant::Long(bits as i64),
                Storage::Float => Constant::Float(bits as u32),
                Storage::Double => Constant::Double(bits),
                Storage::Reference => self.reference(Handle::from_address(bits as u32)),
            }
        })
    }

    fn mirror(&self, class: ClassId) -> ObjectId {
        self.with_heap(|constants| constants.number(Class::at(class.0).mirror()))
    }

    fn mirrored_class(&self, object: ObjectId) -> Option<ClassId> {
        self.with_heap(|constants| {
            let mirror = Some(constants.get(object)).filter(|object| object.class() == class!("java/lang/Class"))?;
            Some(Class::of_mirror(mirror)).filter(|class| !class.is_primitive()).map(|class| self.keep(class))
        })
    }

    fn member_target(&self, member_name: ObjectId) -> Option<MethodId> {
        self.with_heap(|constants| {
            let target: u32 = constants.get(member_name).get(handle_offsets().member_method);
            (target != 0).then(|| self.keep_method(Method::at(target)))
        })
    }

    fn profile(&self, method: MethodId) -> Option<ProfileId> {
        Profile::of(Method::at(method.0)).map(|profile| ProfileId(profile.0))
    }

    fn callee_profile(&self, profile: ProfileId, bci: Bci, target: MethodId) -> Option<ProfileId> {
        self.with_heap(|_| Profile(profile.0).callee(bci, Method::at(target.0))).map(|profile| ProfileId(profile.0))
    }

    fn invocations(&self, profile: ProfileId) -> u32 {
        Profile(profile.0).invocations().load(std::sync::atomic::Ordering::Relaxed)
    }

    fn counts(&self, profile: ProfileId, bci: Bci) -> SmallVec<[u32; 2]> {
        Profile(profile.0).counts(bci)
    }

    fn handler_count(&self, profile: ProfileId, position: usize) -> u32 {
        Profile(profile.0).handler_count(position)
    }

    fn types(&self, profile: ProfileId, bci: Bci) -> TypeProfile {
        self.with_heap(|_| {
            let types = Profile(profile.0).types(bci);
            types.rows.iter().for_each(|row| _ = self.keep(Class::at(row.0.0)));
            types
        })
    }

    fn handles(&self, profile: ProfileId, bci: Bci) -> Vec<ObjectId> {
        self.with_heap(|constants| Profile(profile.0).handles(bci).into_iter().map(|it| constants.number(it)).collect())
    }

    fn class_in_local(&self, local: usize) -> Option<ClassId> {
        *self.classes_in_locals.get(local)?
    }

    fn has_failed(&self, speculation: Speculation) -> bool {
        jit().failed.lock().contains(&speculation)
    }
}

impl Linker for View {
    fn embed(&self, object: ObjectId) -> Embedded {
        self.with_heap(|constants| constants.embed(object))
    }

    fn class_key(&self, class: ClassId) -> u32 {
        Class::at(class.0).header().key
    }

    fn selector(&self, method: MethodId) -> Selector {
        let header = Method::at(method.0).header();
        Selector { dispatch: header.dispatch, holder: ClassId(header.holder), table_offset: header.table_offset }
    }
}
