//! Runs random programs against the heap and against a model graph, and compares the two.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, OnceLock};

use sunda_abi::map::METADATA;
use sunda_abi::object::{AGE_MASK, ARRAY_DATA, ARRAY_LENGTH, CLASS, HASH_SHIFT, LOCKED, array_size};
use sunda_abi::{ClassHeader, Shape, ThreadBlock};
use sunda_heap::{Heap, Outcome, ReferenceLayout, Request, Roots, mark_card, object_size};

const MEGABYTE: u64 = 1 << 20;
const ROOT_COUNT: usize = 48;
/// Every instance has these three reference fields. In a `Reference`, the first two are the referent and the link.
const FIELDS: [u32; 3] = [8, 12, 16];
const INSTANCE_SIZE: u32 = 24;
const SHAPES: [Shape; 6] = [
    Shape::Instance,
    Shape::SoftReference,
    Shape::WeakReference,
    Shape::PhantomReference,
    Shape::PrimitiveArray,
    Shape::ReferenceArray,
];

fn read(address: u32) -> u32 {
    // SAFETY: the tests read only objects and class headers.
    unsafe { *(address as usize as *const u32) }
}

fn write(address: u32, value: u32) {
    // SAFETY: the tests write only objects and class headers.
    unsafe { *(address as usize as *mut u32) = value }
}

fn class_of(shape: Shape) -> u32 {
    METADATA.start + 256 * (shape as u32 + 1)
}

/// Defines one class a shape, and keeps other tests off the heap's fixed addresses.
fn exclusive_classes() -> MutexGuard<'static, ()> {
    static LOCK: OnceLock<Mutex<()>> = OnceLock::new();
    let define = || {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
        let start = METADATA.start as usize as *mut libc::c_void;
        // SAFETY: the flags replace no existing mapping.
        assert_eq!(unsafe { libc::mmap(start, 4096, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) }, start);
        (0..).zip(FIELDS).for_each(|(index, offset)| write(METADATA.start + 4 * index, offset));
        for shape in SHAPES {
            // SAFETY: the memory was just mapped, and zero is a valid class header.
            let class = unsafe { &mut *(class_of(shape) as usize as *mut ClassHeader) };
            (class.shape, class.element_shift) = (shape, 2);
            if !matches!(shape, Shape::PrimitiveArray | Shape::ReferenceArray) {
                let skipped = u16::from(shape.is_reference());
                class.instance_size = INSTANCE_SIZE;
                class.reference_count = FIELDS.len() as u16 - skipped;
                class.reference_offsets = METADATA.start + 4 * u32::from(skipped);
            }
        }
        Mutex::new(())
    };
    LOCK.get_or_init(define).lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

#[derive(Default)]
struct Slots {
    strong: Vec<u32>,
    /// Pinned objects.
    held: Vec<u32>,
    weak_array: u32,
    pending: u32,
}

impl Slots {
    fn weak_slot(&self, index: usize) -> u32 {
        self.weak_array + ARRAY_DATA as u32 + 4 * index as u32
    }

    fn weak(&self) -> Vec<u32> {
        (0..ROOT_COUNT).map(|index| read(self.weak_slot(index))).collect()
    }
}

impl Roots for Slots {
    fn visit_strong(&mut self, visit: &mut dyn FnMut(*mut u32)) {
        self.strong.iter_mut().for_each(|slot| visit(slot));
    }

    fn visit_held(&mut self, visit: &mut dyn FnMut(u32)) {
        self.held.iter().copied().for_each(visit);
    }

    fn visit_weak_arrays(&mut self, visit: &mut dyn FnMut(u32)) {
        visit(self.weak_array);
    }

    fn reference_layout(&self) -> ReferenceLayout {
        ReferenceLayout { referent: FIELDS[0], discovered: FIELDS[1] }
    }

    fn pending_references(&mut self) -> *mut u32 {
        &mut self.pending
    }
}

/// The model of an object. Its number is also its identity hash, and number zero is null.
struct Node {
    shape: Shape,
    length: u32,
    edges: HashMap<u32, usize>,
}

fn number(object: u32) -> usize {
    if object == 0 { 0 } else { (read(object) >> HASH_SHIFT) as usize }
}

