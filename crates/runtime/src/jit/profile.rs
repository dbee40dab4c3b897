//! Reading profiles, and splitting them by calling context.
//!
//! Splitting a call site of a method, the *root*, gives every call beneath that site a profile of its own, in a tree
//! that grows as baseline code walks it. Those calls run baseline code even if the callee has been optimized, so the
//! tree is bounded, each part of it pauses once it has seen enough, and so does the whole when the root is due.

use std::sync::atomic::{AtomicU32, Ordering::*};

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use sunda_abi::offset;
use sunda_abi::profile::{
    BranchCell, CONTEXT_END, CONTEXTS_PAUSED, CallCell, HandleCell, MANY_HANDLES, ProfileHeader, TYPE_ROWS, TypeCell,
    TypeRow,
};
use sunda_baseline::{CellKind, ProfileLayout};
use sunda_classfile::Bci;
use sunda_ir::ClassId;
use sunda_optimizer::TypeProfile;

use super::jit;
use crate::class::{Class, Method};
use crate::machine::MetadataSpace;
use crate::object::{Handle, WeakRoot};
use crate::vm;

/// How deep a tree of contexts may be.
const MAX_CONTEXT_DEPTH: u32 = 40;
/// The bytes of contexts beneath one root, and beneath all roots.
const MAX_TREE_BYTES: u32 = 512 << 10;
const MAX_CONTEXT_BYTES: u32 = 48 << 20;
/// How many times a method may appear on a path through the tree before it counts as recursive.
const MAX_REPEATS: usize = 4;
/// How many handles one site tells apart.
const MAX_HANDLES: usize = 8;

/// A profile, by its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Profile(pub u32);

#[derive(Clone, Copy)]
struct Context {
    caller: Profile,
    /// The caller's call cell that lists this context.
    cell: u32,
    root: Profile,
    depth: u32,
}

/// Every calling context.
#[derive(Default)]
pub struct Contexts {
    contexts: FxHashMap<Profile, Context>,
    /// By root.
    tree_bytes: FxHashMap<Profile, u32>,
    total_bytes: u32,
    /// What each handle cell has seen, in contexts or not. The cell itself holds only the first.
    handles: FxHashMap<u32, Vec<WeakRoot>>,
}

impl Contexts {
    /// A profile, its caller, and so on up to its root.
    fn path(&self, profile: Profile) -> impl Iterator<Item = Profile> {
        std::iter::successors(Some(profile), |profile| self.contexts.get(profile).map(|context| context.caller))
    }
}

fn word(address: u32, offset: i32) -> &'static AtomicU32 {
    MetadataSpace::word(address + offset as u32)
}

/// The contexts of the call cell at `cell`.
fn contexts_at(cell: u32) -> impl Iterator<Item = Profile> {
    let link =
        |word: &AtomicU32| Some(Profile(word.load(Acquire) & !CONTEXTS_PAUSED)).filter(|next| next.0 > CONTEXT_END);
    let first = link(word(cell, offset!(CallCell, contexts)));
    std::iter::successors(first, move |profile| link(word(profile.0, offset!(ProfileHeader, next))))
}

fn pause(cell: u32, paused: bool) {
    let flagged =
        |list: u32| (list != 0).then_some(if paused { list | CONTEXTS_PAUSED } else { list & !CONTEXTS_PAUSED });
    _ = word(cell, offset!(CallCell, contexts)).fetch_update(Relaxed, Relaxed, flagged);
}

impl Profile {
    /// A method's own profile, if it has ever been called.
    pub fn of(method: &Method) -> Option<Profile> {
        method.baseline.get().map(|baseline| Profile(baseline.profile))
    }

