//! Calls to Java methods, helpers and leaf functions.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{
    Block, BlockArg, ExceptionTableData, ExceptionTableItem, ExtFuncData, ExternalName, FuncRef, Inst, InstBuilder,
    SigRef, Signature, SourceLoc, UserExternalName, Value,
};
use cranelift_codegen::isa::CallConv;
use rustc_hash::FxHashMap;
use sunda_abi::{Dispatch, Helper, Leaf, MethodHeader, Supertype, object, offset};
use sunda_ir::{Call, CallTarget, ClassId, Kernel, Kind, MethodId, NodeId, Storage};

use super::places::Place;
use super::sites::{SiteNumber, Words};
use super::{KERNEL_NAMESPACE, Lowering, UNREACHABLE, machine_type, pressure, signature};
use crate::install::stub_number;
use crate::{Site, Word};

#[derive(Default)]
pub struct Imports {
    signatures: FxHashMap<Signature, SigRef>,
    functions: FxHashMap<(UserExternalName, SigRef), FuncRef>,
    pub kernels: Vec<Vec<u8>>,
}

#[derive(Clone, Copy)]
enum Callee {
    Helper(Helper),
    Address(Value),
}

/// A call of the graph, which may take more than one machine call.
struct Invocation {
    site: Site,
    /// Takes the result.
    returned: Block,
    /// Takes the exception.
    caught: Option<Block>,
}

