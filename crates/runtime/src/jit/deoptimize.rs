//! Replaces an optimized frame with the baseline frames that it stands for.
//!
//! First come the steps that may collect or block: rebuilding the objects that escape analysis removed, and taking
//! the locks that were elided. Meanwhile the optimized frame is still on the stack, so the collector keeps its words
//! up to date. Then, with no safepoint in between, the new frames are laid out in a buffer, which the helper's stub
//! copies over the old frame. The outermost new frame keeps the old one's base and return address.

use std::cell::Cell;

use sunda_abi::frame::{self, LOCKED_OBJECT, PROFILE};
use sunda_codegen::{Embedded, FrameRecord, ObjectRecord, PATCH_BYTES, Source, State};
use sunda_ir::{Kind, Reason, Resume, Storage};

use super::code::OptimizedCode;
use super::profile::Profile;
use super::{jit, log, tiering};
use crate::baseline::InstalledCode;
use crate::class::{Class, Method};
use crate::machine::stubs;
use crate::object::{Handle, MAX_ARRAY_LENGTH, Root, allocate_or_collect, allocate_pinned};
use crate::stack::Frame;
use crate::thread::Thread;

thread_local! {
    /// The unwinder has sent this thread to a patched return point, so `rax` holds an exception and not a result.
    static IS_UNWINDING: Cell<bool> = const { Cell::new(false) };
}

pub fn expect_exception() {
    IS_UNWINDING.set(true);
}

/// How the call that a frame was suspended in has ended.
#[derive(Clone, Copy)]
enum Completion {
    Returned(Item),
    Threw(Handle),
}

/// A value that stays right across a collection.
#[derive(Clone, Copy)]
enum Item {
    Bits(u64),
    Object(Handle),
}

impl Item {
    fn reference(address: u32) -> Item {
        Handle::from_address(address).map_or(Item::Bits(0), Item::Object)
    }

    fn bits(self) -> u64 {
        match self {
            Item::Bits(bits) => bits,
            Item::Object(object) => object.address().into(),
        }
    }

    fn object(self) -> Option<Handle> {
        if let Item::Object(object) = self { Some(object) } else { None }
    }
}

/// [`Helper::Deoptimize`](sunda_abi::Helper::Deoptimize)
pub fn speculation_failed(thread: &Thread, number: u32) {
    let leaving = Leaving::new(thread);
    let speculation = leaving.code.metadata.speculations[number as usize];
    let (reason, method) = (format!("{:?}", speculation.reason), Method::at(speculation.method.0));
    if speculation.reason != Reason::Stress {
        jit().failed.lock().insert(speculation);
        let why = format!("{reason} at {}@{}", log::name(method), speculation.bci);
        tiering::retire(leaving.code, tiering::Cause::Mistaken(&why));
    }
    log::deoptimized(leaving.code, &reason, method, speculation.bci.into());
    leaving.replace(Completion::Returned(Item::Bits(0)));
}

/// [`Helper::TryAllocate`](sunda_abi::Helper::TryAllocate). Baseline code is left to throw `OutOfMemoryError`.
pub fn allocate(thread: &Thread, class: &'static Class, length: i32) -> u32 {
    let object = (0..=MAX_ARRAY_LENGTH).contains(&length).then(|| allocate_or_collect(class, length as u32)).flatten();
    if object.is_none() {
        Leaving::new(thread).replace_because("OutOfMemory", Completion::Returned(Item::Bits(0)));
    }
    Handle::address_of(object)
}

