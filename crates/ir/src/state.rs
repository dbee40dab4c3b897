//! Frame states: how to turn compiled code's values back into baseline frames.

use std::rc::Rc;

use crate::{Access, ClassId, Graph, MethodId, NodeId, ObjectId, Op, ProfileId, Storage};

/// What compiled code took for granted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reason {
    NullCheck,
    RangeCheck,
    DivisionByZero,
    NegativeArraySize,
    ClassCast,
    ArrayStore,
    /// A branch or case that had never been taken.
    Unreached,
    /// A reference to something that was not loaded, linked or initialized.
    Unresolved,
    /// An exception where none had been.
    Exception,
    /// An object of a class that the profile had not seen.
    TypeProfile,
    /// A null where the profile had seen none.
    NullProfile,
    /// A method handle or var handle other than the one that the profile had seen.
    HandleProfile,
    /// A final field that changed after its constructor.
    FinalField,
    /// Arguments that an intrinsic does not handle.
    Intrinsic,
    /// A check that was moved out of a loop.
    LoopPredicate,
    /// A check that was moved above a branch, so that the branch could become a select.
    EarlyCheck,
    /// Nothing: `--stress=deopt` makes guards fail at random.
    Stress,
}

/// A bet made at one instruction. Once it has failed, no compilation makes it again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Speculation {
    pub method: MethodId,
    /// The context that the bet was made in. A failure in one says nothing of the others.
    pub profile: Option<ProfileId>,
    pub bci: u16,
    pub reason: Reason,
}

/// Where in its instruction a frame stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Resume {
    /// The instruction has not run.
    Before,
    /// As `Before` the first instruction, but a synchronized method has yet to lock the frame's `lock`.
    Entry,
    /// The instruction is an invoke whose arguments are popped. Every frame but the innermost stands so.
    InCall,
    /// The instruction has thrown the only value on the stack, and no handler has been looked for.
    Throwing,
}

/// The constant part of an [`Op::FrameState`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub method: MethodId,
    /// The profile that the rebuilt frame records into, if not simply the method's own.
    pub profile: Option<ProfileId>,
    pub bci: u16,
    pub resume: Resume,
    /// The method's `max_locals`.
    pub locals: u16,
    /// The depth of the operand stack, in slots.
    pub stack: u16,
}

impl Frame {
    /// The input of a frame state that holds local 0.
    pub const FIRST_LOCAL: usize = 2;

    /// The input of a frame state that holds the bottom of the stack.
    pub const fn first_stack_slot(self) -> usize {
        Frame::FIRST_LOCAL + self.locals as usize
    }

    /// The input of a frame state that holds its first object state.
    pub const fn first_object(self) -> usize {
        self.first_stack_slot() + self.stack as usize
    }
}

/// The boxes that `valueOf` shares: element `n` of the array is the box of `low + n`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BoxCache {
    pub array: ObjectId,
    pub low: i32,
    pub length: i32,
}

/// The shape of a virtual object.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    pub class: ClassId,
    /// The size of an instance in bytes, and zero for an array.
    pub size: u32,
    /// For an array, its element type. Its length is that of `fields`.
    pub element: Option<Storage>,
    /// The offset and storage of each field or element.
    pub fields: Vec<Access>,
    /// For a box made by `valueOf`: if the cache has a box of the value, that box is the object.
    pub cache: Option<BoxCache>,
}

/// The constant part of an [`Op::ObjectState`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ObjectState {
    /// The number of the [`Op::VirtualObject`] described.
    pub object: u32,
    pub layout: Rc<Layout>,
    /// How many times the object is locked.
    pub locks: u32,
}

/// One slot or field of a [`Resumption`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StateValue {
    /// A dead local, or the second slot of a `long` or `double`.
    Dead,
    /// A node's value. It may be a constant.
    Node(NodeId),
    /// An index into [`Resumption::objects`].
    Object(usize),
}

/// A baseline frame to rebuild.
#[derive(Clone, Debug)]
pub struct FrameView {
    pub frame: Frame,
    /// What a synchronized method has locked, and `Dead` in any other.
    pub lock: StateValue,
    /// The locals and then the operand stack.
    pub slots: Vec<StateValue>,
}

/// An object to rebuild. Objects may refer to one another in cycles.
#[derive(Clone, Debug)]
pub struct ObjectView {
    pub layout: Rc<Layout>,
    /// How many times to lock it. This counts the locks of synchronized methods too.
    pub locks: u32,
    /// If this node is not null at run time, it is the object: some path had to allocate it, and `values` are stale.
    pub existing: Option<NodeId>,
    /// One for each of the layout's fields.
    pub values: Vec<StateValue>,
}

/// Everything that one deoptimization rebuilds.
#[derive(Clone, Debug)]
pub struct Resumption {
    /// Outermost first.
    pub frames: Vec<FrameView>,
    pub objects: Vec<ObjectView>,
}

impl Resumption {
    /// Every node that the resumption reads, constants and repeats included.
    pub fn nodes(&self) -> impl Iterator<Item = NodeId> + '_ {
        let in_frames = self.frames.iter().flat_map(|frame| frame.slots.iter().chain([&frame.lock]));
        let values = in_frames.chain(self.objects.iter().flat_map(|object| &object.values));
        let nodes = values.filter_map(|value| if let StateValue::Node(node) = value { Some(*node) } else { None });
        nodes.chain(self.objects.iter().filter_map(|object| object.existing))
    }
}

impl Graph {
    /// The frames of a state, innermost first, each with its node.
    pub fn frames(&self, state: NodeId) -> impl Iterator<Item = (NodeId, Frame)> + '_ {
        std::iter::successors(state.get(), |&state| self.input(state, 0).get()).map(|state| (state, self.frame(state)))
    }

    /// The constant part of a frame state.
    pub fn frame(&self, state: NodeId) -> Frame {
        match self.op(state) {
            Op::FrameState(frame) => *frame,
            other => panic!("{state:?} is {other:?}, not a frame state"),
        }
    }

    /// Decodes a state.
    pub fn resumption(&self, state: NodeId) -> Resumption {
        let described: Vec<(NodeId, &ObjectState)> = self
            .frames(state)
            .flat_map(|(state, frame)| &self.inputs(state)[frame.first_object()..])
            .filter_map(|&node| if let Op::ObjectState(object) = self.op(node) { Some((node, object)) } else { None })
            .collect();
        let value = |node: &NodeId| match node.get().map(|node| self.op(node)) {
            None => StateValue::Dead,
            Some(Op::VirtualObject(number)) => StateValue::Object(
                described.iter().position(|(_, state)| state.object == *number).expect("every object is described"),
            ),
            Some(_) => StateValue::Node(*node),
        };
        let frame_view = |(state, frame): (NodeId, Frame)| {
            let inputs = self.inputs(state);
            let slots = inputs[Frame::FIRST_LOCAL..frame.first_object()].iter().map(value).collect();
            FrameView { frame, lock: value(&inputs[1]), slots }
        };
        let object_view = |&(node, state): &(NodeId, &ObjectState)| ObjectView {
            layout: state.layout.clone(),
            locks: state.locks,
            existing: self.input(node, 0).get(),
            values: self.inputs(node)[1..].iter().map(value).collect(),
        };
        let mut frames: Vec<FrameView> = self.frames(state).map(frame_view).collect();
        frames.reverse();
        Resumption { frames, objects: described.iter().map(object_view).collect() }
    }
}
