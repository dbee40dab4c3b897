//! Methods that the VM writes itself, each alone in a hidden class.
//!
//! Compilers expand a signature-polymorphic call in place, so such a method has no code. When a method handle must
//! point at one, it points at a *forwarder*: a static method that makes the call with one descriptor.

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use sunda_classfile::{AccessFlags, Kind, MethodDescriptor, modified_utf8};

use crate::class::{Definition, Hidden, Method};
use crate::exception::Throws;
use crate::vm;

const HOLDER: &str = "java/lang/invoke/MethodHandle$Synthetic";
const METHOD_HANDLE: &str = "java/lang/invoke/MethodHandle";

/// The first of the five typed forms of each instruction, which follow in the order of [`Kind`].
const LOAD: u8 = 0x15;
const RETURN_VALUE: u8 = 0xac;
const RETURN_VOID: u8 = 0xb1;
const INVOKE_VIRTUAL: u8 = 0xb6;
const INVOKE_STATIC: u8 = 0xb8;

/// By name and descriptor.
#[derive(Default)]
pub(crate) struct SyntheticMethods(Mutex<FxHashMap<(String, String), &'static Method>>);

/// A method that calls `declared`, which is `invokeBasic` or a `linkTo` method, with `descriptor`.
pub fn polymorphic_forwarder(declared: &Method, descriptor: &str) -> Throws<&'static Method> {
    let own = if declared.is_static() {
        descriptor.to_owned()
    } else {
        descriptor.replacen('(', &format!("(L{METHOD_HANDLE};"), 1)
    };
    synthesize(declared.name(), &own, |class| {
        let types = MethodDescriptor::of(&own);
        let (mut code, mut slots) = (Vec::new(), 0);
        for kind in types.argument_kinds(false) {
            code.extend([LOAD + kind as u8, slots as u8]);
            slots += kind.slots() as u16;
        }
        code.push(if declared.is_static() { INVOKE_STATIC } else { INVOKE_VIRTUAL });
        code.extend(class.method_reference(METHOD_HANDLE, declared.name(), descriptor).to_be_bytes());
        code.push(types.result.kind().map_or(RETURN_VOID, |kind: Kind| RETURN_VALUE + kind as u8));
        Some((code, slots))
    })
}

/// Whether the method is one that stands for `linkToNative`, whose body is for the class library's side to supply.
pub fn is_downcall(method: &Method) -> bool {
    method.is_native() && method.holder().loader.is_boot() && &*method.file().name == HOLDER
}

/// The native method that stands for `linkToNative` with `descriptor`.
pub(super) fn downcall(descriptor: &str) -> Throws<&'static Method> {
    synthesize("downcall", descriptor, |_| None)
}

/// `body` gives the bytecode and the number of locals, or `None` for a native method.
fn synthesize(
    name: &str,
    descriptor: &str,
    body: impl FnOnce(&mut Pool) -> Option<(Vec<u8>, u16)>,
) -> Throws<&'static Method> {
    let (key, methods) = ((name.to_owned(), descriptor.to_owned()), &vm().synthetic_methods.0);
    if let Some(method) = methods.lock().get(&key) {
        return Ok(method);
    }
    let mut pool = Pool::default();
    let body = body(&mut pool);
    let flags = AccessFlags::STATIC | if body.is_none() { AccessFlags::NATIVE } else { AccessFlags::empty() };
    let (this, object) = (pool.class(HOLDER), pool.class("java/lang/Object"));
    // The flags, the class and its superclass, no interfaces, no fields, and one method with perhaps one attribute.
    let mut tail = words(&[AccessFlags::FINAL.bits(), this, object, 0, 0, 1]);
    tail.extend(words(&[flags.bits(), pool.text(name), pool.text(descriptor), body.is_some().into()]));
    if let Some((code, slots)) = body {
        let attribute = [words(&[slots.max(2), slots, 0, code.len() as u16]), code, words(&[0, 0])].concat();
        tail.extend(words(&[pool.text("Code"), 0, attribute.len() as u16]));
        tail.extend(attribute);
    }
    let bytes =
        [words(&[0xcafe, 0xbabe, 0, vm().newest_class_version(), pool.count + 1]), pool.bytes, tail, words(&[0])]
            .concat();
    let hidden = Some(Hidden { is_strong: true, ..Hidden::default() });
    let class = vm().boot_loader().define(&bytes, &Definition { hidden, ..Definition::default() })?;
    class.initialize()?;
    Ok(methods.lock().entry(key).or_insert(&class.methods[0]))
}

fn words(values: &[u16]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_be_bytes()).collect()
}

/// A constant pool being written. Each method adds an entry and returns its index.
#[derive(Default)]
struct Pool {
    bytes: Vec<u8>,
    count: u16,
}

impl Pool {
    const UTF8: u8 = 1;
    const CLASS: u8 = 7;
    const METHOD: u8 = 10;
    const NAME_AND_TYPE: u8 = 12;

    fn add(&mut self, tag: u8, content: &[u8]) -> u16 {
        self.bytes.push(tag);
        self.bytes.extend(content);
        self.count += 1;
        self.count
    }

    fn text(&mut self, text: &str) -> u16 {
        let bytes = modified_utf8::encode(text.encode_utf16());
        self.add(Self::UTF8, &[words(&[bytes.len() as u16]), bytes].concat())
    }

    fn class(&mut self, name: &str) -> u16 {
        let name = self.text(name);
        self.add(Self::CLASS, &words(&[name]))
    }

    fn method_reference(&mut self, class: &str, name: &str, descriptor: &str) -> u16 {
        let name_and_type = words(&[self.text(name), self.text(descriptor)]);
        let parts = words(&[self.class(class), self.add(Self::NAME_AND_TYPE, &name_and_type)]);
        self.add(Self::METHOD, &parts)
    }
}