/// [`Helper::ReturnToInvalid`](sunda_abi::Helper::ReturnToInvalid). No safepoint may come before it.
pub fn return_to_invalid(thread: &Thread) {
    let anchor = thread.block.anchor.get();
    // SAFETY: the patch has called the preserving stub, whose frame is at the anchor. Its return address is put back
    // to the site, which the patch starts at.
    let (rax, xmm0) = unsafe {
        *(anchor as *mut usize).add(1) -= PATCH_BYTES as usize;
        stubs::preserved_results(anchor)
    };
    let leaving = Leaving::new(thread);
    let completion = match leaving.code.site(&leaving.frame).result {
        _ if IS_UNWINDING.take() => {
            Completion::Threw(Handle::from_address(rax as u32).expect("an exception is thrown"))
        }
        Some(Kind::Reference) => Completion::Returned(Item::reference(rax as u32)),
        Some(Kind::Float | Kind::Double) => Completion::Returned(Item::Bits(xmm0)),
        _ => Completion::Returned(Item::Bits(rax)),
    };
    leaving.replace_because("Invalidated", completion);
}

/// The optimized frame that called the running helper.
struct Leaving<'a> {
    thread: &'a Thread,
    frame: Frame,
    code: &'static OptimizedCode,
    state: &'static State,
    /// The rebuilt objects.
    objects: Vec<Handle>,
}

