//! Branches, merges and loops.
//!
//! Where paths join, they must agree on where each value is. The likeliest path into a merge decides, and the others
//! load or store to match, so a rare call costs the hot path nothing. A loop decides for itself.
//!
//! Cranelift lays a branch's *second* target out next, so the less likely one always comes first.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, BlockArg, InstBuilder, Value};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use sunda_ir::{BlockId, LoopId, NodeId, Op, Schedule, Switch};

use super::places::{Place, Places};
use super::{Lowering, machine_type, pressure};

/// A call that runs in this share of a loop's trips makes it not worth keeping values in registers round the loop.
const FREQUENT_CALL: f32 = 0.5;
/// A loop of more nodes than this has no registers to spare for values that it does not read.
const SMALL_LOOP: usize = 32;
/// A switch tests for a case this likely before it looks the key up.
const DOMINANT_CASE: f32 = 0.6;

/// A path that has reached a block, and whose Cranelift block may still lack its jump.
struct Arrival {
    from: BlockId,
    tail: Block,
    places: Places,
}

/// What a merge or loop header expects of each path into it.
#[derive(Default)]
struct Agreement {
    /// The values that must be at home.
    at_home: Vec<NodeId>,
    /// The values that are passed as block parameters, after the phis.
    passed: Vec<NodeId>,
}

pub struct Edges {
    arrivals: Vec<Vec<Arrival>>,
    /// By loop.
    agreements: Vec<Agreement>,
}

impl Edges {
    pub fn new(schedule: &Schedule) -> Edges {
        let arrivals = schedule.blocks.iter().map(|_| Vec::new()).collect();
        Edges { arrivals, agreements: schedule.loops.iter().map(|_| Agreement::default()).collect() }
    }
}

