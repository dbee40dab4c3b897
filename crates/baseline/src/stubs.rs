//! The bulky sequences that all baseline code shares.
//!
//! A stub has no frame: `rbp` is still its caller's. Where it needs the runtime it *jumps* to the helper, so the call
//! to the stub is the helper's site. A stub that profiles takes the offset of its cell in `r10`.

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};
use sunda_abi::profile::{
    CONTEXT_END, CallCell, HandleCell, MANY_HANDLES, ProfileHeader, TYPE_ROWS, TypeCell, TypeRow,
};
use sunda_abi::{ClassHeader, Dispatch, Helper, MethodHeader, Supertype, ThreadBlock, frame, object, offset};

use crate::assembler::Assembler;
use crate::assembler::register::{R10, R11, RAX, RCX, RDI, RDX};

/// What follows a [`CallCell`] starts here.
const AFTER_CALL_CELL: i32 = size_of::<CallCell>() as i32;
const STUB_ALIGNMENT: usize = 16;

/// The addresses of the stubs.
#[derive(Clone, Copy, Debug)]
pub struct SharedStubs {
    // Each call stub takes the bits of a `Slot` in `rax`, and jumps to the target with the arguments untouched.
    pub(crate) call_static: u32,
    pub(crate) call_special: u32,
    pub(crate) call_virtual: u32,
    pub(crate) call_interface: u32,
    pub(crate) call_handle: u32,
    /// Object in `edi`, class in `eax`. Keeps the object.
    pub(crate) check_cast: u32,
    /// Object in `edi`, class in `eax`, answer in `eax`.
    pub(crate) instance_of: u32,
    /// Array in `edi`, value in `ecx`. Keeps both, and `esi`.
    pub(crate) check_array_store: u32,
    /// The bits of the `Slot` in `rax`, the object in `rax`.
    pub(crate) new_instance: u32,
    /// Class in `eax`, length in `esi`, the array in `rax`.
    pub(crate) new_array: u32,
    /// Array or null in `edi`, index in `esi`.
    pub(crate) throw_array_access: u32,
    /// Java's answer in `rax` for a `double` in `xmm0` that is NaN or out of range.
    pub(crate) saturate_int: u32,
    pub(crate) saturate_long: u32,
}

impl SharedStubs {
    /// The room that the stubs need.
    pub const MAX_BYTES: u32 = 4096;

    /// The address of the first stub.
    pub fn start(&self) -> u32 {
        self.call_static
    }

    /// The stubs, and their code for copying to `address`.
    pub fn generate(address: u32) -> (SharedStubs, Vec<u8>) {
        let mut assembler = Assembler::with_capacity(Self::MAX_BYTES as usize);
        let [null_receiver, incompatible_receiver] = [(); 2].map(|()| assembler.new_label());
        let mut generator = Generator { assembler, null_receiver, incompatible_receiver };
        let mut stub = |generate: fn(&mut Generator)| {
            generator.assembler.buffer.align(STUB_ALIGNMENT, 0xcc);
            let start = address + generator.assembler.offset();
            generate(&mut generator);
            start
        };
        let stubs = SharedStubs {
            call_static: stub(Generator::call_static),
            call_special: stub(Generator::call_special),
            call_virtual: stub(|generator| generator.call_virtual(false)),
            call_interface: stub(|generator| generator.call_virtual(true)),
            call_handle: stub(Generator::call_handle),
            check_cast: stub(Generator::check_cast),
            instance_of: stub(Generator::instance_of),
            check_array_store: stub(Generator::check_array_store),
            new_instance: stub(Generator::new_instance),
            new_array: stub(Generator::new_array),
            throw_array_access: stub(Generator::throw_array_access),
            saturate_int: stub(|generator| generator.saturate(i32::MAX as u64)),
            saturate_long: stub(|generator| generator.saturate(i64::MAX as u64)),
        };
        generator.receiver_errors();
        let bytes = generator.assembler.finish().place(address);
        assert!(bytes.len() <= Self::MAX_BYTES as usize, "the shared stubs outgrew their room");
        (stubs, bytes)
    }
}