struct World {
    heap: Heap,
    thread: ThreadBlock,
    slots: Slots,
    nodes: Vec<Node>,
    _classes: MutexGuard<'static, ()>,
}

impl World {
    fn new(max_bytes: u64) -> World {
        let _classes = exclusive_classes();
        let null = Node { shape: Shape::Instance, length: 0, edges: HashMap::new() };
        let heap = Heap::new(max_bytes, 0).unwrap();
        let slots = Slots { strong: vec![0; ROOT_COUNT], ..Slots::default() };
        let mut world = World { heap, thread: ThreadBlock::default(), slots, nodes: vec![null], _classes };
        world.slots.weak_array = world.allocate_pinned(ROOT_COUNT as u32);
        world
    }

    fn allocate_pinned(&mut self, length: u32) -> u32 {
        let array = self.heap.allocate_pinned(array_size(length, 2)).unwrap();
        self.initialize(array, Shape::ReferenceArray, length)
    }

    fn size(shape: Shape, length: u32) -> u64 {
        match shape {
            Shape::PrimitiveArray | Shape::ReferenceArray => array_size(length, 2),
            _ => INSTANCE_SIZE.into(),
        }
    }

    fn allocate(&mut self, shape: Shape, length: u32) -> Option<u32> {
        let size = World::size(shape, length);
        let object = self.heap.allocate(&self.thread, size).or_else(|| {
            let has_room = self.collect(Request { bytes_wanted: size, ..Request::default() }).has_room;
            has_room.then(|| self.heap.allocate(&self.thread, size).expect("the collection promised room"))
        })?;
        Some(self.initialize(object, shape, length))
    }

    fn initialize(&mut self, object: u32, shape: Shape, length: u32) -> u32 {
        let size = World::size(shape, length) as u32;
        assert!((object..object + size).step_by(4).all(|word| read(word) == 0), "new memory is not zeroed");
        write(object, (self.nodes.len() as u32) << HASH_SHIFT | LOCKED);
        write(object + CLASS as u32, class_of(shape));
        if matches!(shape, Shape::PrimitiveArray | Shape::ReferenceArray) {
            write(object + ARRAY_LENGTH as u32, length);
        }
        if shape == Shape::PrimitiveArray {
            (0..length).for_each(|index| write(object + ARRAY_DATA as u32 + 4 * index, !index));
        }
        self.nodes.push(Node { shape, length, edges: HashMap::new() });
        object
    }

    fn link(&mut self, object: u32, offset: u32, target: u32) {
        write(object + offset, target);
        // SAFETY: `self.heap` exists.
        unsafe { mark_card(object + offset) };
        self.nodes[number(object)].edges.insert(offset, number(target));
    }

    /// A slot that a program may write.
    fn random_slot(&self, object: u32, random: &mut fastrand::Rng) -> Option<u32> {
        let node = &self.nodes[number(object)];
        match node.shape {
            _ if object == 0 => None,
            Shape::Instance => random.choice(FIELDS),
            Shape::ReferenceArray if node.length > 0 => Some(ARRAY_DATA as u32 + 4 * random.u32(..node.length)),
            shape => shape.is_reference().then_some(FIELDS[2]),
        }
    }

    fn reachable(&self, through_soft: bool) -> HashSet<usize> {
        let mut seen = HashSet::new();
        let mut work: Vec<usize> = self.slots.strong.iter().chain(&self.slots.held).map(|&root| number(root)).collect();
        while let Some(next) = work.pop() {
            let node = &self.nodes[next];
            let skips_referent = node.shape.is_reference() && !(through_soft && node.shape == Shape::SoftReference);
            if seen.insert(next) {
                let followed = node.edges.iter().filter(|(offset, _)| !(skips_referent && **offset == FIELDS[0]));
                work.extend(followed.map(|(_, target)| target));
            }
        }
        seen
    }

