//! The sites that are off the hot path, and the description of the frame at any site.
//!
//! A failed guard, a poll or a slow allocation copies what it needs from registers to scratch words, in a cold block.
//! If it returns, it has called a stub that preserves every register, so it only reloads references, which may have
//! moved. The hot path never touches the stack for it.

use std::rc::Rc;
use std::sync::Arc;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{Block, BlockArg, InstBuilder, Value};
use rustc_hash::FxHashMap;
use sunda_abi::{Helper, ThreadBlock, offset};
use sunda_ir::{BlockId, Constant, Kind, Layout, NodeId, Op, Speculation, StateValue, Storage};

use super::{Lowering, UNREACHABLE};
use crate::{FrameId, FrameRecord, Metadata, ObjectRecord, SharedBoxes, Site, Source, State, Word};

/// Where values are at a site, in order of their nodes.
pub type Words = Vec<(NodeId, Word)>;

#[derive(Clone, Copy)]
pub struct SiteNumber(pub u32);

#[derive(Default)]
pub struct Sites {
    metadata: Metadata,
    frames: FxHashMap<FrameRecord, FrameId>,
    layouts: FxHashMap<*const Layout, Arc<Layout>>,
    /// For each state, its latest exit and the registers that the exit stores.
    exits: FxHashMap<NodeId, (Block, Vec<Option<Value>>)>,
}

impl Sites {
    pub fn add(&mut self, site: Site) -> SiteNumber {
        self.metadata.sites.push(site);
        SiteNumber(self.metadata.sites.len() as u32 - 1)
    }

    pub fn finish(self) -> Metadata {
        let mut frames: Vec<(FrameRecord, FrameId)> = self.frames.into_iter().collect();
        frames.sort_unstable_by_key(|(_, id)| id.0);
        Metadata { frames: frames.into_iter().map(|(record, _)| record).collect(), ..self.metadata }
    }

    /// Sites in one inlined method mostly share their outer frames.
    fn intern(&mut self, record: FrameRecord) -> FrameId {
        let next = FrameId(self.frames.len() as u32);
        *self.frames.entry(record).or_insert(next)
    }

    fn share(&mut self, layout: &Rc<Layout>) -> Arc<Layout> {
        self.layouts.entry(Rc::as_ptr(layout)).or_insert_with(|| Arc::new(Layout::clone(layout))).clone()
    }
}

fn word_of(words: &Words, node: NodeId) -> Word {
    words[words.binary_search_by_key(&node, |entry| entry.0).expect("a site holds its state's values")].1
}