struct Generator {
    assembler: Assembler,
    null_receiver: DynamicLabel,
    /// Takes the interface in `ecx`.
    incompatible_receiver: DynamicLabel,
}

impl Generator {
    /// Turns the cell's offset in `r10` into its address.
    fn locate_cell(&mut self) {
        emit!(self.assembler; add r10d, [rbp + frame::PROFILE]);
    }

    /// Counts `object`'s class, which it leaves in `r11d`, in the type cell at `r10 + cell`. Null goes to `if_null`.
    fn profile_type(&mut self, object: u8, cell: i32, if_null: DynamicLabel) {
        let rows = cell + offset!(TypeCell, rows);
        let row = |index: usize| rows + (index * size_of::<TypeRow>()) as i32;
        emit!(self.assembler
            ; test Rd(object), Rd(object)
            ; jnz BYTE >not_null
            ; inc DWORD [r10 + cell + offset!(TypeCell, nulls)]
            ; jmp =>if_null
            ; not_null:
            ; mov r11d, [Rq(object) + object::CLASS]
        );
        for index in 0..TYPE_ROWS {
            let (class, count) = (row(index) + offset!(TypeRow, class), row(index) + offset!(TypeRow, count));
            emit!(self.assembler
                ; cmp [BYTE r10 + class as i8], r11d
                ; je BYTE >found
                ; cmp DWORD [BYTE r10 + class as i8], 0
                ; jne BYTE >next
                ; mov [BYTE r10 + class as i8], r11d
                ; found:
                ; inc DWORD [BYTE r10 + count as i8]
                ; jmp >counted
                ; next:
            );
        }
        // Each miss wears down one row in turn and takes it once it is empty, so early rare classes give way.
        emit!(self.assembler
            ; mov [rsp - 8], rcx
            ; mov ecx, [r10 + cell + offset!(TypeCell, others)]
            ; inc DWORD [r10 + cell + offset!(TypeCell, others)]
            ; and ecx, TYPE_ROWS as i32 - 1
            ; dec DWORD [r10 + rcx * 8 + rows + offset!(TypeRow, count)]
            ; jg BYTE >kept
            ; mov [r10 + rcx * 8 + rows + offset!(TypeRow, class)], r11d
            ; mov DWORD [r10 + rcx * 8 + rows + offset!(TypeRow, count)], 1
            ; kept:
            ; mov rcx, [rsp - 8]
            ; counted:
        );
    }

    /// Sets the zero flag if the class in `r11d` is a subtype of that in `supertype`. Leaves the table entry in `entry`.
    fn find_supertype(&mut self, supertype: u8, entry: u8) {
        emit!(self.assembler
            ; mov Rd(entry), [Rq(supertype) + offset!(ClassHeader, key)]
            ; and Rd(entry), [r11 + offset!(ClassHeader, supertype_mask)]
            ; add Rd(entry), [r11 + offset!(ClassHeader, supertypes)]
            ; cmp [Rq(entry) + offset!(Supertype, class)], Rd(supertype)
        );
    }

    /// Throws unless the receiver, of class `r11d`, is a subtype of the class that `load` puts in `ecx`. Then runs
    /// `with_entry` with the table entry in `edx`. Those two are argument registers, so they wait in the red zone.
    fn require_receiver(&mut self, load: fn(&mut Assembler), with_entry: fn(&mut Assembler)) {
        emit!(self.assembler; mov [rsp - 8], rcx; mov [rsp - 16], rdx);
        load(&mut self.assembler);
        self.find_supertype(RCX, RDX);
        emit!(self.assembler; jne =>self.incompatible_receiver);
        with_entry(&mut self.assembler);
        emit!(self.assembler; mov rcx, [rsp - 8]; mov rdx, [rsp - 16]);
    }

    /// Checks the receiver against the slot's `extra`, and leaves only its `value` in `rax`.
    fn require_slot_class(&mut self) {
        self.require_receiver(|assembler| emit!(assembler; mov rcx, rax; shr rcx, 32), |_| {});
        emit!(self.assembler; mov eax, eax);
    }