impl Lowering<'_> {
    pub(super) fn enter_block(&mut self) {
        let (block, head) = (self.blocks[self.block.index()], self.schedule[self.block].nodes[0]);
        let mut arrivals = std::mem::take(&mut self.edges.arrivals[self.block.index()]);
        match self.graph.op(head) {
            Op::Start => {
                for parameter in self.cursor.func.signature.params.clone() {
                    self.new_parameter(block, parameter.value_type);
                }
            }
            Op::Merge => {
                let (agreement, places) = self.agree_at_merge(&arrivals);
                self.join(arrivals, &agreement, places);
            }
            Op::Loop { .. } => {
                let id = self.schedule[self.block].in_loop.expect("a header is in its loop");
                let (agreement, places) = self.agree_at_loop(id, &mut arrivals[0]);
                self.join(arrivals, &agreement, places);
                self.edges.agreements[id.index()] = agreement;
            }
            _ => {
                self.places = arrivals.swap_remove(0).places;
                if let Some(&result) = self.cursor.func.dfg.block_params(block).first() {
                    self.define(head, result);
                }
            }
        }
        self.switch_to(block);
    }

    /// Ends a block that continues at a merge or a loop.
    pub(super) fn leave_for(&mut self, successor: BlockId) {
        if successor > self.block {
            return self.arrive_at_successors();
        }
        let id = self.schedule[successor].in_loop.expect("a header is in its loop");
        let agreement = std::mem::take(&mut self.edges.agreements[id.index()]);
        self.jump(self.block, successor, &agreement);
    }

    pub(super) fn arrive_at_successors(&mut self) {
        for &successor in &self.schedule[self.block].successors {
            let for_phis =
                self.liveness.phi_values(self.block, successor).filter_map(|value| self.liveness.holder(value));
            let live = self.liveness.live_in(successor).iter().copied().chain(for_phis);
            let places = live.filter_map(|node| Some((node, *self.places.get(&node)?))).collect();
            let arrival = Arrival { from: self.block, tail: self.current(), places };
            self.edges.arrivals[successor.index()].push(arrival);
        }
    }

    fn agree_at_merge(&self, arrivals: &[Arrival]) -> (Agreement, Places) {
        let frequency = |arrival: &Arrival| self.schedule[arrival.from].frequency;
        let likeliest =
            arrivals.iter().max_by(|a, b| frequency(a).total_cmp(&frequency(b))).expect("a merge is reached");
        let (mut agreement, mut places) = (Agreement::default(), Places::default());
        for &node in self.liveness.live_in(self.block) {
            let mut place = likeliest.places[&node];
            let mut agreed = true;
            for arrival in arrivals {
                let other = arrival.places[&node];
                agreed &= other.register == place.register;
                place.fresh &= other.fresh;
                place.at_home &= other.at_home || place.register.is_none() || self.schedule[arrival.from].cold;
            }
            agreement.at_home.extend(place.at_home.then_some(node));
            agreement.passed.extend((place.register.is_some() && !agreed).then_some(node));
            places.insert(node, place);
        }
        (agreement, places)
    }

    fn agree_at_loop(&mut self, id: LoopId, entry: &mut Arrival) -> (Agreement, Places) {
        let body = &self.schedule.blocks[self.block.index()..=self.schedule[id].latch.index()];
        let ops =
            || body.iter().flat_map(|block| block.nodes.iter().map(|&node| (self.graph.op(node), block.frequency)));
        let calls: f32 = ops().filter(|(op, _)| matches!(op, Op::Call(_))).map(|(_, frequency)| frequency).sum();
        let calls_often = calls >= FREQUENT_CALL * body[0].frequency;
        let (live, read) = (self.liveness.live_in(self.block), self.liveness.read_in_loop(id));
        let mut room = pressure::AT_LOOP_ENTRY;
        for class in self.liveness.phis(self.block).map(|phi| self.register_class(phi)) {
            room[class] = room[class].saturating_sub(1);
        }
        let is_small = ops().count() <= SMALL_LOOP;
        let is_wanted =
            |node: &&NodeId| !calls_often && (read.contains(node) || is_small && !entry.places[node].at_home);
        let mut wanted: Vec<NodeId> = live.iter().filter(is_wanted).copied().collect();
        let left_out = self.overflow(wanted.clone(), room, 0);
        wanted.retain(|node| !left_out.contains(node));

        self.resume(entry);
        let (mut agreement, mut places) = (Agreement::default(), Places::default());
        for &node in live {
            let register = wanted.contains(&node).then(|| self.value(node));
            // In a crowded loop, whatever leaves its register should find its home ready.
            let at_home = self.place(node).at_home || register.is_none() || !left_out.is_empty();
            agreement.at_home.extend(at_home.then_some(node));
            agreement.passed.extend(register.map(|_| node));
            places.insert(node, Place { register, at_home, fresh: false });
        }
        entry.places = std::mem::take(&mut self.places);
        (agreement, places)
    }

    /// Goes back to the end of a path.
    fn resume(&mut self, arrival: &mut Arrival) {
        let block = std::mem::replace(&mut self.block, arrival.from);
        self.switch_to(arrival.tail);
        self.block = block;
        self.places = std::mem::take(&mut arrival.places);
    }

    fn join(&mut self, arrivals: Vec<Arrival>, agreement: &Agreement, places: Places) {
        for mut arrival in arrivals {
            self.resume(&mut arrival);
            self.jump(arrival.from, self.block, agreement);
        }
        self.places = places;
        for node in self.liveness.phis(self.block).chain(agreement.passed.iter().copied()) {
            let value = self.new_parameter(self.blocks[self.block.index()], machine_type(self.graph.kind(node)));
            self.places.entry(node).or_default().register = Some(value);
        }
    }

    fn jump(&mut self, from: BlockId, to: BlockId, agreement: &Agreement) {
        for &node in &agreement.at_home {
            self.send_home(node);
        }
        let nodes = self.liveness.phi_values(from, to).chain(agreement.passed.iter().copied());
        let arguments: Vec<BlockArg> = nodes.map(|node| self.value(node).into()).collect();
        let target = self.blocks[to.index()];
        self.ins().jump(target, &arguments);
    }

    pub(super) fn branch(&mut self, condition: NodeId, probability: f32) {
        let block = &self.schedule[self.block];
        let [if_true, if_false] = [block.successors[0], block.successors[1]];
        let stays =
            |to: BlockId| !self.schedule[to].cold && block.in_loop.is_none_or(|id| self.schedule[id].contains(to));
        let true_is_next = if stays(if_true) == stays(if_false) { probability >= 0.5 } else { stays(if_true) };
        let (far, next) = if true_is_next { (if_false, if_true) } else { (if_true, if_false) };
        let (far, next) = (self.blocks[far.index()], self.blocks[next.index()]);
        let taken = self.condition(condition, !true_is_next);
        self.ins().brif(taken, far, &[], next, &[]);
        self.arrive_at_successors();
    }

    /// Branches to `target` if `condition` holds, which is unlikely, and carries on in a new block.
    pub(super) fn leave_if(&mut self, condition: Value, target: Block) {
        let next = self.new_continuation();
        self.ins().brif(condition, target, &[], next, &[]);
        self.switch_to(next);
    }

    pub(super) fn switch(&mut self, key: NodeId, switch: &Switch) {
        let key = self.value(key);
        let targets: Vec<Block> =
            self.schedule[self.block].successors.iter().map(|to| self.blocks[to.index()]).collect();
        let is_only_key = |to: u32| to != 0 && switch.cases.iter().filter(|case| case.1 == to).count() == 1;
        let is_dominant = |to: u32| switch.probabilities[to as usize].get() >= DOMINANT_CASE && is_only_key(to);
        let dominant = switch.cases.iter().find(|case| is_dominant(case.1));
        let lookup = self.new_continuation();
        if let Some(&(case, to)) = dominant {
            let differs = self.ins().icmp_imm_s(IntCC::NotEqual, key, i64::from(case));
            self.ins().brif(differs, lookup, &[], targets[to as usize], &[]);
        } else {
            self.ins().jump(lookup, &[]);
        }
        let mut table = cranelift_frontend::Switch::new();
        for case in switch.cases.iter().filter(|&case| Some(case) != dominant) {
            table.set_entry((case.0 as u32).into(), targets[case.1 as usize]);
        }
        let mut context = FunctionBuilderContext::new();
        let mut builder = FunctionBuilder::new(self.cursor.func, &mut context);
        builder.switch_to_block(lookup);
        table.emit(&mut builder, key, targets[0]);
        self.arrive_at_successors();
    }
}
