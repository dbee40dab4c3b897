//! The runtime's side of the first tier: compiling a method on its first call, and reading its frames.

use std::ops::ControlFlow;
use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use sunda_abi::profile::ProfileHeader;
use sunda_abi::{Leaf, Slot, frame, offset};
use sunda_baseline::{BaselineCode, HandleOffsets, Linker, Mode, ProfileLayout, Site};
use sunda_classfile::{BasicType, Bci, Instruction};

use crate::class::{Class, Method, injected};
use crate::exception::Throws;
use crate::machine::MetadataSpace;
use crate::object::Handle;
use crate::stack::{Activation, Frame, FrameCode};
use crate::thread::Thread;
use crate::{field, link, vm};

/// What a method has once it has been called.
pub(crate) struct BaselineMethod {
    pub layout: ProfileLayout,
    /// The address of the method's own profile.
    pub profile: u32,
    pub code: &'static InstalledCode,
    resumable: OnceLock<&'static InstalledCode>,
}

/// Baseline code in the code heap.
pub(crate) struct InstalledCode {
    method: &'static Method,
    pub address: u32,
    pub size: u32,
    pub compiled: BaselineCode,
    /// The slots that hold references at each site where a collection has found a frame.
    root_maps: Mutex<FxHashMap<u32, Vec<u32>>>,
}

impl Method {
    /// The method's baseline code, compiled and made its entry now if need be. This never collects.
    pub(crate) fn baseline(&'static self) -> &'static BaselineMethod {
        self.baseline.get_or_init(|| {
            let layout = ProfileLayout::of(self.file(), self.info);
            let profile = self.start_profile(self.holder().domain.allocate_metadata(layout.size() as usize));
            let code = InstalledCode::compile(self, &layout, profile, Mode::Normal);
            let replacement = Leaf::of_math_method(self.name(), self.file().major_version)
                .filter(|_| &**self.holder().name() == "java/lang/Math");
            if replacement.is_none() {
                self.header().profiled_entry.store(code.address + code.compiled.profiled_entry, Ordering::Release);
            }
            // Java's calling convention is C's, so a leaf can be a method's entry.
            let entry = replacement.map_or(code.entry().into(), |leaf| crate::leaves::function(leaf) as u64);
            self.header().entry.store(entry, Ordering::Release);
            self.holder().domain.own(BaselineMethod { layout, profile, code, resumable: OnceLock::new() })
        })
    }

    /// Makes zeroed metadata an empty profile of this method.
    pub(crate) fn start_profile(&self, profile: u32) -> u32 {
        MetadataSpace::word(profile + offset!(ProfileHeader, method) as u32).store(self.address(), Ordering::Relaxed);
        profile
    }
}

impl BaselineMethod {
    pub fn all_code(&self) -> impl Iterator<Item = &'static InstalledCode> {
        std::iter::once(self.code).chain(self.resumable.get().copied())
    }

    /// The second compilation, which a rebuilt frame can enter at any instruction.
    pub fn resumable(&self) -> &'static InstalledCode {
        self.resumable
            .get_or_init(|| InstalledCode::compile(self.code.method, &self.layout, self.profile, Mode::Resumable))
    }
}