impl Leaving<'_> {
    fn new(thread: &Thread) -> Leaving<'_> {
        let frame = Frame::calling_helper(thread);
        let code = OptimizedCode::of(&frame).expect("only optimized code deoptimizes");
        let state = code.site(&frame).state.as_ref().expect("a site that deoptimizes has a state");
        Leaving { thread, frame, code, state, objects: Vec::new() }
    }

    fn replace_because(self, reason: &str, completion: Completion) {
        if let Some(FrameRecord { frame, .. }) = self.code.metadata.frames(self.state).next() {
            log::deoptimized(self.code, reason, Method::at(frame.method.0), frame.bci.into());
        }
        self.replace(completion);
    }

    fn replace(mut self, completion: Completion) {
        self.rebuild_objects();
        let mut records: Vec<&FrameRecord> = self.code.metadata.frames(self.state).collect();
        let innermost = records[0];
        records.reverse();
        if innermost.frame.resume == Resume::Entry
            && let Some(object) = self.read(innermost.lock).object()
        {
            self.thread.lock(object);
        }
        let exception = match (completion, innermost.frame.resume) {
            (Completion::Threw(exception), _) => Some(exception),
            (_, Resume::Throwing) => self.read(innermost.slots[usize::from(innermost.frame.locals)]).object(),
            _ => None,
        };

        // The image is built from its highest word down.
        let mut image = self.thread.transfer_buffer.borrow_mut();
        image.clear();
        let (mut rbp, mut pc) = (self.frame.rbp, 0);
        for (depth, &record) in records.iter().enumerate() {
            if depth > 0 {
                image.extend([pc, rbp as u64]);
                rbp = self.frame.rbp - 8 * image.len();
            }
            pc = self.push_frame(&mut image, record, exception.is_some() && depth + 1 == records.len());
        }
        let mut rax = if let Completion::Returned(result) = completion { result.bits() } else { 0 };
        if let Some(exception) = exception {
            // The innermost frame appears to call a helper that throws.
            image.push(pc);
            (pc, rax) = (jit().rethrow_stub().into(), exception.address().into());
        }
        image.reverse();

        // SAFETY: the running helper's stub has its frame at the anchor.
        let mut saved = unsafe { stubs::saved_registers(self.thread.block.anchor.get()) };
        self.code.restore_registers(&self.frame, &mut saved);
        let (pc, rsp, image_words) = (pc as usize, self.frame.rbp - 8 * image.len(), image.len());
        let image = image.as_ptr() as usize;
        self.thread.block.resume.set(sunda_abi::Resume { pc, rsp, rbp, rax, saved, image, image_words });
    }

    /// Adds the words below a frame's base, and returns where its code continues.
    fn push_frame(&self, image: &mut Vec<u64>, record: &FrameRecord, is_throwing: bool) -> u64 {
        let (method, bci) = (Method::at(record.frame.method.0), u32::from(record.frame.bci));
        let InstalledCode { address, compiled: code, .. } = method.baseline().resumable();
        let profile = record.frame.profile.map_or(Profile(method.baseline().profile), |profile| Profile(profile.0));
        let base = image.len();
        image.resize(base + code.frame_size as usize / 8, 0);
        let mut set = |offset: i32, bits: u64| image[base + (-offset / 8) as usize - 1] = bits;
        set(PROFILE, profile.0.into());
        set(LOCKED_OBJECT, self.read(record.lock).bits());
        // A throw discards the operand stack.
        let slots = if is_throwing { &record.slots[..record.frame.locals.into()] } else { &record.slots };
        (0..).zip(slots).for_each(|(index, &source)| set(frame::slot(index), self.read(source).bits()));

        let offset = if is_throwing {
            code.sites.iter().find(|site| site.bci == bci && !site.is_prologue).map(|site| site.return_offset)
        } else if record.frame.resume == Resume::InCall {
            code.resume_point(bci).and_then(|point| point.after_call)
        } else {
            code.resume_point(bci).map(|point| point.before)
        };
        u64::from(address + offset.unwrap_or_else(|| panic!("{method:?} cannot resume at {:?}", record.frame)))
    }

    fn read(&self, source: Source) -> Item {
        // SAFETY: the metadata names only words of the frame, which is live.
        let word = |word| unsafe { *self.frame.at::<u64>(self.code.metadata.offset(word)) };
        match source {
            Source::Dead => Item::Bits(0),
            Source::Bits(bits) => Item::Bits(bits),
            Source::Primitive(at, constant) => Item::Bits(word(at).wrapping_add_signed(constant.into())),
            Source::Reference(at) => Item::reference(word(at) as u32),
            Source::Object(Embedded::Pinned(address)) => Item::reference(address),
            Source::Object(Embedded::Cell(cell)) => Item::reference(Handle::address_of(Root::read(cell))),
            Source::Virtual(index) => Item::Object(self.objects[index as usize]),
        }
    }

    /// All objects are allocated before any is filled in, since they may refer to one another.
    fn rebuild_objects(&mut self) {
        let records = &self.state.objects;
        let existing: Vec<Option<Handle>> = records.iter().map(|record| self.existing_object(record)).collect();
        let or_new =
            |(record, existing): (&ObjectRecord, &Option<Handle>)| existing.unwrap_or_else(|| new_object(record));
        self.objects = records.iter().zip(&existing).map(or_new).collect();
        for ((record, &object), _) in records.iter().zip(&self.objects).zip(existing).filter(|entry| entry.1.is_none())
        {
            for (field, &source) in record.layout.fields.iter().zip(&record.values) {
                let (value, offset) = (self.read(source), field.offset as u32);
                match field.storage {
                    Storage::Reference => object.set_object(offset, value.object()),
                    Storage::Boolean | Storage::Byte => object.set(offset, value.bits() as u8),
                    Storage::Char | Storage::Short => object.set(offset, value.bits() as u16),
                    Storage::Int | Storage::Float => object.set(offset, value.bits() as u32),
                    Storage::Long | Storage::Double => object.set(offset, value.bits()),
                }
            }
            (0..record.locks).for_each(|_| self.thread.lock(object));
        }
    }

    /// The object, if some path has allocated it or it is a box that `valueOf` shares.
    fn existing_object(&self, record: &ObjectRecord) -> Option<Handle> {
        self.read(record.existing).object().or_else(|| {
            let cache = record.box_cache?;
            let bits = self.read(record.values[0]).bits();
            let value =
                if record.layout.fields[0].storage == Storage::Long { bits as i64 } else { (bits as i32).into() };
            let array = self.read(Source::Object(cache.array)).object()?;
            let index = usize::try_from(value.checked_sub(cache.low.into())?).ok()?;
            (index < array.length()).then(|| array.element(index))?
        })
    }
}

/// The program has already made this object, as far as it knows, so a full heap must not refuse it.
fn new_object(record: &ObjectRecord) -> Handle {
    let (class, length) = (Class::at(record.layout.class.0), record.layout.fields.len() as u32);
    let pinned = || Handle::from_address(allocate_pinned(class, length));
    allocate_or_collect(class, length).or_else(pinned).expect("an allocation is not null")
}