impl Lowering<'_> {
    /// The values of the node's state, and those of `others`, in order and without repeats.
    pub(super) fn with_state_values(&self, node: NodeId, mut others: Vec<NodeId>) -> Vec<NodeId> {
        others.extend(&self.liveness.state(self.graph.input(node, 1)).values);
        others.sort_unstable();
        others.dedup();
        others
    }

    /// Describes the frame during a call that `node` makes.
    pub(super) fn describe(&mut self, node: NodeId, words: &Words, result: Option<Kind>) -> Site {
        let (graph, linker, liveness) = (self.graph, self.linker, self.liveness);
        let source = |value: &StateValue| match *value {
            StateValue::Dead => Source::Dead,
            StateValue::Object(index) => Source::Virtual(index as u32),
            StateValue::Node(node) => match graph.as_constant(node) {
                None if graph.kind(node) == Kind::Reference => Source::Reference(word_of(words, node)),
                None => {
                    let (term, constant) = liveness.split(node);
                    Source::Primitive(word_of(words, term), constant as i32)
                }
                Some(Constant::Object(object)) => Source::Object(linker.embed(object)),
                Some(Constant::Int(value)) => Source::Bits(value as u64),
                Some(Constant::Long(value)) => Source::Bits(value as u64),
                Some(Constant::Float(bits)) => Source::Bits(bits.into()),
                Some(Constant::Double(bits)) => Source::Bits(bits),
                Some(Constant::Class(class)) => Source::Bits(class.0.into()),
                Some(Constant::Null) => Source::Bits(0),
            },
        };
        let resumption = &self.liveness.state(graph.input(node, 1)).resumption;
        let innermost = resumption.frames.iter().fold(None, |caller, view| {
            let slots = view.slots.iter().map(source).collect();
            Some(self.sites.intern(FrameRecord { frame: view.frame, caller, lock: source(&view.lock), slots }))
        });
        let objects = resumption.objects.iter().map(|view| ObjectRecord {
            layout: self.sites.share(&view.layout),
            locks: view.locks,
            box_cache: view.layout.cache.map(|cache| SharedBoxes { array: linker.embed(cache.array), low: cache.low }),
            existing: source(&view.existing.map_or(StateValue::Dead, StateValue::Node)),
            values: view.values.iter().map(source).collect(),
        });
        let state = State { innermost: innermost.expect("a state has a frame"), objects: objects.collect() };
        let roots = words.iter().filter(|entry| self.is_reference(entry.0)).map(|entry| entry.1).collect();
        Site { result, roots, state: Some(state), ..Site::default() }
    }

    /// Copies to scratch words those of `nodes` that are not at home, and records a site.
    fn record_cold_site(&mut self, node: NodeId, nodes: &[NodeId]) -> (SiteNumber, Words) {
        let mut scratch = (0..).map(Word::Scratch);
        let mut put_in_frame = |&node: &NodeId| {
            if self.place(node).at_home {
                return (node, self.home(node));
            }
            let (word, value) = (scratch.next().expect("the range is endless"), self.value(node));
            self.store_word(word, self.graph.kind(node), value);
            (node, word)
        };
        let words: Words = nodes.iter().map(&mut put_in_frame).collect();
        let site = self.describe(node, &words, None);
        (self.sites.add(site), words)
    }

    /// A block that reports a failed speculation and deoptimizes to the state of `node`. Guards that have one state,
    /// with its values in the same places, share all but the instruction that says which of them failed.
    pub(super) fn exit(&mut self, node: NodeId, speculation: Speculation) -> Block {
        let (here, state) = (self.current(), self.graph.input(node, 1));
        let values = &self.liveness.state(state).values;
        let stored = |place: &mut super::places::Place| place.register.filter(|_| !place.at_home);
        let registers: Vec<Option<Value>> = values.iter().map(|&value| stored(self.place(value))).collect();
        let shared = match self.sites.exits.get(&state) {
            Some((shared, same)) if *same == registers => *shared,
            _ => {
                let shared = self.new_block(true);
                let number = self.new_parameter(shared, I32);
                self.switch_to(shared);
                let (site, _) = self.record_cold_site(node, values);
                self.call_preserving(Helper::Deoptimize, &[number], Some(site));
                self.ins().trap(UNREACHABLE);
                self.sites.exits.insert(state, (shared, registers));
                shared
            }
        };
        let exit = self.new_block(true);
        self.switch_to(exit);
        let number = self.int(self.sites.metadata.speculations.len() as u32);
        self.sites.metadata.speculations.push(speculation);
        self.ins().jump(shared, &[number.into()]);
        self.switch_to(here);
        exit
    }

    /// Ends a fast path. The `slow` block calls `helper` with the values that `arguments` makes, and rejoins it. If
    /// the fast path has a `result`, the helper's takes its place, and the one that holds is returned.
    pub(super) fn slow_path<const N: usize>(
        &mut self,
        node: NodeId,
        slow: Block,
        helper: Helper,
        arguments: impl FnOnce(&mut Self) -> [Value; N],
        result: Option<Value>,
    ) -> Option<Value> {
        let references: Vec<NodeId> = self.live_after().into_iter().filter(|&live| self.is_reference(live)).collect();
        let in_register = |node: &NodeId| Some((*node, self.places[node].register?));
        let reloaded: Vec<(NodeId, Value)> = references.iter().filter_map(in_register).collect();
        let join = self.new_continuation();
        let unmoved: Vec<BlockArg> = reloaded.iter().map(|entry| entry.1).chain(result).map(BlockArg::from).collect();
        self.ins().jump(join, &unmoved);

        self.switch_to(slow);
        let (site, words) = self.record_cold_site(node, &self.with_state_values(node, references));
        let arguments = arguments(self);
        self.call_preserving(helper, &arguments, Some(site));
        let mut reload = |entry: &(NodeId, Value)| self.load_word(word_of(&words, entry.0), Kind::Reference).into();
        let mut moved: Vec<BlockArg> = reloaded.iter().map(&mut reload).collect();
        if result.is_some() {
            moved.push(self.load_thread(Storage::Reference, offset!(ThreadBlock, helper_result)).into());
        }
        self.ins().jump(join, &moved);

        self.switch_to(join);
        self.places.values_mut().for_each(|place| place.fresh = false);
        for (node, _) in reloaded {
            self.place(node).register = Some(self.new_parameter(join, I64));
        }
        result.map(|_| self.new_parameter(join, I64))
    }

    pub(super) fn poll(&mut self, node: NodeId) {
        let checks_stack = self.block == BlockId(0);
        // A method that neither calls nor loops ends soon, and needs no more stack than any frame may take unchecked.
        let may_run_long = |&other: &NodeId| other != node && matches!(self.graph.op(other), Op::Call(_) | Op::Poll);
        if checks_stack && !self.schedule.live.iter().any(may_run_long) {
            return;
        }
        let stack_pointer = checks_stack.then(|| self.ins().get_stack_pointer(I64));
        let limit = self.load_thread(Storage::Long, offset!(ThreadBlock, stack_limit));
        let stops = match stack_pointer {
            Some(stack_pointer) => self.ins().icmp(IntCC::UnsignedLessThan, stack_pointer, limit),
            None => self.ins().icmp_imm_s(IntCC::Equal, limit, -1),
        };
        let slow = self.new_block(true);
        self.leave_if(stops, slow);
        self.slow_path(node, slow, Helper::Poll, |_| [], None);
    }
}