impl InstalledCode {
    fn compile(method: &'static Method, layout: &ProfileLayout, profile: u32, mode: Mode) -> &'static InstalledCode {
        let (vm, mut linker) = (vm(), MethodLinker { method, profile });
        let mut compiled =
            sunda_baseline::compile(method.file(), method.info, layout, &vm.baseline_stubs, &mut linker, mode);
        compiled.sites.shrink_to_fit();
        let (size, domain) = (compiled.size() as usize, method.holder().domain);
        let address = domain.allocate_code(size);
        vm.code.write(address, &compiled.take_bytes(address));
        let code =
            domain.own(InstalledCode { method, address, size: size as u32, compiled, root_maps: Mutex::default() });
        vm.code.describe(address, size, code);
        code
    }

    /// The address that ordinary calls enter.
    pub fn entry(&self) -> u32 {
        self.address + self.compiled.entry
    }

    fn site(&self, frame: &Frame) -> Site {
        let site = self.compiled.site(frame.pc as u32 - self.address);
        site.unwrap_or_else(|| panic!("{:?} has no site at {:#x}", self.method, frame.pc))
    }

    /// The address of the first handler at `site` that catches `exception`.
    fn handler(&self, site: Site, exception: &mut Handle) -> Option<usize> {
        let code = self.method.info.code.as_ref().filter(|_| !site.is_prologue)?;
        for (position, handler) in code.handlers_at(site.bci) {
            let catches = |index| Ok(exception.is_instance_of(link::resolve_class(self.method.holder(), index)?));
            let caught: Throws<bool> = handler.catch_type.map_or(Ok(true), catches);
            match caught {
                Ok(true) => return Some((self.address + self.compiled.handlers[position]) as usize),
                Ok(false) => {}
                Err(thrown) => *exception = thrown.catch(),
            }
        }
        None
    }

    /// The slot of a synchronized method's lock.
    fn locked_object(&self, frame: &Frame) -> Option<*mut u32> {
        self.method.flags().is_synchronized().then(|| frame.at(frame::LOCKED_OBJECT))
    }
}

impl FrameCode for InstalledCode {
    fn method(&self) -> &'static Method {
        self.method
    }

    fn visit_roots(&self, frame: &Frame, visit: &mut dyn FnMut(*mut u32)) {
        let (site, method) = (self.site(frame), self.method);
        let mut maps = self.root_maps.lock();
        let slots = maps
            .entry(site.return_offset)
            .or_insert_with(|| site.reference_slots(method.file(), method.info, || method.flow()));
        slots.iter().map(|&slot| frame.at(frame::slot(slot))).chain(self.locked_object(frame)).for_each(visit);
    }

    fn visit_held(&self, visit: &mut dyn FnMut(u32)) {
        visit(self.method.holder().domain.keeper());
    }

    fn visit_activations(
        &self,
        frame: &Frame,
        visit: &mut dyn FnMut(Activation) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        visit(Activation { method: self.method, bci: self.site(frame).bci })
    }

    fn unwind(&self, frame: &Frame, exception: &mut Handle, _saved: &mut [u64; 4]) -> Option<usize> {
        let handler = self.handler(self.site(frame), exception);
        // SAFETY: the slot is one of the frame's roots.
        let locked = self.locked_object(frame).and_then(|slot| unsafe { Handle::from_slot(slot) });
        if let Some(Err(thrown)) = locked.filter(|_| handler.is_none()).map(|object| Thread::current().unlock(object)) {
            *exception = thrown.catch();
        }
        handler
    }
}

struct MethodLinker {
    method: &'static Method,
    profile: u32,
}

impl Linker for MethodLinker {
    fn resolved(&mut self, bci: Bci, instruction: Instruction) -> Option<Slot> {
        link::Site { method: self.method, bci, instruction }.known_early()
    }

    fn slot(&mut self, bci: Bci, instruction: Instruction) -> u32 {
        link::Site { method: self.method, bci, instruction }.slot_address()
    }

    fn method_header(&mut self) -> u32 {
        self.method.address()
    }

    fn profile(&mut self) -> u32 {
        self.profile
    }

    fn holder_mirror(&mut self) -> u32 {
        self.method.holder().mirror_address()
    }

    fn boolean_array_class(&mut self) -> u32 {
        Class::primitive(BasicType::Boolean).array().address()
    }

    fn handle_offsets(&mut self) -> HandleOffsets {
        handle_offsets()
    }
}

/// The fields that lead from a method handle to a method. Their classes are loaded at boot, so this never loads.
pub(crate) fn handle_offsets() -> HandleOffsets {
    HandleOffsets {
        form: field!("java/lang/invoke/MethodHandle", "form"),
        vmentry: field!("java/lang/invoke/LambdaForm", "vmentry"),
        member_method: field!("java/lang/invoke/MemberName", injected::TARGET),
    }
}
