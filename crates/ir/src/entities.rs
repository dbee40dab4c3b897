//! Typed indices, printed as the text IR prints them.

use std::fmt;
use std::ops::{Index, IndexMut};

macro_rules! entity {
    ($(#[$meta:meta])* $name:ident, $prefix:literal) => {
        $(#[$meta])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            /// The number, for indexing a table.
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, concat!($prefix, "{}"), self.0)
            }
        }
    };
}

entity!(
    /// A node of a [`Graph`](crate::Graph).
    NodeId, "v"
);
entity!(
    /// A block of a [`Schedule`](crate::Schedule).
    BlockId, "b"
);
entity!(
    /// A loop of a [`Schedule`](crate::Schedule).
    LoopId, "loop"
);
entity!(
    /// The address of a class's [`ClassHeader`](sunda_abi::ClassHeader).
    ClassId, "class"
);
entity!(
    /// The address of a method's [`MethodHeader`](sunda_abi::MethodHeader).
    MethodId, "method"
);
entity!(
    /// An object known at compile time. Within a compilation, two ids are equal exactly when the objects are one.
    ObjectId, "object"
);
entity!(
    /// The profile of a method, or of one of its calling contexts.
    ProfileId, "profile"
);

impl NodeId {
    /// Fills an optional input.
    pub const NONE: NodeId = NodeId(u32::MAX);

    /// This node, unless it is [`NodeId::NONE`].
    pub fn get(self) -> Option<NodeId> {
        (self != NodeId::NONE).then_some(self)
    }
}

/// A value for every node of a graph.
#[derive(Clone, Debug)]
pub struct NodeMap<T>(Vec<T>);

impl<T: Clone> NodeMap<T> {
    /// A table that holds `value` for each node that `graph` has now.
    pub fn new(graph: &crate::Graph, value: T) -> Self {
        NodeMap(vec![value; graph.node_count()])
    }
}

impl<T> Index<NodeId> for NodeMap<T> {
    type Output = T;

    fn index(&self, node: NodeId) -> &T {
        &self.0[node.index()]
    }
}

impl<T> IndexMut<NodeId> for NodeMap<T> {
    fn index_mut(&mut self, node: NodeId) -> &mut T {
        &mut self.0[node.index()]
    }
}
