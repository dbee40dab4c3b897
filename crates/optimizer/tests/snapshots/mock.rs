//! A VM that runs nothing. It loads classes on demand, holds them all initialized, and has the profiles it is given.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;

use ristretto_jimage::Image;
use smallvec::{SmallVec, smallvec};
use sunda_abi::object::FIELDS;
use sunda_classfile::{BasicType, Bci, ClassFile, Flow, Instruction, ParseOptions, descriptor};
use sunda_ir::{ClassId, Constant, MethodId, ObjectId, ProfileId, Reason, Speculation, Storage};
use sunda_optimizer::{ClassInfo, FieldInfo, Initialization, Link, MethodInfo, TypeProfile, Vm, storage_of};
use tempfile::TempDir;

/// A method's id is its class's times this, plus its position. A static's address is made in the same way.
const MEMBERS: u32 = 1 << 12;
const FIELD_SIZE: u32 = 8;
const INVOCATIONS: u32 = 1000;
const BOX_CACHE_LENGTH: i32 = 256;

struct Class {
    name: String,
    file: Option<ClassFile>,
    flows: Vec<Option<Flow>>,
    superclass: Option<ClassId>,
    interfaces: Vec<ClassId>,
    element: Option<(Storage, Option<ClassId>)>,
}

#[derive(Default)]
pub struct Profile {
    pub branches: Vec<[u32; 2]>,
    pub types: TypeProfile,
}

/// An object constant.
#[derive(Clone, Copy, PartialEq)]
enum Object {
    Mirror(ClassId),
    /// The value of a static field, or a string.
    Other(ClassId, u32),
}

pub struct MockVm {
    snippet: TempDir,
    library: Image,
    classes: RefCell<Vec<&'static Class>>,
    objects: RefCell<Vec<Object>>,
    pub profiles: HashMap<MethodId, Profile>,
    pub failures: Vec<(MethodId, Reason)>,
}

impl MockVm {
    pub fn new(snippet: TempDir, java_home: &Path) -> MockVm {
        let library = Image::from_file(&java_home.join("lib/modules")).unwrap();
        let (classes, objects, profiles, failures) = Default::default();
        let vm = MockVm { snippet, library, classes, objects, profiles, failures };
        for entry in std::fs::read_dir(&vm.snippet).unwrap() {
            vm.load(entry.unwrap().path().file_stem().unwrap().to_str().unwrap());
        }
        vm
    }

    fn get(&self, class: ClassId) -> &'static Class {
        self.classes.borrow()[class.index() - 1]
    }

    fn load(&self, name: &str) -> ClassId {
        if let Some(position) = self.classes.borrow().iter().position(|class| class.name == name) {
            return ClassId(position as u32 + 1);
        }
        let element = name.strip_prefix('[').map(|element| {
            (storage_of(BasicType::of(element)).unwrap(), descriptor::class_name(element).map(|it| self.load(it)))
        });
        let file = element.is_none().then(|| {
            let in_library = || self.library.get_resource(&format!("/java.base/{name}.class")).unwrap().data().to_vec();
            let bytes =
                std::fs::read(self.snippet.path().join(format!("{name}.class"))).unwrap_or_else(|_| in_library());
            let options = ParseOptions { trusted: true, newest_version: u16::MAX, ..ParseOptions::default() };
            ClassFile::parse_with(&bytes, &options).unwrap()
        });
        let superclass = file.as_ref().map_or(Some("java/lang/Object"), |file| file.superclass.as_deref());
        let flows =
            file.iter().flat_map(|file| file.methods.iter().map(|it| it.code.as_ref().map(|_| Flow::of(file, it))));
        let class = Class {
            name: name.into(),
            flows: flows.collect(),
            superclass: superclass.map(|name| self.load(name)),
            interfaces: file.iter().flat_map(|file| &file.interfaces).map(|name| self.load(name)).collect(),
            file,
            element,
        };
        self.classes.borrow_mut().push(Box::leak(Box::new(class)));
        ClassId(self.classes.borrow().len() as u32)
    }

    fn object(&self, object: Object) -> ObjectId {
        let mut objects = self.objects.borrow_mut();
        let position = objects.iter().position(|&known| known == object).unwrap_or(objects.len());
        if position == objects.len() {
            objects.push(object);
        }
        ObjectId(position as u32)
    }

    /// A class, its superclasses, and then their interfaces.
    fn supertypes(&self, class: ClassId) -> Vec<ClassId> {
        let mut all: Vec<ClassId> = std::iter::successors(Some(class), |&it| self.get(it).superclass).collect();
        let interfaces: Vec<ClassId> = all.iter().flat_map(|&it| &self.get(it).interfaces).copied().collect();
        all.extend(interfaces.into_iter().flat_map(|interface| self.supertypes(interface)));
        all
    }

    fn methods(&self, class: ClassId) -> impl Iterator<Item = MethodId> + use<> {
        (0..self.get(class).flows.len() as u32).map(move |position| MethodId(class.0 * MEMBERS + position))
    }

    pub fn snippet_methods(&self) -> impl Iterator<Item = MethodId> {
        self.methods(self.load("T"))
    }

    pub fn method_of_snippet(&self, name: &str) -> MethodId {
        self.snippet_methods().find(|&method| &*self.method(method).method.name == name).unwrap()
    }

    fn find_method(&self, class: ClassId, name: &str, descriptor: &str) -> Option<MethodId> {
        self.supertypes(class).into_iter().flat_map(|class| self.methods(class)).find(|&method| {
            let method = self.method(method).method;
            (&*method.name, &*method.descriptor) == (name, descriptor)
        })
    }

    /// The fields that a class declares. Those of instances are numbered from `first`.
    fn declared_fields(&self, holder: ClassId, first: usize) -> impl Iterator<Item = FieldInfo<'static>> + use<> {
        let mut next = first as u32;
        let fields = self.get(holder).file.iter().flat_map(|file| &file.fields);
        (0..).zip(fields).map(move |(position, field)| {
            let is_static = field.flags.is_static();
            next += u32::from(!is_static);
            FieldInfo {
                holder,
                name: &field.name,
                descriptor: &field.descriptor,
                storage: storage_of(field.basic_type()).unwrap(),
                offset: if is_static { holder.0 * MEMBERS + position } else { FIELDS as u32 + (next - 1) * FIELD_SIZE },
                is_static,
                is_final: field.flags.is_final(),
                is_volatile: field.flags.is_volatile(),
                is_stable: false,
            }
        })
    }
}

