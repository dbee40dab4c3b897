//! Wildcards in a class path.

/// Replaces each entry `directory/*` with the jars in that directory, in order of name.
pub fn expand_wildcards(class_path: &str) -> String {
    let expand = |entry: &str| {
        let directory = entry.strip_suffix('*').filter(|directory| directory.is_empty() || directory.ends_with('/'))?;
        let files = std::fs::read_dir(if directory.is_empty() { "." } else { directory }).ok()?;
        let names = files.filter_map(|file| file.ok()?.file_name().into_string().ok());
        let is_jar = |name: &String| (name.ends_with(".jar") || name.ends_with(".JAR")) && !name.contains(':');
        let mut jars: Vec<_> = names.filter(is_jar).map(|name| format!("{directory}{name}")).collect();
        jars.sort_unstable();
        (!jars.is_empty()).then(|| jars.join(":"))
    };
    class_path.split(':').map(|entry| expand(entry).unwrap_or_else(|| entry.into())).collect::<Vec<_>>().join(":")
}
