//! The instructions that make, read, write and test objects.

use sunda_abi::Helper;
use sunda_ir::{
    CallTarget, ClassId, ClassPart, Comparison, Constant, Kind, MemoryOrder, NodeId, Nullness, Range, Reason,
    Reference, Storage, Type,
};

use super::Parser;
use crate::builder::{Address, Arrival};
use crate::{FieldInfo, Initialization, Link, TypeProfile};

/// How often a value is taken to be null where the profile does not say.
const NULL_PROBABILITY: f32 = 0.1;

/// The most rows of a two-dimensional array that are allocated without the runtime's help.
const MOST_INLINE_ROWS: i64 = 5;

impl<'vm> Parser<'_, 'vm> {
    fn linked_class(&mut self) -> Option<ClassId> {
        if let Link::Class(class) = self.link()? { Some(class) } else { self.unresolved() }
    }

    /// Makes sure that a class is initialized. The current instruction must not have popped anything.
    pub(super) fn ensure_initialized(&mut self, class: ClassId) -> Option<()> {
        let (vm, root) = (self.b.cx.vm, self.b.cx.vm.method(self.b.cx.request.method));
        match vm.class(class).initialization {
            Initialization::Done => return Some(()),
            // Only the thread that is initializing a class can be in one of its static methods.
            Initialization::Running if root.holder == class && root.method.flags.is_static() => return Some(()),
            Initialization::NotDone if self.b.speculate(Reason::Unresolved).is_some() => return self.unresolved(),
            _ => {}
        }
        self.call_runtime(CallTarget::InitializeClass(class), &[], Type::Void)?;
        self.checkpoint();
        Some(())
    }

    fn linked_field(&mut self) -> Option<FieldInfo<'vm>> {
        let Link::Field(field) = self.link()? else { return self.unresolved() };
        if field.is_static {
            self.ensure_initialized(field.holder)?;
        }
        Some(field)
    }

    /// Pops and checks the object of a field instruction, if it has one.
    fn field_address(&mut self, field: FieldInfo<'vm>) -> Option<Address> {
        let base = if field.is_static { NodeId::NONE } else { self.pop(Kind::Reference) };
        if !field.is_static {
            self.null_check(base)?;
            self.b.learn(base, Type::Reference(self.b.cx.instance_of(field.holder)));
        }
        Some(Address::field(self.b.cx.access(field), base))
    }

    pub(super) fn get_field(&mut self) -> Option<NodeId> {
        let field = self.linked_field()?;
        let address = self.field_address(field)?;
        // The collector may clear a referent at any safepoint.
        let is_referent = field.name == "referent" && self.b.cx.vm.class(field.holder).is_reference;
        let unordered = if is_referent { MemoryOrder::Opaque } else { MemoryOrder::Plain };
        self.b.load(address, if field.is_volatile { MemoryOrder::Volatile } else { unordered })
    }

    pub(super) fn put_field(&mut self) -> Option<()> {
        let field = self.linked_field()?;
        let value = self.pop(field.storage.kind());
        let address = self.field_address(field)?;
        let value = if field.storage == Storage::Boolean { self.b.graph.narrow(field.storage, value) } else { value };
        self.b.store(address, if field.is_volatile { MemoryOrder::Volatile } else { MemoryOrder::Plain }, value);
        Some(())
    }

    /// Pops and checks an array and an index.
    fn element_address(&mut self, element: Storage) -> Option<Address> {
        let index = self.pop(Kind::Int);
        let array = self.pop(Kind::Reference);
        let name = match element {
            Storage::Char => "[C",
            Storage::Short => "[S",
            Storage::Int => "[I",
            Storage::Long => "[J",
            Storage::Float => "[F",
            Storage::Double => "[D",
            Storage::Reference => "[Ljava/lang/Object;",
            // The instruction is the same for both, so it does not tell which this is.
            Storage::Boolean | Storage::Byte => "",
        };
        let (vm, known) = (self.b.cx.vm, self.b.reference(array).class);
        if known.is_none_or(|class| vm.class(class).element.is_none())
            && let Some(class) = vm.find_class(None, name)
        {
            self.b.learn(array, Type::Reference(self.b.cx.instance_of(class)));
        }
        self.range_check(array, index)?;
        Some(Address::element(element, array, index))
    }

    pub(super) fn array_load(&mut self, element: Storage) -> Option<NodeId> {
        let address = self.element_address(element)?;
        self.b.load(address, MemoryOrder::Plain)
    }

    pub(super) fn array_store(&mut self, element: Storage) -> Option<()> {
        let mut value = self.pop(element.kind());
        let address = self.element_address(element)?;
        if element == Storage::Reference {
            self.store_check(address.base, value)?;
        } else if element == Storage::Byte
            && !self.b.range(value).is_within(Range::new(0, 1))
            && let Some(booleans) = self.b.cx.vm.find_class(None, "[Z")
        {
            let is_boolean = self.b.has_class(address.base, booleans);
            let lowest_bit = self.b.graph.narrow(Storage::Boolean, value);
            value = self.b.graph.select(is_boolean, lowest_bit, value);
        }
        self.b.store(address, MemoryOrder::Plain, value);
        Some(())
    }

    fn store_check(&mut self, array: NodeId, value: NodeId) -> Option<()> {
        let (vm, declared) = (self.b.cx.vm, self.b.reference(array));
        if self.b.reference(value).nullness == Nullness::Always {
            return Some(());
        }
        // An array is nearly always of its declared class, and then the value's own type often settles the check.
        let element_of = |class: ClassId| vm.class(class).element.and_then(|(_, element)| element);
        if let Some(class) = declared.class.filter(|&class| !declared.exact && element_of(class).is_some())
            && let Some(bet) = self.b.speculate(Reason::TypeProfile)
        {
            let as_declared = self.b.has_class(array, class);
            self.b.guard(as_declared, true, bet)?;
        }
        let element = self.b.reference(array).exact_class().and_then(element_of);
        if element.is_some_and(|element| self.b.known_instance(value, element) == Some(true)) {
            return Some(());
        }
        self.unless_null(value, |parser| {
            let (array_class, value_class) = (parser.b.class_of(array), parser.b.class_of(value));
            let element = parser.b.class_part(ClassPart::ElementClass, array_class);
            let fits = parser.b.is_subtype(value_class, element);
            parser.check(fits, true, Reason::ArrayStore, Helper::ThrowArrayStore, &[value])
        })
    }

    pub(super) fn new_instance(&mut self) -> Option<NodeId> {
        let class = self.linked_class()?;
        self.ensure_initialized(class)?;
        Some(self.b.allocate(class))
    }

    pub(super) fn new_array(&mut self) -> Option<NodeId> {
        let class = self.linked_class()?;
        let (element, _) = self.b.cx.vm.class(class).element.expect("the instruction links to an array class");
        let (class, length) = (self.b.constant(Constant::Class(class)), self.pop(Kind::Int));
        let negative = self.b.compare_with(Comparison::Less, length, 0);
        self.check(negative, false, Reason::NegativeArraySize, Helper::NewArray, &[class, length])?;
        Some(self.b.allocate_array(element, class, length))
    }

    pub(super) fn new_multi_array(&mut self, dimensions: usize) -> Option<NodeId> {
        let class = self.linked_class()?;
        let first = self.slots.len() - dimensions;
        let lengths = self.slots[first..].to_vec();
        let rows = self.b.graph.as_integer(lengths[0]).filter(|rows| (0..=MOST_INLINE_ROWS).contains(rows));
        let array = match (rows, &lengths[1..]) {
            (Some(rows), &[columns]) if self.b.range(columns).min >= 0 => self.new_rows(class, rows, columns),
            _ => self.call_runtime(
                CallTarget::NewMultiArray(class),
                &lengths,
                Type::Reference(Reference::exactly(class)),
            )?,
        };
        self.slots.truncate(first);
        Some(array)
    }

    /// A two-dimensional array, as the separate allocations that escape analysis can remove.
    fn new_rows(&mut self, class: ClassId, rows: i64, columns: NodeId) -> NodeId {
        let elements = |class| self.b.cx.vm.class(class).element.expect("the class has two dimensions");
        let row_class = elements(class).1.expect("its elements are arrays");
        let (storage, _) = elements(row_class);
        let [class, row_class] = [class, row_class].map(|class| self.b.constant(Constant::Class(class)));
        let length = self.b.graph.integer(Kind::Int, rows);
        let array = self.b.allocate_array(Storage::Reference, class, length);
        for index in 0..rows {
            let (row, index) =
                (self.b.allocate_array(storage, row_class, columns), self.b.graph.integer(Kind::Int, index));
            self.b.store(Address::element(Storage::Reference, array, index), MemoryOrder::Plain, row);
        }
        array
    }

    fn type_profile(&self) -> TypeProfile {
        self.profile.map(|profile| self.b.cx.vm.types(profile, self.bci)).unwrap_or_default()
    }

    /// Goes on along the path on which a value is not null, and returns the one on which it is. Either may be absent.
    fn split_null(&mut self, value: NodeId) -> [Option<crate::builder::Path>; 2] {
        let (is_null, profile) = (self.b.is_null(value), self.type_profile());
        let seen = profile.total() + u64::from(profile.nulls);
        if profile.nulls == 0
            && seen >= self.b.cx.options.mature_count.max(1).into()
            && self.b.outcome(is_null).is_none()
            && let Some(bet) = self.b.speculate(Reason::NullProfile)
        {
            return [None, self.b.guard(is_null, false, bet).map(|()| self.b.path.clone())];
        }
        self.b.branch(is_null, (profile.nulls as f32 + NULL_PROBABILITY) / (seen as f32 + 1.0))
    }

    /// Runs a check only if a value is not null.
    fn unless_null(&mut self, value: NodeId, check: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        let [null, object] = self.split_null(value);
        let checked = self.b.resume(object).and_then(|()| check(self)).map(|()| self.b.path.clone());
        self.b.merge_arrivals(checked.into_iter().chain(null).map(|path| (path, value)).collect()).map(drop)
    }

    /// Bets on the one class that the current instruction has seen, since knowing it folds more than a subtype does.
    fn bet_on_class(&mut self, object: NodeId) -> Option<()> {
        let profile = self.type_profile();
        if let ([(class, count)], 0) = (&profile.rows[..], profile.others)
            && *count >= self.b.cx.options.mature_count
            && let Some(bet) = self.b.speculate(Reason::TypeProfile)
        {
            let as_before = self.b.has_class(object, *class);
            if self.b.outcome(as_before).is_none() {
                return self.b.guard(as_before, true, bet);
            }
        }
        Some(())
    }

    /// The class that a type test names. Testing null never resolves it, so then there need be none.
    fn tested_class(&mut self, object: NodeId) -> Option<Option<ClassId>> {
        let method = self.b.cx.inliner.sites[self.scope as usize].method;
        if let Some(Link::Class(class)) = self.b.cx.vm.link(method, self.bci) {
            return Some(Some(class));
        }
        let is_null = self.b.is_null(object);
        self.b.guard(is_null, true, self.b.cx.speculation(self.b.graph.origin, Reason::Unresolved))?;
        Some(None)
    }

    pub(super) fn check_cast(&mut self) -> Option<()> {
        let object = self.peek(0);
        let Some(class) = self.tested_class(object)? else { return Some(()) };
        if self.b.known_instance(object, class) == Some(true) {
            return Some(());
        }
        self.unless_null(object, |parser| {
            parser.bet_on_class(object)?;
            let (fits, named) = (parser.b.is_instance(object, class), parser.b.constant(Constant::Class(class)));
            parser.check(fits, true, Reason::ClassCast, Helper::ThrowClassCast, &[object, named])
        })
    }

    pub(super) fn instance_of(&mut self) -> Option<Vec<Arrival>> {
        let object = self.pop(Kind::Reference);
        let no = self.b.graph.int(0);
        let Some(class) =
            self.tested_class(object)?.filter(|&class| self.b.known_instance(object, class) != Some(false))
        else {
            return Some(vec![(self.b.path.clone(), no)]);
        };
        let [null, non_null] = self.split_null(object);
        let tested = self.b.resume(non_null).and_then(|()| {
            if self.b.known_instance(object, class).is_none() && !self.b.cx.is_leaf(class) {
                self.bet_on_class(object)?;
            }
            let result = self.b.is_instance(object, class);
            Some((self.b.path.clone(), result))
        });
        Some(tested.into_iter().chain(null.map(|path| (path, no))).collect())
    }
}