impl Vm for MockVm {
    fn class(&self, id: ClassId) -> ClassInfo<'_> {
        let class = self.get(id);
        let flags = class.file.as_ref().map(|file| file.flags).unwrap_or_default();
        ClassInfo {
            name: &class.name,
            superclass: class.superclass,
            depth: class.superclass.map_or(0, |superclass| self.class(superclass).depth + 1),
            is_interface: flags.is_interface(),
            is_abstract: flags.is_abstract(),
            is_final: flags.is_final(),
            is_hidden: false,
            is_record: class.file.as_ref().is_some_and(|file| file.record_components.is_some()),
            is_trusted: class.name.contains('/'),
            is_reference: class.name.starts_with("java/lang/ref/"),
            initialization: Initialization::Done,
            instance_size: FIELDS as u32 + self.fields(id).len() as u32 * FIELD_SIZE,
            element: class.element,
        }
    }

    fn fields(&self, class: ClassId) -> Vec<FieldInfo<'_>> {
        let mut fields = self.get(class).superclass.map(|superclass| self.fields(superclass)).unwrap_or_default();
        for field in self.declared_fields(class, fields.len()).filter(|field| !field.is_static) {
            fields.push(field);
        }
        fields
    }

    fn static_field(&self, class: ClassId, name: &str) -> Option<FieldInfo<'_>> {
        self.declared_fields(class, 0).find(|field| field.is_static && field.name == name)
    }

    fn is_subtype(&self, class: ClassId, supertype: ClassId) -> bool {
        match (self.get(class).element, self.get(supertype).element) {
            (Some((_, Some(element))), Some((_, Some(of_supertype)))) => self.is_subtype(element, of_supertype),
            _ => self.supertypes(class).contains(&supertype),
        }
    }

    fn find_class(&self, _: Option<ClassId>, name: &str) -> Option<ClassId> {
        (!name.is_empty()).then(|| self.load(name))
    }

    fn array_class(&self, element: ClassId) -> Option<ClassId> {
        Some(self.load(&descriptor::array_of(&self.get(element).name)))
    }

    fn is_call_machinery(&self, _: MethodId) -> bool {
        false
    }

    fn method(&self, id: MethodId) -> MethodInfo<'_> {
        let (holder, position) = (ClassId(id.0 / MEMBERS), (id.0 % MEMBERS) as usize);
        let class_file = self.get(holder).file.as_ref().unwrap();
        let (method, flow) = (&class_file.methods[position], self.get(holder).flows[position].as_ref());
        let is_overridable = !(method.flags.is_final() || method.flags.is_private() || class_file.flags.is_final());
        MethodInfo { holder, class_file, method, flow, is_overridable }
    }

    fn link(&self, method: MethodId, bci: Bci) -> Option<Link<'_>> {
        use Instruction::*;
        let info = self.method(method);
        let pool = &info.class_file.pool;
        Some(match info.code()?.0.decode(bci).0 {
            GetField(index) | PutField(index) | GetStatic(index) | PutStatic(index) => {
                let (member, class) = (pool.member(index), self.load(pool.member(index).class));
                let instance = || self.fields(class).into_iter().rfind(|field| field.name == &**member.name);
                Link::Field(self.static_field(class, member.name).or_else(instance)?)
            }
            Invoke(sunda_classfile::InvokeKind::Dynamic, _) => return None,
            Invoke(kind, index) => {
                let (member, class) = (pool.member(index), self.load(pool.member(index).class));
                let receiver = (kind == sunda_classfile::InvokeKind::Interface).then_some(class);
                Link::Method { method: self.find_method(class, member.name, member.descriptor)?, receiver }
            }
            New(index) | CheckCast(index) | InstanceOf(index) | NewMultiArray { index, .. } => {
                Link::Class(self.load(pool.class_name(index)))
            }
            NewPrimitiveArray(element) => Link::Class(self.load(&format!("[{}", element.letter()))),
            NewReferenceArray(index) => Link::Class(self.array_class(self.load(pool.class_name(index)))?),
            LoadConstant { index, .. } => Link::Constant(Constant::Object(self.object(match pool.get(index) {
                sunda_classfile::Constant::Class { .. } => Object::Mirror(self.load(pool.class_name(index))),
                _ => Object::Other(self.load("java/lang/String"), index.into()),
            }))),
            _ => return None,
        })
    }

    fn select(&self, class: ClassId, method: MethodId) -> Option<MethodId> {
        let method = self.method(method).method;
        self.find_method(class, &method.name, &method.descriptor)
    }

    fn unique_target(&self, class: ClassId, method: MethodId) -> Option<MethodId> {
        let loaded = (1..=self.classes.borrow().len() as u32).map(ClassId);
        let concrete = loaded.filter(|&it| self.is_subtype(it, class) && !self.class(it).is_abstract);
        concrete.map(|it| self.select(it, method)).reduce(|a, b| a.filter(|_| a == b))?
    }

    fn class_of(&self, object: ObjectId) -> ClassId {
        let object = self.objects.borrow()[object.index()];
        if let Object::Other(class, _) = object { class } else { self.load("java/lang/Class") }
    }

    fn array_length(&self, _: ObjectId) -> i32 {
        BOX_CACHE_LENGTH
    }

    /// A static of a class type holds an instance of that class, and everything else holds zero.
    fn read(&self, object: Option<ObjectId>, offset: u32, storage: Storage) -> Constant {
        let field = object
            .is_none()
            .then(|| self.declared_fields(ClassId(offset / MEMBERS), 0).nth((offset % MEMBERS) as usize));
        match field.flatten().and_then(|field| descriptor::class_name(field.descriptor)) {
            Some(class) => Constant::Object(self.object(Object::Other(self.load(class), offset))),
            None => Constant::zero(storage.kind()),
        }
    }

    fn mirror(&self, class: ClassId) -> ObjectId {
        self.object(Object::Mirror(class))
    }

    fn mirrored_class(&self, object: ObjectId) -> Option<ClassId> {
        if let Object::Mirror(class) = self.objects.borrow()[object.index()] { Some(class) } else { None }
    }

    fn member_target(&self, _: ObjectId) -> Option<MethodId> {
        None
    }

    fn profile(&self, method: MethodId) -> Option<ProfileId> {
        self.profiles.contains_key(&method).then_some(ProfileId(method.0))
    }

    fn callee_profile(&self, _: ProfileId, _: Bci, _: MethodId) -> Option<ProfileId> {
        None
    }

    fn invocations(&self, _: ProfileId) -> u32 {
        INVOCATIONS
    }

    fn counts(&self, profile: ProfileId, bci: Bci) -> SmallVec<[u32; 2]> {
        let (code, _) = self.method(MethodId(profile.0)).code().unwrap();
        let mut branches = code.instructions().filter(|(_, it)| matches!(it, Instruction::If { .. }));
        match branches.position(|(at, _)| at == bci) {
            Some(position) => {
                self.profiles[&MethodId(profile.0)].branches.get(position).copied().unwrap_or_default().into()
            }
            None => smallvec![INVOCATIONS],
        }
    }

    fn handler_count(&self, _: ProfileId, _: usize) -> u32 {
        0
    }

    fn types(&self, profile: ProfileId, _: Bci) -> TypeProfile {
        self.profiles[&MethodId(profile.0)].types.clone()
    }

    fn handles(&self, _: ProfileId, _: Bci) -> Vec<ObjectId> {
        Vec::new()
    }

    fn has_failed(&self, speculation: Speculation) -> bool {
        self.failures.contains(&(speculation.method, speculation.reason))
    }
}
