//! The inliner's mechanism: the call tree, its budget, and the rounds in which it grows.
//!
//! A callee is inlined by parsing it where the call is, so it folds with the caller's constants and types as it is
//! built, and leaves no scaffolding. Within a round that goes depth first. A [`Policy`] may postpone a call instead;
//! the next round copies the graph, counts what is really live, and offers every remaining call again.

mod c2;
mod candidate;
mod estimate;
mod j9;
mod policy;
mod priority;
mod random;
mod site;

use std::cell::Cell;
use std::time::Instant;

use rustc_hash::FxHashMap;
use sunda_ir::{Graph, MethodId, Op, Origin, ProfileId, Schedule};
use sunda_record::Decision;

pub(crate) use candidate::{decide, is_promising};
use policy::Policy;
pub(crate) use policy::{Growth, Why};
pub(crate) use site::Site;

use crate::call::Invocation;
use crate::{Detail, Options, ProfileRequest, Request, Vm};

/// How often a call must run, for each entry to the root, for a polluted profile there to be worth splitting.
const SPLIT_FREQUENCY: f32 = 4.0;

/// The rounds in which calls compete for the budget. Later ones only take the calls whose targets they discover.
const WEIGHING_ROUNDS: u32 = 3;

/// An inline, or a refusal for want of budget, as it happened.
pub(crate) struct Event {
    pub site: u32,
    pub over_budget: bool,
    /// How many nodes the graph had by then, dead ones too.
    pub mark: usize,
    pub growth: Growth,
    pub time: Instant,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// Calls whose profiles are polluted wait, since their receivers may yet become known.
    Certain,
    Polymorphic,
    Finished,
}

pub(crate) struct Inliner {
    pub sites: Vec<Site>,
    pub policy: Box<dyn Policy>,
    pub growth: Growth,
    /// What has happened since the recorder last looked, if it is recording.
    pub events: Option<Vec<Event>>,
    pub profile_requests: Vec<ProfileRequest>,
    /// Whether the current phase may inline.
    pub in_round: bool,
    /// Whether hurrying has made any difference.
    pub has_cut_corners: Cell<bool>,
    is_hurried: bool,
    stage: Stage,
    may_split: bool,
    progressed: bool,
    has_news: bool,
    /// The calls that this round found to have polluted profiles, each with its frequency.
    polluted: Vec<(Origin, f32)>,
    /// The scope being parsed, and the graph's size when nodes were last charged.
    parsing: Option<u32>,
    settled: usize,
    estimates: FxHashMap<(MethodId, Option<ProfileId>), estimate::Estimate>,
}

impl Inliner {
    pub fn new(vm: &dyn Vm, request: &Request, options: &Options) -> Inliner {
        let policy = policy::named(options, request.hurried);
        let has_context = request.profile != vm.profile(request.method);
        Inliner {
            sites: vec![Site { profile: request.profile, has_context, ..Site::new(request.method) }],
            stage: if policy.waits_for_receivers() { Stage::Certain } else { Stage::Polymorphic },
            policy,
            growth: Growth::default(),
            events: (request.detail > Detail::Totals).then(Vec::new),
            profile_requests: Vec::new(),
            in_round: true,
            has_cut_corners: Cell::new(false),
            is_hurried: request.hurried,
            may_split: request.may_request_profiles && options.split_profiles,
            progressed: true,
            has_news: false,
            polluted: Vec::new(),
            parsing: Some(0),
            settled: 0,
            estimates: FxHashMap::default(),
        }
    }

    /// Whether to go without an optimization that is at hand, for the sake of time.
    pub fn hurries(&self) -> bool {
        self.has_cut_corners.set(self.is_hurried);
        self.is_hurried
    }

    /// Whether a later phase may still inline.
    pub fn is_active(&self) -> bool {
        self.stage != Stage::Finished
    }

    /// Whether this phase may.
    pub fn is_deciding(&self) -> bool {
        self.in_round && self.is_active()
    }

    pub fn finish(&mut self) {
        self.stage = Stage::Finished;
    }

    /// Whether the last round changed any call.
    pub fn has_progressed(&self) -> bool {
        self.progressed
    }

    /// Whether more is known of some call's arguments than when it was last offered.
    pub fn has_news(&self) -> bool {
        self.has_news
    }

    /// Notes how much is known of a remaining call's arguments.
    pub fn note_knowledge(&mut self, site: u32, knowledge: u32) {
        let is_deciding = self.is_deciding();
        let known = &mut self.sites[site as usize].knowledge;
        if is_deciding {
            *known = knowledge;
        } else {
            self.has_news |= knowledge > *known;
        }
    }

    pub fn note_progress(&mut self) {
        self.progressed = true;
    }

    /// The profile for a call of `method` from an instruction, and whether it is that call's alone.
    fn callee_profile(&self, vm: &dyn Vm, from: Origin, method: MethodId) -> (Option<ProfileId>, bool) {
        let caller = self.sites[from.scope as usize].profile;
        let context = caller.and_then(|profile| vm.callee_profile(profile, from.bci.into(), method));
        let context = context.filter(|&context| vm.invocations(context) > 0);
        (context.or_else(|| vm.profile(method)), context.is_some())
    }