    pub fn method(self) -> &'static Method {
        Method::at(word(self.0, offset!(ProfileHeader, method)).load(Relaxed))
    }

    pub fn is_context(self) -> bool {
        word(self.0, offset!(ProfileHeader, next)).load(Relaxed) != 0
    }

    /// The profile whose split site this context lies beneath, or else this one.
    pub fn root(self) -> Profile {
        if self.is_context() { jit().contexts.lock().contexts[&self].root } else { self }
    }

    /// This profile, its caller, and so on up to its root.
    pub fn path(self) -> Vec<Profile> {
        jit().contexts.lock().path(self).collect()
    }

    pub fn invocations(self) -> &'static AtomicU32 {
        word(self.0, offset!(ProfileHeader, invocations))
    }

    pub fn backedges(self) -> &'static AtomicU32 {
        word(self.0, offset!(ProfileHeader, backedges))
    }

    fn layout(self) -> &'static ProfileLayout {
        &self.method().baseline().layout
    }

    fn cell(self, bci: Bci) -> Option<(u32, CellKind)> {
        self.layout().cell(bci).map(|cell| (self.0 + cell.offset, cell.kind))
    }

    fn call_cell(self, bci: Bci) -> Option<u32> {
        self.cell(bci).filter(|(_, kind)| kind.is_call()).map(|(cell, _)| cell)
    }

    /// See [`Vm::counts`](sunda_optimizer::Vm::counts).
    pub fn counts(self, bci: Bci) -> SmallVec<[u32; 2]> {
        let Some((cell, kind)) = self.cell(bci) else { return SmallVec::new() };
        let read = |offset: i32| word(cell, offset).load(Relaxed);
        match kind {
            CellKind::Branch => [offset!(BranchCell, not_taken), offset!(BranchCell, taken)].map(read).into(),
            CellKind::Switch { cases } => (0..=cases as i32).map(|case| read(case * size_of::<u32>() as i32)).collect(),
            CellKind::Type => SmallVec::new(),
            _ => SmallVec::from_elem(read(offset!(CallCell, count)), 1),
        }
    }

    pub fn handler_count(self, position: usize) -> u32 {
        word(self.0 + self.layout().handler(position), 0).load(Relaxed)
    }

    pub fn types(self, bci: Bci) -> TypeProfile {
        let cell = match self.cell(bci) {
            Some((cell, CellKind::Type)) => cell,
            Some((cell, CellKind::VirtualCall)) => cell + size_of::<CallCell>() as u32,
            _ => return TypeProfile::default(),
        };
        let read = |offset: i32| word(cell, offset).load(Relaxed);
        let mut types = TypeProfile {
            nulls: read(offset!(TypeCell, nulls)),
            others: read(offset!(TypeCell, others)),
            rows: SmallVec::new(),
        };
        for row in (0..TYPE_ROWS).map(|row| offset!(TypeCell, rows) + (row * size_of::<TypeRow>()) as i32) {
            let (class, count) = (ClassId(read(row + offset!(TypeRow, class))), read(row + offset!(TypeRow, count)));
            // Threads that race can give one class two rows.
            if class.0 != 0 && types.rows.iter().all(|known| known.0 != class) {
                types.rows.push((class, count.max(1)));
            }
        }
        types
    }

    /// See [`Vm::handles`](sunda_optimizer::Vm::handles). The thread must be running.
    pub fn handles(self, bci: Bci) -> Vec<Handle> {
        let cell = self.cell(bci).filter(|(_, kind)| *kind == CellKind::HandleCall);
        let cell = cell.map(|(cell, _)| cell + size_of::<CallCell>() as u32);
        let Some(cell) = cell.filter(|&cell| word(cell, offset!(HandleCell, root)).load(Acquire) > MANY_HANDLES) else {
            return Vec::new();
        };
        jit().contexts.lock().handles.get(&cell).into_iter().flatten().filter_map(WeakRoot::get).collect()
    }

    /// The context that calls of `target` from `bci` record into.
    pub fn callee(self, bci: Bci, target: &Method) -> Option<Profile> {
        contexts_at(self.call_cell(bci)?).find(|context| context.method() == target)
    }

    /// Makes the calls from `bci` record into contexts, and says whether they did not already.
    pub fn split(self, bci: Bci) -> bool {
        let has_room = jit().contexts.lock().total_bytes < MAX_CONTEXT_BYTES;
        let start = |cell| word(cell, offset!(CallCell, contexts)).compare_exchange(0, CONTEXT_END, Relaxed, Relaxed);
        has_room && self.call_cell(bci).is_some_and(|cell| start(cell).is_ok())
    }

    /// Stops or restarts the recording into every context beneath this profile.
    pub fn pause_contexts(self, paused: bool) {
        // The compiler thread comes here at a safepoint, and unloading frees contexts under this lock.
        let _contexts_stay = jit().contexts.lock();
        self.pause_tree(paused);
    }

    fn pause_tree(self, paused: bool) {
        for cell in self.layout().calls().map(|cell| self.0 + cell.offset) {
            pause(cell, paused);
            contexts_at(cell).for_each(|context| context.pause_tree(paused));
        }
    }

    /// Stops the calls that record into this context from doing so.
    pub fn pause_caller(self) {
        jit().contexts.lock().contexts.get(&self).into_iter().for_each(|context| pause(context.cell, true));
    }

    /// Lets every call go to its target's best code for good.
    pub fn join(self) {
        self.set_contexts(0);
    }

    fn set_contexts(self, list: u32) {
        for cell in self.layout().calls() {
            word(self.0 + cell.offset, offset!(CallCell, contexts)).store(list, Relaxed);
        }
    }
}

