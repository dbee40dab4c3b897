//! Method selection (JVMS 5.4.6), done once for each class and stored in the tables that calls index.
//!
//! A method declared by a class has an entry in the virtual table. A method declared by an interface has an entry in
//! a table for that interface, even when it is a default that `invokevirtual` reaches through a class.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use sunda_abi::{ClassHeader, Dispatch, MethodHeader, Supertype};
use sunda_classfile::{self as classfile, ClassFile};

use super::member::is_virtual;
use super::{Class, Domain, Loader, Method, package_of};
use crate::exception::Failure;
use crate::machine::{MetadataSpace, stubs};
use crate::vm;

const ENTRY_BYTES: u32 = size_of::<u32>() as u32;

/// Why a class has no target for an interface method.
pub type DispatchFault = Failure;

/// The virtual table of a class that is being defined.
#[derive(Default)]
pub(super) struct VirtualTable {
    pub entries: Vec<u32>,
}

fn vtable_offset(index: usize) -> u32 {
    size_of::<ClassHeader>() as u32 + index as u32 * ENTRY_BYTES
}

impl VirtualTable {
    pub fn inherited_from(superclass: Option<&Class>) -> VirtualTable {
        let entries = |class: &Class| {
            (0..class.vtable_length).map(|index| read_entry(class.address + vtable_offset(index))).collect()
        };
        VirtualTable { entries: superclass.map(entries).unwrap_or_default() }
    }

    /// Room for a class's header, followed by this table.
    pub fn allocate_header(&self, domain: &Domain) -> u32 {
        domain.allocate_header(vtable_offset(self.entries.len()) as usize)
    }

    /// Enters the method at `address`, and returns how calls that resolve to it dispatch.
    pub fn add(&mut self, address: u32, method: &classfile::Method, place: &Place) -> Result<(Dispatch, u32), Failure> {
        let mut reusable = None;
        let inherited = place.superclass.into_iter().flat_map(Class::lineage);
        let hash = super::member::signature_hash(&method.name, &method.descriptor);
        for old in inherited.filter_map(|class| class.find_declared(hash, &method.name, &method.descriptor)) {
            let visible = |method: &Method| method.flags().is_public() || method.flags().is_protected();
            if !old.is_virtual() || !(visible(old) || place.shares_package_with(old.holder())) {
                continue;
            }
            if old.flags().is_final() {
                let (class, holder) = (place.file.name.replace('/', "."), old.holder().external_name());
                let message =
                    format!("class {class} overrides final method {holder}.{}{}", old.name(), old.descriptor());
                return Err(Failure::new("java/lang/IncompatibleClassChangeError", message));
            }
            // Whatever `old` overrides, this method overrides too, even across packages.
            let offset = old.header().table_offset;
            let replaced = self.entries[((offset - vtable_offset(0)) / ENTRY_BYTES) as usize];
            self.entries.iter_mut().filter(|entry| **entry == replaced).for_each(|entry| *entry = address);
            reusable.get_or_insert(offset);
        }
        if method.flags.is_final() || place.file.flags.is_final() {
            return Ok((Dispatch::Direct, 0));
        }
        let offset = reusable.unwrap_or_else(|| {
            self.entries.push(address);
            vtable_offset(self.entries.len() - 1)
        });
        Ok((Dispatch::Virtual, offset))
    }
}

/// Where in the hierarchy a class is being defined.
pub(super) struct Place {
    pub file: &'static ClassFile,
    pub loader: &'static Loader,
    pub domain: &'static Domain,
    pub superclass: Option<&'static Class>,
}

impl Place {
    fn shares_package_with(&self, other: &Class) -> bool {
        std::ptr::eq(self.loader, other.loader) && package_of(&self.file.name) == other.package()
    }

    /// Creates the class's methods and their headers, and its virtual table. The holder is filled in later.
    pub fn declare_methods(&self) -> Result<(Box<[Method]>, VirtualTable), Failure> {
        let mut table = VirtualTable::inherited_from(self.superclass);
        let mut interface_offsets = (0..).step_by(ENTRY_BYTES as usize);
        let mut methods = Vec::with_capacity(self.file.methods.len());
        let mut thunks = Thunks::new(self.domain, self.file.methods.len());
        for (index, info) in self.file.methods.iter().enumerate() {
            let address = self.domain.allocate_header(size_of::<MethodHeader>());
            let (dispatch, table_offset) = match (is_virtual(info), self.file.flags.is_interface()) {
                (false, _) => (Dispatch::Direct, 0),
                (true, true) => (Dispatch::Interface, interface_offsets.next().unwrap_or_default()),
                (true, false) => table.add(address, info, self)?,
            };
            write_method_header(address, thunks.add(address), index, dispatch, table_offset);
            methods.push(Method::new(address, info));
        }
        Ok((methods.into(), table))
    }
}

/// Room in the code heap for the first entries of some methods.
struct Thunks(u32);

impl Thunks {
    fn new(domain: &Domain, count: usize) -> Thunks {
        Thunks(domain.allocate_code(count * stubs::THUNK_BYTES))
    }

    fn add(&mut self, method: u32) -> u32 {
        let address = self.0;
        vm().code.write(address, &stubs::compile_thunk(address, method, vm().compile_stub));
        self.0 += stubs::THUNK_BYTES as u32;
        address
    }
}