impl Lowering<'_> {
    pub(super) fn call(&mut self, node: NodeId, call: &Call) -> Option<Value> {
        let kept = self.with_state_values(node, self.live_after());
        let words: Words = kept.iter().map(|&value| (value, self.send_home(value))).collect();
        let successor = |index: usize| self.blocks[self.schedule[self.block].successors[index].index()];
        let (returned, caught) = match call.catches {
            true => (successor(0), Some(successor(1))),
            false => (self.new_continuation(), None),
        };
        let result = call.result.map(|kind| self.new_parameter(returned, machine_type(kind)));
        caught.map(|caught| self.new_parameter(caught, I64));
        let invocation = Invocation { site: self.describe(node, &words, call.result), returned, caught };
        self.call_target(call.target, self.graph.operands(node), &invocation);

        self.places = kept.into_iter().map(|value| (value, Place { at_home: true, ..Place::default() })).collect();
        if call.catches {
            self.arrive_at_successors();
            return None;
        }
        self.switch_to(returned);
        result
    }

    fn call_target(&mut self, target: CallTarget, operands: &[NodeId], invocation: &Invocation) {
        let mut arguments = self.values(operands);
        let callee = match target {
            CallTarget::Direct(method) => self.entry_of(method),
            CallTarget::Dispatch { method, interface } => self.dispatch(arguments[0], method, interface, invocation),
            CallTarget::Indirect => {
                let method = arguments.pop().expect("the method is the last argument");
                let method = self.ins().uextend(I64, method);
                self.entry_at(method)
            }
            CallTarget::InitializeClass(class) => {
                let flag = class.0 + offset!(sunda_abi::ClassHeader, initialized) as u32;
                let (initialized, slow) = (self.load_absolute(Storage::Int, flag), self.new_block(true));
                self.ins().brif(initialized, invocation.returned, &[], slow, &[]);
                self.switch_to(slow);
                arguments.push(self.address(class.0));
                Callee::Helper(Helper::InitializeClass)
            }
            CallTarget::NewMultiArray(class) => {
                let dimensions = arguments.len() as u32;
                for (index, length) in (0..dimensions).rev().zip(arguments.drain(..)) {
                    self.store_word(Word::Scratch(index), Kind::Int, length);
                }
                let first_length = self.word_address(Word::Scratch(dimensions - 1));
                arguments.extend([self.address(class.0), self.int(dimensions), first_length]);
                Callee::Helper(Helper::NewMultiArray)
            }
            CallTarget::Helper(helper) => Callee::Helper(helper),
        };
        self.invoke(callee, &arguments, invocation);
    }

    fn entry_of(&mut self, method: MethodId) -> Callee {
        let method = self.address(method.0);
        self.entry_at(method)
    }

    fn entry_at(&mut self, method: Value) -> Callee {
        Callee::Address(self.load(Storage::Long, method, offset!(MethodHeader, entry)))
    }

    fn dispatch(
        &mut self,
        receiver: Value,
        method: MethodId,
        named: Option<ClassId>,
        invocation: &Invocation,
    ) -> Callee {
        let selector = self.linker.selector(method);
        let class = self.load_address(receiver, object::CLASS);
        let checked = named.map(|interface| {
            let entry = self.supertype_entry(class, interface);
            let found = self.load(Storage::Int, entry, offset!(Supertype, class));
            let lacks_interface = self.ins().icmp_imm_u(IntCC::NotEqual, found, i64::from(interface.0));
            let (throw, here) = (self.new_block(true), self.current());
            self.switch_to(throw);
            let arguments = [receiver, self.address(interface.0)];
            let site = Site { result: None, ..invocation.site.clone() };
            let never = Invocation { site, returned: self.new_block(true), caught: invocation.caught };
            self.invoke(Callee::Helper(Helper::ThrowIncompatibleReceiver), &arguments, &never);
            self.switch_to(never.returned);
            self.ins().trap(UNREACHABLE);
            self.switch_to(here);
            self.leave_if(lacks_interface, throw);
            entry
        });
        let table = match selector.dispatch {
            Dispatch::Direct => return self.entry_of(method),
            Dispatch::Virtual => class,
            Dispatch::Interface => {
                let known = checked.filter(|_| named == Some(selector.holder));
                let entry = known.unwrap_or_else(|| self.supertype_entry(class, selector.holder));
                self.load_address(entry, offset!(Supertype, itable))
            }
        };
        let target = self.load_address(table, selector.table_offset as i32);
        self.entry_at(target)
    }

    /// Ends the current block with a call.
    fn invoke(&mut self, callee: Callee, arguments: &[Value], invocation: &Invocation) {
        let signature = self.signature_for(CallConv::SystemV, arguments, invocation.site.result);
        let site = self.sites.add(invocation.site.clone());
        let Some(caught) = invocation.caught else {
            let call = match callee {
                Callee::Address(address) => self.ins().call_indirect(signature, address, arguments),
                Callee::Helper(helper) => {
                    let stub = self.stub(helper, false, signature);
                    self.ins().call(stub, arguments)
                }
            };
            self.mark_site(call, Some(site));
            let result = self.cursor.func.dfg.inst_results(call).first().map(|&value| BlockArg::from(value));
            self.ins().jump(invocation.returned, result.as_slice());
            return;
        };
        let instructions = &mut self.cursor.func.dfg;
        let result = invocation.site.result.map(|_| BlockArg::TryCallRet(0));
        let returned = instructions.block_call(invocation.returned, result.as_slice());
        let handler = ExceptionTableItem::Default(instructions.block_call(caught, &[BlockArg::TryCallExn(0)]));
        let table = instructions.exception_tables.push(ExceptionTableData::new(signature, returned, [handler]));
        let call = match callee {
            Callee::Address(address) => self.ins().try_call_indirect(address, arguments, table),
            Callee::Helper(helper) => {
                let stub = self.stub(helper, false, signature);
                self.ins().try_call(stub, arguments, table)
            }
        };
        self.mark_site(call, Some(site));
    }

    /// Calls a helper that has no result.
    pub(super) fn call_helper(&mut self, helper: Helper, arguments: &[Value], site: Option<SiteNumber>) {
        self.call_stub(helper, CallConv::SystemV, arguments, site);
    }

    /// Calls a helper through the stub that preserves every register.
    pub(super) fn call_preserving(&mut self, helper: Helper, arguments: &[Value], site: Option<SiteNumber>) {
        self.call_stub(helper, CallConv::PreserveAll, arguments, site);
    }

    fn call_stub(&mut self, helper: Helper, convention: CallConv, arguments: &[Value], site: Option<SiteNumber>) {
        let signature = self.signature_for(convention, arguments, None);
        let stub = self.stub(helper, convention == CallConv::PreserveAll, signature);
        let call = self.ins().call(stub, arguments);
        self.mark_site(call, site);
    }

    pub(super) fn call_leaf(&mut self, leaf: Leaf, arguments: &[Value], result: Option<Kind>) -> Option<Value> {
        let signature = self.signature_for(CallConv::SystemV, arguments, result);
        self.make_room(pressure::CALLEE_SAVED, self.index + 1);
        let function = self.load_absolute(Storage::Long, leaf.cell());
        let call = self.ins().call_indirect(signature, function, arguments);
        self.cursor.func.dfg.inst_results(call).first().copied()
    }

    /// A kernel takes its arguments in scratch words.
    pub(super) fn call_kernel(&mut self, kernel: &Kernel, operands: &[NodeId], result: Option<Kind>) -> Option<Value> {
        let (starts, scalars) = operands[1..].split_at(2 * kernel.streams.len());
        let mut arguments = vec![(self.value(operands[0]), Kind::Int)];
        for (stream, start) in kernel.streams.iter().zip(starts.chunks(2)) {
            arguments.push((self.element_address(stream.storage, start[0], start[1]), Kind::Long));
        }
        arguments.extend(scalars.iter().map(|&scalar| (self.value(scalar), self.graph.kind(scalar))));
        (0..).zip(arguments).for_each(|(index, (value, kind))| self.store_word(Word::Scratch(index), kind, value));
        let arguments = [self.word_address(Word::Scratch(0))];
        let signature = self.signature_for(CallConv::SystemV, &arguments, result);
        let function =
            self.import(UserExternalName::new(KERNEL_NAMESPACE, self.imports.kernels.len() as u32), signature);
        self.imports.kernels.push(crate::kernel::generate(kernel));
        self.make_room(pressure::CALLEE_SAVED, self.index + 1);
        let call = self.ins().call(function, &arguments);
        self.cursor.func.dfg.inst_results(call).first().copied()
    }

    fn mark_site(&mut self, call: Inst, site: Option<SiteNumber>) {
        if let Some(SiteNumber(number)) = site {
            self.cursor.func.set_srcloc(call, SourceLoc::new(number));
        }
    }

    fn signature_for(&mut self, convention: CallConv, arguments: &[Value], result: Option<Kind>) -> SigRef {
        let signature = signature(convention, arguments.iter().map(|&value| self.type_of(value)), result);
        let function = &mut self.cursor.func;
        *self.imports.signatures.entry(signature).or_insert_with_key(|new| function.import_signature(new.clone()))
    }

    fn stub(&mut self, helper: Helper, preserving: bool, signature: SigRef) -> FuncRef {
        self.import(UserExternalName::new(0, stub_number(helper, preserving)), signature)
    }

    fn import(&mut self, name: UserExternalName, signature: SigRef) -> FuncRef {
        let function = &mut self.cursor.func;
        *self.imports.functions.entry((name.clone(), signature)).or_insert_with(|| {
            let name = ExternalName::user(function.declare_imported_user_function(name));
            function.import_function(ExtFuncData { name, signature, colocated: true, patchable: false })
        })
    }
}
