//! Settings from `core-site.xml`, `hdfs-site.xml` and `hive-site.xml`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use lakeway_core::spark::{from_hadoop, inherit_storage};
use lakeway_core::{Error, Properties, Result, ResultExt};
use roxmltree::{Document, Node, ParsingOptions};

const HADOOP_FOLDER: &str = "hadoop-conf-dir";
const HIVE_FOLDER: &str = "hive-conf-dir";
pub(crate) const PROPERTY_KEYS: &[&str] = &[HADOOP_FOLDER, HIVE_FOLDER];

/// The key under which [`with_site_files`] gives the metastore that the files name.
pub const SITE_METASTORE: &str = "hive.metastore.uris";

const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_FILES: usize = 64;
/// Hadoop's own limit.
const MAX_SUBSTITUTIONS: usize = 20;

type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// `properties`, with what they lack taken from the site files. Those are in the folders that
/// `hadoop-conf-dir` and `hive-conf-dir` name, or else where the environment says.
pub fn with_site_files(properties: &Properties) -> Result<Properties> {
    merge(properties, &|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
}

/// The name that a cluster without Kerberos knows this process by.
pub fn hadoop_user() -> String {
    let chosen = std::env::var("HADOOP_USER_NAME").ok().filter(|user| !user.is_empty());
    chosen.or_else(|| whoami::username().ok()).unwrap_or_else(|| "unknown".to_owned())
}

fn merge(properties: &Properties, environment: Environment) -> Result<Properties> {
    let mut site = Site::default();
    for file in files(properties, environment)? {
        site.read(&file)?;
    }
    let mut hadoop = Properties::new();
    for (key, value) in &site.values {
        let lookup = |name: &str| {
            let given = properties.get(name).or(site.values.get(name).map(String::as_str));
            given.map(str::to_owned).or_else(|| variable(name, environment))
        };
        // A standalone metastore's files leave out `hive.`; they sort later, and so win as in Hive.
        let key = match key.as_str() {
            "metastore.thrift.uris" => SITE_METASTORE.to_owned(),
            key if key.starts_with("metastore.") => format!("hive.{key}"),
            key => key.to_owned(),
        };
        hadoop.set(key, expand(value, lookup));
    }
    let mut shared = from_hadoop(&hadoop);
    shared.extend(hadoop.get(SITE_METASTORE).map(|uris| (SITE_METASTORE, uris)));
    let mut merged = properties.clone();
    inherit_storage(&mut merged, &shared, |_| true);
    Ok(merged)
}

/// The files that exist, each overriding the one before.
fn files(properties: &Properties, environment: Environment) -> Result<Vec<PathBuf>> {
    let folder = |key, variable, home, inside: &str| match properties.get(key).map(PathBuf::from) {
        Some(folder) if !folder.is_dir() => {
            Err(Error::invalid(format!("property `{key}`: {} is not a folder", folder.display())))
        }
        named => Ok(named
            .or_else(|| environment(variable).map(PathBuf::from))
            .or_else(|| Some(Path::new(&environment(home)?).join(inside)))),
    };
    let hadoop = folder(HADOOP_FOLDER, "HADOOP_CONF_DIR", "HADOOP_HOME", "etc/hadoop")?;
    let hive = folder(HIVE_FOLDER, "HIVE_CONF_DIR", "HIVE_HOME", "conf")?;
    let find = |name: &str, folders: [&Option<PathBuf>; 2]| {
        folders.into_iter().flatten().map(|folder| folder.join(name)).find(|file| file.exists())
    };
    let found = [
        find("core-site.xml", [&hadoop, &hive]),
        find("hdfs-site.xml", [&hadoop, &hive]),
        find("hive-site.xml", [&hive, &hadoop]),
    ];
    Ok(found.into_iter().flatten().collect())
}

#[derive(Default)]
struct Site {
    values: BTreeMap<String, String>,
    /// Keys that a later file cannot change.
    finals: BTreeSet<String>,
    files_read: usize,
}

impl Site {
    fn read(&mut self, file: &Path) -> Result<()> {
        self.files_read += 1;
        if self.files_read > MAX_FILES {
            return Err(Error::invalid(format!("more than {MAX_FILES} files are included")));
        }
        let text = read_text(file).context(|| file.display())?;
        let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
        let document = Document::parse_with_options(text.trim_start(), options)
            .map_err(|error| Error::invalid(format!("{}: {error}", file.display())))?;
        for node in document.descendants() {
            match (node.tag_name().name(), node.attribute("href")) {
                ("property", _) => self.set(node),
                ("include", Some(href)) => {
                    let included = file.with_file_name(href.strip_prefix("file:").unwrap_or(href));
                    if included.exists() || !node.children().any(|n| n.has_tag_name("fallback")) {
                        self.read(&included)?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn set(&mut self, property: Node) {
        let field = |name: &str| {
            let text = |node: Node| {
                node.children().filter(Node::is_text).filter_map(|n| n.text()).collect::<String>()
            };
            let element = property.children().find(|child| child.has_tag_name(name)).map(text);
            let text = element.or_else(|| property.attribute(name).map(str::to_owned))?;
            Some(text.trim().to_owned())
        };
        let (Some(key), Some(value)) = (field("name"), field("value")) else { return };
        if !self.finals.contains(&key) {
            self.finals.extend((field("final").as_deref() == Some("true")).then(|| key.clone()));
            self.values.insert(key, value);
        }
    }
}

/// Comments in old files are often not UTF-8, and do no harm.
fn read_text(file: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = File::open(file).and_then(|f| f.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(Error::invalid)? as u64 > MAX_FILE_BYTES {
        return Err(Error::invalid("it is larger than 16 MiB"));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Replaces each `${name}`, innermost first. As in Hadoop, one that has no value ends the work.
fn expand(value: &str, lookup: impl Fn(&str) -> Option<String>) -> String {
    let mut value = value.to_owned();
    for _ in 0..MAX_SUBSTITUTIONS {
        let found =
            value.match_indices('}').find_map(|(end, _)| Some((value[..end].rfind("${")?, end)));
        let Some((start, end)) = found else { break };
        let Some(replacement) = lookup(&value[start + 2..end]) else { break };
        value.replace_range(start..=end, &replacement);
    }
    value
}

/// An environment variable, or one of Java's system properties.
fn variable(name: &str, environment: Environment) -> Option<String> {
    if let Some(name) = name.strip_prefix("env.").or(name.strip_prefix("env:")) {
        return match name.split_once('-') {
            Some((name, default)) => {
                environment(name.trim_end_matches(':')).or(Some(default.into()))
            }
            None => environment(name),
        };
    }
    match name.strip_prefix("system:").unwrap_or(name) {
        "user.name" => whoami::username().ok(),
        "user.home" => environment("HOME"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn site(properties: &[(&str, &str)]) -> String {
        let entry = |(key, value): &(&str, &str)| {
            format!("<property><name>{key}</name><value>{value}</value></property>")
        };
        format!(
            "<configuration>{}</configuration>",
            properties.iter().map(entry).collect::<String>()
        )
    }

    #[test]
    fn files_are_read_as_hadoop_reads_them() {
        let dir = tempfile::tempdir().unwrap();
        let write = |name, text: &str| std::fs::write(dir.path().join(name), text).unwrap();
        std::fs::create_dir(dir.path().join("conf")).unwrap();
        write(
            "core-site.xml",
            "\u{feff}<?xml version=\"1.0\"?>\r\n<?xml-stylesheet href=\"configuration.xsl\"?>\r\n\
             <configuration xmlns:xi=\"http://www.w3.org/2001/XInclude\">\r\n\
             <!-- <property><name>dfs.replication</name><value>9</value></property> -->\r\n\
             <property><name> fs.defaultFS </name><value>\r\n hdfs://${site}<!-- x -->1\r\n</value>\
             <final>true</final></property>\
             <xi:include href=\"more.xml\"/><xi:include href=\"no.xml\"><xi:fallback/></xi:include>\
             </configuration>",
        );
        write(
            "more.xml",
            &site(&[("site", "${env.SITE:-prod}"), ("fs.s3a.secret.key", "a&amp;b")]),
        );
        write(
            "hdfs-site.xml",
            &site(&[("fs.defaultFS", "no"), ("dfs.blocksize", "${dfs.blocksize}")]),
        );
        write(
            "conf/hive-site.xml",
            &site(&[
                ("metastore.thrift.uris", "thrift://${env.HOST}"),
                ("hive.metastore.use.SSL", "true"),
                ("javax.jdo.option.ConnectionPassword", "hunter2"),
            ]),
        );
        let environment = |name: &str| match name {
            "HADOOP_CONF_DIR" | "HIVE_HOME" => Some(dir.path().to_str().unwrap().to_owned()),
            "HOST" => Some("meta".to_owned()),
            _ => None,
        };
        let own = Properties::from([("hive.metastore.use.SSL", "false")]);
        assert_eq!(
            merge(&own, &environment).unwrap().iter().collect::<Vec<_>>(),
            [
                ("dfs.blocksize", "${dfs.blocksize}"),
                ("fs.defaultFS", "hdfs://prod1"),
                ("hive.metastore.uris", "thrift://meta"),
                ("hive.metastore.use.SSL", "false"),
                ("s3-secret-access-key", "a&b"),
            ]
        );
        let own_keys = merge(&own.with("s3-access-key-id", "mine"), &environment).unwrap();
        assert_eq!(own_keys.get("s3-secret-access-key"), None);
    }

    #[test]
    fn a_bad_file_or_folder_is_named() {
        let dir = tempfile::tempdir().unwrap();
        let named = Properties::from([(HIVE_FOLDER, dir.path().to_str().unwrap())]);
        for (text, words) in [
            ("<configuration><property>", "hive-site.xml"),
            ("<c><include href='gone.xml'/></c>", "gone.xml"),
            ("<c><include href='hive-site.xml'/></c>", "more than 64 files"),
        ] {
            std::fs::write(dir.path().join("hive-site.xml"), text).unwrap();
            let error = merge(&named, &|_| None).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
        dir.close().unwrap();
        assert!(merge(&named, &|_| None).unwrap_err().to_string().contains("is not a folder"));
    }
}