    fn receiver_errors(&mut self) {
        self.assembler.bind(self.null_receiver);
        self.assembler.jump(Helper::ThrowNullPointer.stub());
        emit!(self.assembler; =>self.incompatible_receiver; mov esi, ecx);
        self.assembler.jump(Helper::ThrowIncompatibleReceiver.stub());
    }

    /// Calls a helper that needs no site, keeping every register. `set_arguments` may use the first three.
    fn call_preserving(&mut self, helper: Helper, set_arguments: fn(&mut Assembler)) {
        // With the return address, three words also align the stack.
        emit!(self.assembler; push rdi; push rsi; push rdx);
        set_arguments(&mut self.assembler);
        self.assembler.call(helper.preserving_stub());
        emit!(self.assembler; pop rdx; pop rsi; pop rdi);
    }

    /// Counts the call at `r10`, and jumps to the method in `rax`: with a calling context if the cell keeps them.
    fn enter_target(&mut self) {
        emit!(self.assembler
            ; inc DWORD [r10 + offset!(CallCell, count)]
            ; mov r11d, [r10 + offset!(CallCell, contexts)]
            ; test r11d, r11d
            // Paused contexts are negative.
            ; jg BYTE >search
            ; plain:
            ; jmp QWORD [rax + offset!(MethodHeader, entry)]
            ; next:
            ; mov r11d, [r11 + offset!(ProfileHeader, next)]
            ; search:
            ; cmp r11d, CONTEXT_END as i32
            ; jbe BYTE >missing
            ; cmp [r11 + offset!(ProfileHeader, method)], eax
            ; jne BYTE <next
            ; found:
            ; mov r10d, r11d
            ; mov r11d, [rax + offset!(MethodHeader, profiled_entry)]
            ; test r11d, r11d
            ; jz BYTE <plain
            ; jmp r11
            ; missing:
        );
        self.call_preserving(Helper::NewContext, |assembler| {
            emit!(assembler; mov edi, [rbp + frame::PROFILE]; mov esi, r10d; mov edx, eax);
        });
        emit!(self.assembler
            ; mov r11d, [r15 + offset!(ThreadBlock, helper_result)]
            ; test r11d, r11d
            ; jnz <found
            ; jmp <plain
        );
    }

    fn call_static(&mut self) {
        self.locate_cell();
        emit!(self.assembler; mov eax, eax);
        self.enter_target();
    }

    fn call_special(&mut self) {
        self.locate_cell();
        emit!(self.assembler
            ; test edi, edi
            ; jz =>self.null_receiver
            ; mov r11, rax
            ; shr r11, 32
            ; jnz >check_receiver
            ; checked:
        );
        self.enter_target();
        emit!(self.assembler; check_receiver:; mov r11d, [rdi + object::CLASS]);
        self.require_slot_class();
        emit!(self.assembler; jmp <checked);
    }

    fn call_virtual(&mut self, through_interface: bool) {
        self.locate_cell();
        self.profile_type(RDI, AFTER_CALL_CELL, self.null_receiver);
        if through_interface {
            self.require_slot_class();
        }
        emit!(self.assembler
            ; mov eax, eax
            ; cmp DWORD [rax + offset!(MethodHeader, dispatch)], Dispatch::Virtual as i32
            ; jb >selected
            ; je >index_table
        );
        self.require_receiver(
            |assembler| emit!(assembler; mov ecx, [rax + offset!(MethodHeader, holder)]),
            |assembler| emit!(assembler; mov r11d, [rdx + offset!(Supertype, itable)]),
        );
        emit!(self.assembler
            ; index_table:
            ; add r11d, [rax + offset!(MethodHeader, table_offset)]
            ; mov eax, [r11]
            ; selected:
        );
        self.enter_target();
    }

