//! Compiles a snippet with the JDK's `javac`, and then with the optimizer.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex};

use expect_test::Expect;
use sunda_ir::{MethodId, Reason};
use sunda_optimizer::{Compiled, Detail, Options, Request, Vm, VmNames, compile};

use crate::mock::{MockVm, Profile};

pub struct Fixture {
    vm: MockVm,
    options: Options,
    pub with_states: bool,
    pub speculate: bool,
    pub hurried: bool,
    pub osr_bci: Option<u32>,
}

fn java_home() -> PathBuf {
    std::env::var_os("JAVA_HOME").filter(|home| !home.is_empty()).map(PathBuf::from).unwrap_or_else(|| {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let javac = std::env::split_paths(&path).find_map(|directory| directory.join("javac").canonicalize().ok());
        javac.expect("the tests need a JDK: set JAVA_HOME").ancestors().nth(2).unwrap().into()
    })
}

/// Compiles a source file where it lies. The compiler ends with this process, when its input closes.
fn javac(source: &Path) {
    static SERVER: LazyLock<Mutex<Child>> = LazyLock::new(|| {
        let mut java = Command::new(java_home().join("bin/java"));
        java.arg("-XX:TieredStopAtLevel=1");
        java.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/snapshots/CompileServer.java"));
        Mutex::new(java.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap())
    });
    let mut answer = String::new();
    let mut server = SERVER.lock().unwrap();
    writeln!(server.stdin.as_mut().unwrap(), "{}", source.display()).unwrap();
    BufReader::new(server.stdout.as_mut().unwrap()).read_line(&mut answer).unwrap();
    drop(server);
    assert_eq!(answer.trim(), "0", "the snippet does not compile");
}

pub fn java(body: &str) -> Fixture {
    let (directory, home) = (tempfile::tempdir().unwrap(), java_home());
    let source = directory.path().join("T.java");
    std::fs::write(&source, format!("class T {{ {body} }}")).unwrap();
    javac(&source);
    let mut options = Options::default();
    options.verify_graphs = true;
    Fixture {
        vm: MockVm::new(directory, &home),
        options,
        with_states: false,
        speculate: true,
        hurried: false,
        osr_bci: None,
    }
}

impl Fixture {
    pub fn option(mut self, argument: &str) -> Fixture {
        assert_eq!(self.options.parse_argument(argument), Ok(true));
        self
    }

    pub fn states(self) -> Fixture {
        Fixture { with_states: true, ..self }
    }

    fn profile(&mut self, method: &str) -> &mut Profile {
        let method = self.vm.method_of_snippet(method);
        self.vm.profiles.entry(method).or_default()
    }

    /// Gives a method's branches, in order, their counts: not taken, then taken.
    pub fn branches(mut self, method: &str, counts: &[[u32; 2]]) -> Fixture {
        self.profile(method).branches = counts.to_vec();
        self
    }

    /// Says which classes each of a method's calls and casts has seen.
    pub fn receivers(mut self, method: &str, counts: &[(&str, u32)]) -> Fixture {
        let class = |name| self.vm.find_class(None, &format!("T${name}")).unwrap();
        self.profile(method).types.rows = counts.iter().map(|&(name, count)| (class(name), count)).collect();
        self
    }

    /// Says that a method's bets of one kind have all failed.
    pub fn failed(mut self, method: &str, reason: Reason) -> Fixture {
        self.vm.failures.push((self.vm.method_of_snippet(method), reason));
        self
    }

    fn compile_method(&self, method: MethodId) -> Compiled {
        let request = Request {
            method,
            profile: self.vm.profile(method),
            osr_bci: self.osr_bci,
            speculate: self.speculate,
            hurried: self.hurried,
            may_request_profiles: true,
            detail: Detail::Decisions,
        };
        compile(&self.vm, &request, &self.options).unwrap()
    }

    pub fn compile(&self, method: &str) -> Compiled {
        self.compile_method(self.vm.method_of_snippet(method))
    }

    fn each_test(&self, describe: impl Fn(&Compiled) -> String) -> String {
        let tests = self.vm.snippet_methods().filter(|&method| self.vm.method(method).method.name.starts_with("test"));
        let section =
            |method| format!("{}:\n{}", self.vm.method(method).method.name, describe(&self.compile_method(method)));
        tests.map(section).collect::<Vec<_>>().join("\n")
    }

    /// Compares the IR of each test method. Polls are left out, and so is the label of the first block.
    #[track_caller]
    pub fn check(&self, expected: Expect) {
        expected.assert_eq(&self.each_test(|compiled| {
            let text = sunda_ir::print(&compiled.graph, &compiled.schedule, &VmNames(&self.vm), self.with_states);
            let lines = text.lines().skip(1).filter(|line| !line.starts_with("  Poll"));
            let assumptions = compiled.assumptions.iter().map(|_| "  (assumes the class hierarchy)");
            lines.chain(assumptions).map(|line| format!("{}\n", line.replace("T$", "").replace("T::", ""))).collect()
        }));
    }

    /// Compares what the record says of each test method's calls and allocations.
    #[track_caller]
    pub fn check_decisions(&self, expected: Expect) {
        expected.assert_eq(&self.each_test(|compiled| {
            let sites = compiled.record.sites[1..].iter().filter(|site| !site.callee.ends_with("<init>"));
            let sites = sites.map(|site| format!("  {} {:?}: {}\n", site.callee, site.decision, site.reason));
            let allocations = compiled.record.allocations.iter().map(|allocation| {
                let why = allocation.why.as_ref().map_or(String::new(), |why| format!(": {why}"));
                format!("  new {} {:?}{why}\n", allocation.class, allocation.fate)
            });
            sites.chain(allocations).collect::<String>().replace("T$", "").replace("T::", "")
        }));
    }
}
