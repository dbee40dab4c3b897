//! The state of the whole virtual machine.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;

use parking_lot::Mutex;
use sunda_baseline::SharedStubs;
use sunda_heap::Heap;

use crate::class::{BootPath, Class, Constraints, Core, Definition, Loader, Module, Unloading};
use crate::jit::Jit;
use crate::link::SyntheticMethods;
use crate::machine::{CodeHeap, MetadataSpace, stubs};
use crate::native::NativeFinder;
use crate::object::{InternTable, PendingReferences, Root, RootTable};
use crate::thread::{Thread, WaitSets, World};
use crate::{Options, helpers};

static VM: OnceLock<Vm> = OnceLock::new();

/// A class file's major version is its JDK's feature release plus this.
const CLASS_VERSION_BIAS: u16 = 44;
/// The feature releases of the JDK whose class library Sunda can run.
pub const SUPPORTED_RELEASES: std::ops::RangeInclusive<u16> = 17..=25;
/// As on HotSpot, the heap may by default take this share of the machine's memory.
const DEFAULT_HEAP_SHARE: u64 = 4;

pub struct Vm {
    pub options: Options,
    pub heap: Heap,
    pub metadata: MetadataSpace,
    pub code: CodeHeap,
    pub world: World,
    pub jit: Jit,
    pub pending_references: PendingReferences,
    pub unloading: Unloading,
    release: u16,
    boot_loader: &'static Loader,
    base_module: &'static Module,
    core: OnceLock<Core>,
    pub(crate) boot_path: BootPath,
    pub(crate) classes: Mutex<Vec<&'static Class>>,
    pub(crate) next_class_key: AtomicU32,
    pub(crate) loader_creation: Mutex<()>,
    pub(crate) constraints: Constraints,
    pub(crate) synthetic_methods: SyntheticMethods,
    pub(crate) named_modules: Mutex<Vec<&'static Module>>,
    pub(crate) roots: RootTable,
    pub(crate) weak_roots: RootTable,
    pub(crate) strings: InternTable,
    pub(crate) wait_sets: WaitSets,
    /// The `OutOfMemoryError` to throw when there is no room for a new one.
    pub(crate) reserve_error: OnceLock<Root>,
    pub(crate) compile_stub: u32,
    pub(crate) baseline_stubs: SharedStubs,
    pub(crate) find_native: NativeFinder,
}

/// The virtual machine, which [`Vm::create`] must have made.
#[inline]
pub fn vm() -> &'static Vm {
    VM.get().expect("the VM exists")
}

/// The parts of a VM that belong to one process, and that a snapshot therefore cannot supply.
pub(crate) struct Process {
    options: Options,
    pub heap: Heap,
    pub metadata: MetadataSpace,
    pub code: CodeHeap,
    boot_path: BootPath,
}

impl Process {
    pub fn new(options: Options) -> io::Result<Process> {
        let boot_path = BootPath::open(&options.java_home, &options.properties)?;
        let metadata = MetadataSpace::new()?;
        let code = CodeHeap::new(&metadata)?;
        let max_heap = options.max_heap_bytes.unwrap_or_else(|| physical_memory() / DEFAULT_HEAP_SHARE);
        let heap = Heap::new(max_heap, options.initial_heap_bytes.unwrap_or(0))?;
        Ok(Process { options, heap, metadata, code, boot_path })
    }
}

impl Vm {
    /// Makes a VM that another process saved this one's.
    pub(crate) fn move_into(mut self, Process { options, heap, metadata, code, boot_path }: Process) {
        // What is replaced described the other process, so dropping it would unmap this one's memory.
        fn overwrite<T>(part: &mut T, new: T) {
            std::mem::forget(std::mem::replace(part, new));
        }
        overwrite(&mut self.options, options);
        overwrite(&mut self.heap, heap);
        overwrite(&mut self.metadata, metadata);
        overwrite(&mut self.code, code);
        overwrite(&mut self.boot_path, boot_path);
        overwrite(&mut self.jit, Jit::default());
        self.world.forget_threads();
        helpers::install();
        VM.get_or_init(|| self);
    }

    /// Maps the VM's spaces, attaches the calling thread with `stack_bytes` for Java, and loads the first classes.
    /// No Java code has run when it returns.
    pub fn create(options: Options, stack_bytes: usize, find_native: NativeFinder) -> io::Result<&'static Vm> {
        let Process { options, heap, metadata, code, boot_path } = Process::new(options)?;
        let release = release_of(&boot_path)?;
        helpers::install();
        let compile_stub = stubs::generate(&code);
        let stubs_address = code.allocate(SharedStubs::MAX_BYTES as usize);
        let (baseline_stubs, bytes) = SharedStubs::generate(stubs_address);
        code.write(stubs_address, &bytes);
        let (boot_loader, base_module) = Loader::new_boot();
        let vm = VM.get_or_init(|| Vm {
            options,
            heap,
            metadata,
            code,
            release,
            boot_loader,
            base_module,
            boot_path,
            compile_stub,
            baseline_stubs,
            find_native,
            world: Default::default(),
            jit: Default::default(),
            pending_references: Default::default(),
            core: Default::default(),
            classes: Default::default(),
            next_class_key: Default::default(),
            loader_creation: Default::default(),
            constraints: Default::default(),
            synthetic_methods: Default::default(),
            unloading: Default::default(),
            named_modules: Default::default(),
            roots: Default::default(),
            weak_roots: Default::default(),
            strings: Default::default(),
            wait_sets: Default::default(),
            reserve_error: Default::default(),
        });
        Thread::attach(stack_bytes);
        vm.core.get_or_init(Core::load);
        vm.classes().into_iter().for_each(|class| class.create_mirror(&Definition::default()));
        // The collector needs this class's layout, and cannot load it.
        crate::class!("java/lang/ref/Reference");
        Ok(vm)
    }

    /// The JDK's feature release, such as 25.
    pub fn release(&self) -> u16 {
        self.release
    }

    /// The newest major version of class file that the JDK supports.
    pub fn newest_class_version(&self) -> u16 {
        self.release + CLASS_VERSION_BIAS
    }

    pub fn boot_loader(&self) -> &'static Loader {
        self.boot_loader
    }

    /// `java.base`
    pub fn base_module(&self) -> &'static Module {
        self.base_module
    }

    /// Every loaded class, oldest first. They stay loaded until the current handle scope ends.
    pub fn classes(&self) -> Vec<&'static Class> {
        self.classes.lock().iter().copied().inspect(|class| _ = class.domain.hold()).collect()
    }

    pub(crate) fn has_core(&self) -> bool {
        self.core.get().is_some()
    }

    pub(crate) fn core(&self) -> &Core {
        self.core.get().expect("the first classes are loaded")
    }
}

/// Reads the release from the version of `Object`'s class file.
fn release_of(boot_path: &BootPath) -> io::Result<u16> {
    let major_version = |bytes: &[u8]| Some(u16::from_be_bytes(*bytes.get(6..)?.first_chunk()?));
    let version = boot_path.with_module_class("java.base", "java/lang/Object", major_version).flatten();
    let release =
        version.ok_or_else(|| io::Error::other("the JDK has no java.lang.Object"))?.saturating_sub(CLASS_VERSION_BIAS);
    if SUPPORTED_RELEASES.contains(&release) {
        Ok(release)
    } else {
        Err(io::Error::other(format!("this is JDK {release}, and Sunda runs on JDK 17, 21 and 25")))
    }
}

fn physical_memory() -> u64 {
    nix::sys::sysinfo::sysinfo().expect("the call fails only on a bad address").ram_total()
}