/// [`Helper::NewContext`](sunda_abi::Helper::NewContext)
pub fn new_context(caller: Profile, cell: u32, target: &'static Method) -> Option<Profile> {
    let size = target.baseline().layout.size();
    let mut all = jit().contexts.lock();
    let repeats = all.path(caller).filter(|profile| profile.method() == target).count();
    let Contexts { contexts, tree_bytes, total_bytes, .. } = &mut *all;
    if let Some(raced) = contexts_at(cell).find(|context| context.method() == target) {
        return Some(raced);
    }
    let list = word(cell, offset!(CallCell, contexts));
    if contexts_at(cell).count() == TYPE_ROWS {
        // No guard will tell this many targets apart, so their contexts are of no use.
        list.store(0, Relaxed);
    }
    let head = Some(list.load(Relaxed)).filter(|head| (CONTEXT_END..CONTEXTS_PAUSED).contains(head))?;
    let (root, depth) = contexts.get(&caller).map_or((caller, 1), |context| (context.root, context.depth + 1));
    let tree_bytes = tree_bytes.entry(root).or_default();
    if repeats >= MAX_REPEATS {
        list.store(0, Relaxed);
        return None;
    }
    (*tree_bytes, *total_bytes) = (*tree_bytes + size, *total_bytes + size);
    let profile = Profile(target.start_profile(vm().metadata.allocate(size as usize)));
    word(profile.0, offset!(ProfileHeader, next)).store(head, Relaxed);
    if depth < MAX_CONTEXT_DEPTH && *tree_bytes < MAX_TREE_BYTES && *total_bytes < MAX_CONTEXT_BYTES {
        profile.set_contexts(CONTEXT_END);
    }
    contexts.insert(profile, Context { caller, cell, root, depth });
    list.store(profile.0, Release);
    Some(profile)
}

/// [`Helper::ProfileHandle`](sunda_abi::Helper::ProfileHandle)
pub fn profile_handle(cell: u32, handle: Handle) {
    let root = word(cell, offset!(HandleCell, root));
    let all = &mut jit().contexts.lock().handles;
    let seen = all.entry(cell).or_default();
    if seen.iter().any(|known| known.get() == Some(handle)) {
        return;
    }
    if seen.len() == MAX_HANDLES {
        return root.store(MANY_HANDLES, Relaxed);
    }
    seen.push(WeakRoot::new(handle));
    root.store(seen[0].cell(), Release);
}

/// Frees the contexts of dead methods and all beneath them, and takes dead classes out of the profiles that remain.
/// Returns the freed contexts. The world must be stopped.
pub fn forget_dead_classes(own_profiles: impl Iterator<Item = Profile>) -> FxHashSet<Profile> {
    let has_dead_method = |profile: Profile| profile.method().holder().domain.is_dead();
    let all = &mut *jit().contexts.lock();
    let dead: FxHashSet<_> = all.contexts.keys().copied().filter(|&it| all.path(it).any(has_dead_method)).collect();
    for profile in own_profiles.chain(all.contexts.keys().copied()) {
        let is_dead = dead.contains(&profile) || has_dead_method(profile);
        for cell in profile.layout().cells() {
            let address = profile.0 + cell.offset;
            let after_call = address + size_of::<CallCell>() as u32;
            match (cell.kind, is_dead) {
                (CellKind::HandleCall, true) => _ = all.handles.remove(&after_call),
                (CellKind::VirtualCall, false) => forget_dead_rows(after_call),
                (CellKind::Type, false) => forget_dead_rows(address),
                _ => {}
            }
            if cell.kind.is_call() && !is_dead {
                unlink_contexts(address, &dead);
            }
        }
    }
    all.tree_bytes.retain(|&root, _| !has_dead_method(root));
    for profile in &dead {
        let (size, context) = (profile.layout().size(), all.contexts.remove(profile));
        all.total_bytes -= size;
        context.and_then(|context| all.tree_bytes.get_mut(&context.root)).into_iter().for_each(|bytes| *bytes -= size);
        vm().metadata.release(profile.0, size as usize);
    }
    dead
}

/// Closes the gaps that dead classes leave in a [`TypeCell`].
fn forget_dead_rows(cell: u32) {
    // SAFETY: the cell is a type cell, which nothing else uses while the world is stopped.
    let rows = unsafe { &mut (*(cell as usize as *mut TypeCell)).rows };
    let is_dead = |row: &TypeRow| row.class != 0 && Class::at(row.class).domain.is_dead();
    while let Some(dead) = rows.iter().position(is_dead) {
        rows[dead] = TypeRow::default();
        rows[dead..].rotate_left(1);
    }
}

fn unlink_contexts(cell: u32, dead: &FxHashSet<Profile>) {
    let mut link = word(cell, offset!(CallCell, contexts));
    for context in contexts_at(cell) {
        let next = word(context.0, offset!(ProfileHeader, next));
        if dead.contains(&context) {
            link.store(next.load(Relaxed), Relaxed);
        } else {
            link = next;
        }
    }
}
