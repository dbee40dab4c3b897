//! Loads of what cannot change, or hardly ever does: final and `@Stable` fields, and the elements of stable arrays.

use sunda_abi::object;
use sunda_classfile::descriptor;
use sunda_ir::{Comparison, Constant, Indexing, Location, NodeId, ObjectId, Op, Reason, Storage};

use super::{Address, Builder};
use crate::{Assumption, Initialization};

impl Builder<'_> {
    /// The value at an address that cannot change again.
    pub(super) fn fold_load(&mut self, address: &Address) -> Option<NodeId> {
        let base = address.base.get();
        if let Some(Op::Box(layout)) = base.map(|base| self.graph.op(base)) {
            return (layout.fields[0] == address.access).then(|| self.graph.input(address.base, 2));
        }
        let object = base.map_or(Some(None), |base| self.graph.as_object(base).map(Some))?;
        let (constant, dimensions) = match (address.access.location, object) {
            (Location::Elements(_), Some(array)) => self.fold_element(address, array)?,
            (location, _) => self.fold_field(location, object)?,
        };
        if let (Constant::Object(array), 1..) = (constant, dimensions) {
            self.cx.stable_arrays.insert(array, dimensions);
        }
        Some(self.constant(constant))
    }

    /// A stable element, and how many of its own dimensions are stable.
    fn fold_element(&self, address: &Address, array: ObjectId) -> Option<(Constant, usize)> {
        let (vm, storage) = (self.cx.vm, address.access.storage);
        let dimensions = self.cx.stable_arrays.get(&array)?;
        let index = self.graph.as_integer(address.index).filter(|_| address.access.indexing == Indexing::Element)?;
        let fits = vm.class(vm.class_of(array)).element.is_some_and(|(element, _)| element.shift() == storage.shift());
        let offset = u32::try_from(i64::from(object::ARRAY_DATA) + (index << storage.shift())).ok()?;
        let value = (fits && (0..vm.array_length(array).into()).contains(&index))
            .then(|| vm.read(Some(array), offset, storage))?;
        (value != Constant::zero(storage.kind())).then_some((value, dimensions - 1))
    }

    /// A final or stable field, and how many of its value's dimensions are stable.
    fn fold_field(&mut self, location: Location, object: Option<ObjectId>) -> Option<(Constant, usize)> {
        let (vm, field) = (self.cx.vm, self.cx.field(location)?.info);
        let holder = vm.class(field.holder);
        let stable = field.is_stable && holder.is_trusted;
        let read = || vm.read(object, field.offset, field.storage);
        let fixed = match object {
            // System.setOut and its kin write static final fields.
            None if holder.name == "java/lang/System" && matches!(field.name, "in" | "out" | "err") => false,
            None => field.is_final && holder.initialization == Initialization::Done,
            Some(object) if !vm.is_subtype(vm.class_of(object), field.holder) => return None,
            Some(call_site) if field.is_call_site_target(vm) => {
                let Constant::Object(target) = read() else { return None };
                if vm.class(vm.class_of(call_site)).name != "java/lang/invoke/ConstantCallSite" {
                    self.cx
                        .request
                        .speculate
                        .then(|| self.cx.assume(Assumption::CallSiteTarget { call_site, target }))?;
                }
                return Some((Constant::Object(target), 0));
            }
            Some(_) => location.is_final(),
        };
        let value = (fixed || stable).then(read)?;
        let dimensions = if stable { descriptor::dimensions(field.descriptor) } else { 0 };
        (fixed || value != Constant::zero(field.storage.kind())).then_some((value, dimensions))
    }

    /// What a final reference field of a constant object holds now.
    pub(super) fn final_of_constant(&mut self, address: &Address) -> Option<NodeId> {
        let (vm, object) = (self.cx.vm, self.graph.as_object(address.base.get()?)?);
        let field = self.cx.field(address.access.location)?.info;
        let holds = field.is_final && field.storage == Storage::Reference && !field.is_call_site_target(vm);
        let wanted = holds && vm.is_subtype(vm.class_of(object), field.holder) && !self.cx.inliner.hurries();
        wanted.then(|| self.constant(vm.read(Some(object), field.offset, field.storage)))
    }

    /// Reflection can change an ordinary final field, but hardly ever does. Betting that it has not keeps what a new
    /// object or a constant points to in view. The guard goes with the new object, or moves out of loops.
    pub(super) fn bet_on_final(&mut self, loaded: NodeId, initial: NodeId) -> Option<NodeId> {
        let Some(bet) = self.speculate(Reason::FinalField) else { return Some(loaded) };
        let unchanged = self.graph.compare(Comparison::Equal, loaded, initial);
        self.guard(unchanged, true, bet)?;
        Some(initial)
    }
}