    /// Collects, and checks the result against the model.
    fn collect(&mut self, request: Request) -> Outcome {
        let numbers = |slots: &[u32]| slots.iter().map(|&slot| number(slot)).collect::<Vec<_>>();
        let (strong, weak) = (numbers(&self.slots.strong), numbers(&self.slots.weak()));
        let (must_live, may_live) = (self.reachable(false), self.reachable(!request.clear_soft_references));
        self.heap.retire(&self.thread);
        // SAFETY: this is the only thread, its buffer is retired, and the slots are all the roots.
        let outcome = unsafe { self.heap.collect(request, &mut self.slots) };
        // SAFETY: as above.
        assert_eq!(unsafe { self.heap.verify(&mut self.slots) }, Ok(()));
        assert_eq!(numbers(&self.slots.strong), strong);
        let check_weak = |before: usize, after: usize| {
            assert!(after == before || (after == 0 && !must_live.contains(&before)), "a live referent was lost");
            assert!(after == 0 || !request.full || may_live.contains(&after), "a dead referent was kept");
        };
        weak.into_iter().zip(numbers(&self.slots.weak())).for_each(|(before, after)| check_weak(before, after));

        assert_eq!(outcome.references_pending, self.slots.pending != 0);
        while self.slots.pending != 0 {
            let reference = self.slots.pending;
            let referent = self.nodes[number(reference)].edges.insert(FIELDS[0], 0).unwrap();
            assert_ne!(referent, 0, "a reference was cleared twice");
            check_weak(referent, number(read(reference + FIELDS[0])));
            self.slots.pending = read(reference + FIELDS[1]);
            write(reference + FIELDS[1], 0);
        }
        for (object, node) in self.compare_graphs() {
            if self.nodes[node].shape.is_reference() {
                check_weak(number(read(object + FIELDS[0])), number(read(object + FIELDS[0])));
            }
        }
        outcome
    }

    /// Checks every object that the roots reach, and returns them.
    fn compare_graphs(&self) -> Vec<(u32, usize)> {
        let mut addresses = HashMap::new();
        let mut work: Vec<u32> = [&self.slots.strong[..], &self.slots.weak(), &self.slots.held].concat();
        while let Some(object) = work.pop() {
            if object == 0 {
                continue;
            }
            if let Some(other) = addresses.insert(number(object), object) {
                assert_eq!(other, object, "an object was duplicated");
                continue;
            }
            let node = &self.nodes[number(object)];
            assert_eq!(read(object) & ((1 << HASH_SHIFT) - 1) & !AGE_MASK, LOCKED);
            // SAFETY: the verifier has accepted the object.
            assert_eq!(u64::from(unsafe { object_size(object) }), World::size(node.shape, node.length));
            if node.shape == Shape::PrimitiveArray {
                assert!((0..node.length).all(|index| read(object + ARRAY_DATA as u32 + 4 * index) == !index));
            }
            for (offset, &target) in &node.edges {
                assert_eq!(number(read(object + offset)), target);
                work.push(read(object + offset));
            }
        }
        addresses.into_iter().map(|(node, object)| (object, node)).collect()
    }

    fn random_step(&mut self, random: &mut fastrand::Rng) {
        let (root, other) = (random.usize(..ROOT_COUNT), random.usize(..ROOT_COUNT));
        let (object, target) = (self.slots.strong[root], self.slots.strong[other]);
        match random.u32(..1000) {
            0 => {
                let full = random.u8(..4) == 0;
                self.collect(Request { full, clear_soft_references: full && random.bool(), bytes_wanted: 0 });
            }
            1..20 => {
                self.slots.strong[root] = self.allocate_pinned(random.u32(..300));
                self.slots.held.extend((random.u8(..10) == 0).then_some(self.slots.strong[root]));
            }
            20..400 => {
                let shape = random.choice(SHAPES).unwrap();
                let longest = [400_000, 3000, 3000, 3000].get(random.usize(..300)).copied().unwrap_or(20);
                let Some(new) = self.allocate(shape, random.u32(..longest)) else { return self.slots.strong.fill(0) };
                if shape.is_reference() {
                    self.link(new, FIELDS[0], self.slots.strong[other]);
                }
                self.slots.strong[root] = new;
            }
            400..850 => self.random_slot(object, random).into_iter().for_each(|slot| self.link(object, slot, target)),
            850..990 => {
                self.slots.strong[other] = self.random_slot(object, random).map_or(0, |slot| read(object + slot))
            }
            _ => {
                write(self.slots.weak_slot(other), object);
                // SAFETY: `self.heap` exists.
                unsafe { mark_card(self.slots.weak_slot(other)) };
            }
        }
    }