    /// Gives a call its place in the tree, or brings that place up to date.
    pub fn place(&mut self, vm: &dyn Vm, call: &Invocation, method: MethodId, frequency: f32) -> u32 {
        let (profile, has_context) = self.callee_profile(vm, call.origin, method);
        let index = call.site.unwrap_or_else(|| {
            let (scope, bci) = (call.origin.scope, call.origin.bci);
            let depth = self.sites[scope as usize].depth + 1;
            self.sites.push(Site { parent: Some(scope), bci, depth, result: call.result, ..Site::new(method) });
            self.sites.len() as u32 - 1
        });
        let site = &mut self.sites[index as usize];
        if site.callee != call.callee || call.site.is_none() {
            (site.decision, site.why, site.is_settled) = (Decision::Refused, Why::UNDECIDED, false);
        }
        (site.method, site.callee, site.frequency) = (method, call.callee, frequency);
        (site.profile, site.has_context) = (profile, has_context);
        index
    }

    pub fn conclude(&mut self, site: u32, decision: Decision, why: Why) {
        self.progressed |= decision == Decision::Intrinsic;
        let site = &mut self.sites[site as usize];
        (site.decision, site.why) = (decision, why);
    }

    /// The scopes from `scope` up to the root.
    pub fn ancestry(&self, scope: u32) -> impl Iterator<Item = &Site> {
        let site = |index: u32| &self.sites[index as usize];
        std::iter::successors(Some(site(scope)), move |child| child.parent.map(site))
    }

    /// Whether a call with many targets should wait: its profile is shared, so may describe other callers.
    pub fn postpones_polluted(&mut self, at: Origin, frequency: f32) -> bool {
        let waits = self.stage == Stage::Certain
            && at.scope != 0
            && !self.sites[at.scope as usize].has_context
            && !self.hurries();
        self.polluted.extend(waits.then_some((at, frequency)));
        waits
    }

    /// Charges the nodes made since last time to the scope that was being parsed.
    pub fn settle(&mut self, graph: &Graph) {
        let made = (graph.code_node_count() - std::mem::replace(&mut self.settled, graph.code_node_count())) as u32;
        if let Some(site) = self.parsing.map(|scope| &mut self.sites[scope as usize]) {
            site.nodes_added += made;
            self.growth.created += made;
            self.growth.live += made;
            self.growth.spent += if site.charged { made } else { 0 };
        }
    }

    /// Notes that a callee is about to be parsed. Returns what to give [`Inliner::end_inline`].
    pub fn begin_inline(&mut self, site: u32, graph: &Graph) -> Option<u32> {
        self.settle(graph);
        self.progressed = true;
        self.growth.inlines += 1;
        self.parsing.replace(site)
    }

    pub fn end_inline(&mut self, site: u32, outer: Option<u32>, graph: &Graph) {
        self.settle(graph);
        self.parsing = outer;
        self.note_event(site, false, graph);
    }

    fn note_event(&mut self, site: u32, over_budget: bool, graph: &Graph) {
        if let Some(events) = &mut self.events {
            events.push(Event {
                site,
                over_budget,
                mark: graph.node_count(),
                growth: self.growth,
                time: Instant::now(),
            });
        }
    }

    /// Notes that a phase has finished with its graph.
    pub fn end_phase(&mut self, graph: &Graph) {
        self.settle(graph);
        (self.parsing, self.settled, self.in_round) = (None, 0, false);
    }

    /// Whether another round could inline anything. What a round finds reaches all the code after it at once, so
    /// progress alone calls for another only where there are back edges.
    pub fn wants_round(&mut self, schedule: &Schedule) -> bool {
        if self.progressed && !schedule.loops.is_empty() || self.sites.iter().any(|site| site.postponed.is_some()) {
            return self.is_active();
        }
        if self.stage != Stage::Certain || self.polluted.is_empty() {
            return false;
        }
        self.request_profiles();
        self.stage = if self.profile_requests.is_empty() { Stage::Polymorphic } else { Stage::Finished };
        self.is_active()
    }

    fn request_profiles(&mut self) {
        let Some(profile) = self.sites[0].profile.filter(|_| self.may_split) else { return };
        for &(at, _) in self.polluted.iter().filter(|(_, frequency)| *frequency >= SPLIT_FREQUENCY) {
            let from_root = self.ancestry(at.scope).find(|site| site.depth == 1).filter(|site| !site.has_context);
            let request = from_root.map(|site| ProfileRequest { profile, bci: site.bci.into() });
            let request = request.filter(|request| !self.profile_requests.contains(request));
            self.profile_requests.extend(request);
        }
    }

    /// Starts a round, in which `graph` will be copied.
    pub fn begin_round(&mut self, graph: &Graph, schedule: &Schedule) {
        let code = || schedule.live.iter().filter(|&&node| graph.is_code(node));
        self.growth.live = code().count() as u32;
        self.growth.spent =
            code().filter(|&&node| self.sites[graph[node].origin.scope as usize].charged).count() as u32;
        (self.growth.live_at_start, self.growth.spent_at_start) = (self.growth.live, self.growth.spent);
        self.growth.round += 1;
        self.growth.is_last_round = self.growth.round >= WEIGHING_ROUNDS;
        let calls = code().filter_map(|&node| if let Op::Call(call) = graph.op(node) { call.site } else { None });
        let waiting: Vec<(f32, u32)> = calls.filter_map(|site| self.sites[site as usize].postponed).collect();
        self.policy.plan_round(waiting, &self.growth);
        self.sites.iter_mut().for_each(|site| site.postponed = None);
        self.polluted.clear();
        (self.in_round, self.progressed, self.has_news) = (true, false, false);
    }
}