    fn call_handle(&mut self) {
        self.locate_cell();
        emit!(self.assembler
            ; test edi, edi
            ; jz =>self.null_receiver
            ; mov eax, eax
            ; mov r11d, [r10 + AFTER_CALL_CELL + offset!(HandleCell, root)]
            ; cmp r11d, MANY_HANDLES as i32
            ; je BYTE >profiled
            ; jb BYTE >record
            ; cmp [r11], edi
            ; je BYTE >profiled
            ; record:
        );
        self.call_preserving(Helper::ProfileHandle, |assembler| {
            emit!(assembler; mov esi, edi; lea edi, [r10 + AFTER_CALL_CELL]);
        });
        emit!(self.assembler; profiled:);
        self.enter_target();
    }

    /// Profiles `object` and tests it against the class in `eax`, falling through with the zero flag set if it passes.
    fn test_type(&mut self, object: u8) -> DynamicLabel {
        let if_null = self.assembler.new_label();
        self.locate_cell();
        self.profile_type(object, 0, if_null);
        emit!(self.assembler; mov eax, eax);
        self.find_supertype(RAX, R10);
        if_null
    }

    fn check_cast(&mut self) {
        let if_null = self.test_type(RDI);
        emit!(self.assembler; jne BYTE >fail; =>if_null; ret; fail:; mov esi, eax);
        self.assembler.jump(Helper::ThrowClassCast.stub());
    }

    fn instance_of(&mut self) {
        let if_null = self.test_type(RDI);
        emit!(self.assembler; sete al; movzx eax, al; ret; =>if_null; xor eax, eax; ret);
    }

    fn check_array_store(&mut self) {
        emit!(self.assembler; mov eax, [rdi + object::CLASS]; mov eax, [rax + offset!(ClassHeader, element_class)]);
        let if_null = self.test_type(RCX);
        emit!(self.assembler; jne BYTE >fail; =>if_null; ret; fail:; mov edi, ecx);
        self.assembler.jump(Helper::ThrowArrayStore.stub());
    }

    /// Takes `rdx` bytes for an object of the class in `edi` and falls through with it in `rax`, or jumps to `>slow`.
    fn bump_allocate(&mut self) {
        emit!(self.assembler
            ; mov rax, [r15 + offset!(ThreadBlock, allocation_top)]
            ; add rdx, rax
            ; cmp rdx, [r15 + offset!(ThreadBlock, allocation_end)]
            ; ja BYTE >slow
            ; mov [r15 + offset!(ThreadBlock, allocation_top)], rdx
            ; mov [rax + object::CLASS], edi
        );
    }

    fn new_instance(&mut self) {
        emit!(self.assembler; mov edi, eax; mov rdx, rax; shr rdx, 32);
        self.bump_allocate();
        emit!(self.assembler; ret; slow:);
        self.assembler.jump(Helper::NewInstance.stub());
    }

    fn new_array(&mut self) {
        let rounding = object::ALIGNMENT as i32 - 1;
        emit!(self.assembler
            ; mov edi, eax
            ; test esi, esi
            ; js BYTE >slow
            ; movzx ecx, BYTE [rdi + offset!(ClassHeader, element_shift)]
            ; mov edx, esi
            ; shl rdx, cl
            ; add rdx, object::ARRAY_DATA + rounding
            ; and rdx, !rounding
        );
        self.bump_allocate();
        emit!(self.assembler; mov [rax + object::ARRAY_LENGTH], esi; ret; slow:; movsxd rsi, esi);
        self.assembler.jump(Helper::NewArray.stub());
    }

    fn throw_array_access(&mut self) {
        emit!(self.assembler
            ; test edi, edi
            ; jz =>self.null_receiver
            ; mov eax, [rdi + object::ARRAY_LENGTH]
            ; movsxd rdi, esi
            ; mov esi, eax
        );
        self.assembler.jump(Helper::ThrowIndexOutOfBounds.stub());
    }

    /// The processor has already given the least value, which is right for a negative number.
    fn saturate(&mut self, greatest: u64) {
        self.assembler.load_constant(R11, greatest);
        emit!(self.assembler
            ; xor ecx, ecx
            ; xorps xmm1, xmm1
            ; ucomisd xmm0, xmm1
            ; cmova rax, r11
            ; cmovp rax, rcx
            ; ret
        );
    }
}