fn write_method_header(address: u32, entry: u32, index: usize, dispatch: Dispatch, table_offset: u32) {
    let (entry, profiled_entry) = (AtomicU64::new(entry.into()), AtomicU32::new(0));
    let header = MethodHeader { entry, profiled_entry, holder: 0, dispatch, table_offset, index: index as u32 };
    // SAFETY: the block was just allocated for a header, and nothing else knows its address.
    unsafe { (address as usize as *mut MethodHeader).write(header) };
}

/// Ties a method's header to the method and its holder, before either is published.
pub(super) fn adopt(holder: &Class, method: &'static Method) {
    MetadataSpace::word(method.address + sunda_abi::offset!(MethodHeader, holder) as u32)
        .store(holder.address, Ordering::Relaxed);
    MetadataSpace::set_owner(method.address, method);
}

fn read_entry(address: u32) -> u32 {
    MetadataSpace::word(address).load(Ordering::Relaxed)
}

impl Class {
    pub(super) fn write_virtual_table(&self, table: &VirtualTable) {
        for (index, &method) in table.entries.iter().enumerate() {
            MetadataSpace::word(self.address + vtable_offset(index)).store(method, Ordering::Relaxed);
        }
    }

    /// The smallest table in which this class and its supertypes have an entry each.
    pub(super) fn supertype_table(&'static self, own_key: u32) -> Vec<Supertype> {
        let position = |key: u32, length: usize| key as usize / size_of::<Supertype>() % length;
        let mut length = (self.supertypes.len() + 1).next_power_of_two();
        let mut table = 'sizing: loop {
            let mut table = vec![Supertype::default(); length];
            table[position(own_key, length)].class = self.address;
            for supertype in &self.supertypes {
                let entry = &mut table[position(supertype.header().key, length)];
                if std::mem::replace(&mut entry.class, supertype.address) != 0 {
                    length *= 2;
                    continue 'sizing;
                }
            }
            break table;
        };
        if !self.flags.is_abstract() {
            for interface in self.supertypes.iter().filter(|supertype| supertype.is_interface()) {
                table[position(interface.header().key, length)].itable = self.interface_table(interface);
            }
        }
        table
    }

    fn interface_table(&'static self, interface: &'static Class) -> u32 {
        let target = |method| self.select_for_interface(method).unwrap_or_else(faulting_method).address;
        let targets: Vec<u32> = interface.methods.iter().filter(|method| method.is_virtual()).map(target).collect();
        self.domain.store_metadata(&targets)
    }

    fn select_for_interface(&'static self, resolved: &'static Method) -> Result<&'static Method, DispatchFault> {
        if let Some(found) =
            self.lineage().find_map(|class| class.declared_like(resolved).filter(|found| found.is_virtual()))
        {
            let refused =
                || Failure::new("java/lang/IllegalAccessError", format!("'{}'", crate::link::method_name(found)));
            return if found.flags().is_public() { Ok(found) } else { Err(refused()) };
        }
        let candidates = maximally_specific(self, resolved.name(), resolved.descriptor());
        match candidates.iter().filter(|method| !method.is_abstract()).collect::<Vec<_>>()[..] {
            [] => Ok(candidates.first().unwrap_or(&resolved)),
            [only] => Ok(only),
            ref several => {
                let names = several.iter().map(|method| format!(" {}.{}", method.holder().name, method.name()));
                let message = format!("Conflicting default methods:{}", names.collect::<String>());
                Err(Failure::new("java/lang/IncompatibleClassChangeError", message))
            }
        }
    }

    /// The method that a virtual or interface call of `resolved` runs for a receiver of exactly this class. `None`
    /// when the class is no subtype of the method's holder, or is abstract and the method an interface's.
    pub fn select(&self, resolved: &'static Method) -> Option<&'static Method> {
        let header = resolved.header();
        let entry = Some(self.supertype_entry(resolved.holder())).filter(|entry| entry.class == header.holder)?;
        let table = match header.dispatch {
            Dispatch::Direct => return Some(resolved),
            Dispatch::Virtual => self.address,
            Dispatch::Interface => entry.itable,
        };
        (table != 0).then(|| Method::at(read_entry(table + header.table_offset)))
    }
}

/// A method that throws `fault`. It borrows the shape of `Object.notify`, since a callee may ignore extra arguments.
fn faulting_method(fault: DispatchFault) -> &'static Method {
    let model = crate::method!("java/lang/Object", "notify", "()V");
    let domain = model.holder().domain;
    let address = domain.allocate_header(size_of::<MethodHeader>());
    write_method_header(
        address,
        Thunks::new(domain, 1).add(address),
        model.header().index as usize,
        Dispatch::Direct,
        0,
    );
    let mut method = Method::new(address, model.info);
    method.fault = Some(Box::new(fault));
    let method = domain.own(method);
    adopt(model.holder(), method);
    method
}

/// The methods of `class`'s superinterfaces with this name and descriptor that no subinterface among them redeclares.
pub(crate) fn maximally_specific(class: &Class, name: &str, descriptor: &str) -> Vec<&'static Method> {
    let hash = super::member::signature_hash(name, descriptor);
    let interfaces = class.supertypes.iter().filter(|supertype| supertype.is_interface());
    let declared = interfaces.filter_map(|interface| interface.find_declared(hash, name, descriptor));
    let all: Vec<&'static Method> = declared.filter(|method| method.is_virtual()).collect();
    let redeclared =
        |method: &Method| all.iter().any(|other| *other != method && other.holder().is_subtype_of(method.holder()));
    all.iter().copied().filter(|method| !redeclared(method)).collect()
}
