//! Finding the source of a compiled method: on the source path, beside the program, on the class path, or in the JDK.

use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use sunda_record::Site;
use zip::ZipArchive;

use crate::launch::{Launch, Main};
use crate::wording;

/// Where builds keep sources, from the directory that they are run in.
const USUAL_ROOTS: [&str; 4] = [".", "src", "src/main/java", "src/test/java"];

enum Root {
    Directory(PathBuf),
    /// An archive, and the directories at its top, which in the JDK's `src.zip` are modules.
    Archive(ZipArchive<File>, Vec<String>),
}

pub struct Sources {
    roots: Vec<Root>,
}

impl Sources {
    pub fn new(source_path: Option<&str>, launch: Option<&Launch>) -> Sources {
        let mut paths: Vec<PathBuf> = source_path.iter().flat_map(std::env::split_paths).collect();
        if let Some(launch) = launch {
            // The file is as many directories below its root as its package has parts.
            paths.extend(launch.source.iter().flat_map(|file| file.ancestors().skip(1)).map(PathBuf::from));
            paths.extend(launch.class_path.iter().flat_map(std::env::split_paths));
            paths.extend(if let Main::Jar(jar) = &launch.main { Some(jar.into()) } else { None });
        }
        paths.extend(USUAL_ROOTS.map(PathBuf::from));
        let java_home =
            launch.map(|launch| launch.java_home.clone()).or_else(|| Some(std::env::var_os("JAVA_HOME")?.into()));
        paths.extend(java_home.map(|home| home.join("lib/src.zip")));
        Sources { roots: paths.into_iter().map(Root::open).collect() }
    }

    /// The path of a callee's source below a root. A class file can claim any name, but gets only a source file's.
    pub fn path_of(site: &Site) -> Option<String> {
        let package =
            wording::split(&site.callee).0.rsplit_once('.').map(|(package, _)| package.replace('.', "/") + "/");
        let file = site.source_file.as_ref().filter(|file| !file.contains('/'))?;
        let is_source = [".java", ".kt", ".scala", ".groovy", ".clj"].iter().any(|extension| file.ends_with(extension));
        let path = package.unwrap_or_default() + file;
        (is_source && Path::new(&path).components().all(|part| matches!(part, Component::Normal(_)))).then_some(path)
    }

    pub fn read(&mut self, path: &str) -> Option<String> {
        let bytes = self.roots.iter_mut().find_map(|root| root.read(path))?;
        Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into())
    }
}

impl Root {
    fn open(path: PathBuf) -> Root {
        let archive = path.is_file().then(|| ZipArchive::new(File::open(&path).ok()?).ok()).flatten();
        archive.map_or(Root::Directory(path), |archive| {
            let names = archive.file_names().flatten();
            let tops: std::collections::BTreeSet<String> =
                names.filter_map(|name| Some(format!("{}/", name.split_once('/')?.0))).collect();
            Root::Archive(archive, [String::new()].into_iter().chain(tops).collect())
        })
    }

    fn read(&mut self, path: &str) -> Option<Vec<u8>> {
        match self {
            Root::Directory(directory) => std::fs::read(directory.join(path)).ok(),
            Root::Archive(archive, prefixes) => {
                let index = prefixes.iter().find_map(|prefix| archive.index_for_name(&format!("{prefix}{path}")))?;
                let mut bytes = Vec::new();
                archive.by_index(index).ok()?.read_to_end(&mut bytes).ok().map(|_| bytes)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_cannot_name_a_file_that_is_not_its_source() {
        let path = |callee: &str, file: &str| {
            Sources::path_of(&Site { callee: callee.into(), source_file: Some(file.into()), ..Site::default() })
        };
        assert_eq!(path("p.q.A$B::c", "A.java").as_deref(), Some("p/q/A.java"));
        assert_eq!([path("A::c", "../B.java"), path("A::c", ".env"), path(".etc.A::c", "B.java")], [None, None, None]);
    }
}
