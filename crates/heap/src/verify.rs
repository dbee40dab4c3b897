//! A check of the heap's invariants, for stress testing.

use std::collections::HashSet;

use sunda_abi::ClassHeader;
use sunda_abi::map::METADATA;
use sunda_abi::object::{ALIGNMENT, CLASS};

use crate::Roots;
use crate::memory::load;
use crate::object::{EVERYWHERE, Object, walk};
use crate::spaces::Spaces;

/// # Safety
///
/// As for [`Heap::verify`](crate::Heap::verify).
pub unsafe fn verify(spaces: &Spaces, roots: &mut dyn Roots) -> Result<(), String> {
    let referent_offset = roots.reference_layout().referent;
    // Each entry is a slot's address and its value.
    let mut work: Vec<(usize, u32)> = Vec::new();
    // SAFETY: the caller promises readable roots, and the world is stopped.
    unsafe {
        let mut note_root = |slot: *mut u32| work.push((slot as usize, *slot & !(ALIGNMENT - 1)));
        note_root(roots.pending_references());
        roots.visit_strong(&mut note_root);
        roots.visit_held(&mut |object| work.push((0, object)));
        walk(spaces.pinned.touched(), |object| work.push((0, object.address)));
    }
    let mut seen = HashSet::new();
    while let Some((holder, address)) = work.pop() {
        if address == 0 || !seen.insert(address) {
            continue;
        }
        let object = checked_object(spaces, address)
            .map_err(|fault| format!("the slot at {holder:#x} holds {address:#x}, which {fault}"))?;
        let mut unmarked = None;
        object.visit_slots(EVERYWHERE, referent_offset, |slot| {
            // SAFETY: the object lies within a space.
            let value = unsafe { load(slot) };
            if slot < spaces.eden.start && value >= spaces.eden.start && !spaces.cards.is_dirty(slot) {
                unmarked = Some(slot);
            }
            work.push((slot as usize, value));
        });
        if let Some(slot) = unmarked {
            return Err(format!("the slot at {slot:#x} of {address:#x} holds a young reference on a clean card"));
        }
    }
    Ok(())
}

fn checked_object(spaces: &Spaces, address: u32) -> Result<Object, &'static str> {
    let in_use = [spaces.pinned.touched(), spaces.old.occupied(), spaces.eden.occupied(), spaces.survivors.occupied()];
    let space = in_use.iter().find(|space| space.contains(&address)).ok_or("is in no space")?;
    if !address.is_multiple_of(ALIGNMENT) {
        return Err("is misaligned");
    }
    // SAFETY: the address is aligned and in a space.
    let class = unsafe { load(address + CLASS as u32) };
    if !METADATA.contains(&class) || !class.is_multiple_of(align_of::<ClassHeader>() as u32) {
        return Err("has no class");
    }
    // SAFETY: the class lies in the metadata range, which is readable.
    let object = unsafe { Object::at(address) };
    if object.size > space.end - address { Err("overruns its space") } else { Ok(object) }
}