    /// Adds arrays to a list in the first root until the heap is full, and returns the bytes that fitted.
    fn fill(&mut self, length: u32) -> u64 {
        let mut bytes = 0;
        while let Some(array) = self.allocate(Shape::ReferenceArray, length) {
            self.link(array, ARRAY_DATA as u32, self.slots.strong[0]);
            self.slots.strong[0] = array;
            bytes += array_size(length, 2);
        }
        bytes
    }
}

#[test]
fn random_programs_match_the_model() {
    for (seed, megabytes) in (0..).zip([2, 3, 4, 8, 16, 64, 256, 8192]) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut world = World::new(megabytes * MEGABYTE);
        (0..40_000).for_each(|_| world.random_step(&mut random));
        let statistics = world.heap.statistics();
        assert!(statistics.young_collections > 0 && statistics.full_collections > 0);
        assert!(statistics.used <= statistics.committed && statistics.committed <= statistics.max);
    }
}

#[test]
fn a_full_heap_refuses_and_stays_usable() {
    let mut world = World::new(8 * MEGABYTE);
    for length in [100, 5000, 200_000] {
        let fitted = world.fill(length);
        assert!(fitted <= 8 * MEGABYTE && fitted + array_size(length, 2) > 8 * MEGABYTE, "{fitted} bytes fitted");
        world.slots.strong[0] = 0;
    }
    assert_eq!(world.allocate(Shape::PrimitiveArray, i32::MAX as u32), None);
    assert!(world.allocate(Shape::PrimitiveArray, 2_000_000).is_some());
}

#[test]
fn soft_references_last_until_memory_runs_out() {
    let mut world = World::new(8 * MEGABYTE);
    world.slots.strong[2] = world.allocate(Shape::PrimitiveArray, 1_000_000).unwrap();
    world.slots.strong[1] = world.allocate(Shape::SoftReference, 0).unwrap();
    world.link(world.slots.strong[1], FIELDS[0], world.slots.strong[2]);
    world.slots.strong[2] = 0;
    world.collect(Request { full: true, ..Request::default() });
    assert_ne!(read(world.slots.strong[1] + FIELDS[0]), 0);
    assert!(world.fill(1000) > 7 * MEGABYTE);
    assert_eq!(read(world.slots.strong[1] + FIELDS[0]), 0);
}

#[test]
fn a_new_large_array_needs_no_card_marks() {
    let mut world = World::new(64 * MEGABYTE);
    world.slots.strong[0] = world.allocate(Shape::Instance, 0).unwrap();
    let array = world.allocate(Shape::ReferenceArray, 1_000_000).unwrap();
    write(array + 2_000_000, world.slots.strong[0]);
    world.slots.strong[1] = array;
    assert!(!world.collect(Request::default()).full);
    assert_eq!(world.slots.strong[1], array);
    assert_eq!(read(array + 2_000_000), world.slots.strong[0]);
}

#[test]
fn allocation_is_counted_exactly_once_buffers_are_retired() {
    let mut world = World::new(16 * MEGABYTE);
    (0..5000).for_each(|_| assert!(world.allocate(Shape::Instance, 0).is_some()));
    world.heap.retire(&world.thread);
    assert_eq!(world.heap.statistics().allocated, 5000 * u64::from(INSTANCE_SIZE));
}

#[test]
fn the_verifier_finds_a_missing_card_mark() {
    let mut world = World::new(16 * MEGABYTE);
    world.slots.strong[0] = world.allocate(Shape::Instance, 0).unwrap();
    world.collect(Request { full: true, ..Request::default() });
    let young = world.allocate(Shape::Instance, 0).unwrap();
    write(world.slots.strong[0] + FIELDS[0], young);
    // SAFETY: this is the only thread.
    let fault = unsafe { world.heap.verify(&mut world.slots) }.unwrap_err();
    assert!(fault.ends_with("holds a young reference on a clean card"), "{fault}");
}
