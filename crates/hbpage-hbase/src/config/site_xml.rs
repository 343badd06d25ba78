//! Reads Hadoop's XML configuration format.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Display;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use roxmltree::{Document, Node, ParsingOptions};

use super::settings::{self, CACHING, QUORUM};
use super::{Config, variables};
use crate::{Error, Result};

const MAX_FILES: usize = 64;

struct Property {
    value: String,
    /// File and line.
    place: String,
}

#[derive(Default)]
struct Site {
    properties: HashMap<String, Property>,
    /// Names that no later property may set.
    finals: HashSet<String>,
    files_read: usize,
}

pub(super) fn read(path: &Path) -> Result<Config> {
    let mut site = Site::default();
    site.add_file(path)?;
    let mut config = site.config()?;
    if !config.has_quorum() {
        // HBase's default, which the file of a standalone HBase relies on.
        config.set(QUORUM, "127.0.0.1")?;
    }
    Ok(config)
}

/// The wanted settings of several files, of which a later one overrides an earlier one.
pub(super) fn read_values(
    files: impl Iterator<Item = PathBuf>,
    is_wanted: fn(&str) -> bool,
) -> Result<BTreeMap<String, String>> {
    let mut site = Site::default();
    for file in files {
        site.add_file(&file)?;
    }
    Ok(site.values(is_wanted))
}

/// As [`read`] and [`read_values`], for a file that another program has read already.
pub(super) fn read_settings(
    settings: &[(String, String)],
    is_wanted: fn(&str) -> bool,
) -> Result<(Config, BTreeMap<String, String>)> {
    let mut site = Site::default();
    for (name, value) in settings.iter().filter(|it| !it.1.trim().is_empty()) {
        let (value, place) = (value.trim().into(), "in the settings".into());
        (site.properties).insert(name.trim().into(), Property { value, place });
    }
    Ok((site.config()?, site.values(is_wanted)))
}

impl Site {
    fn config(&self) -> Result<Config> {
        let mut config = Config::default();
        // Cluster managers wrote a caching of 1 or 100 for clients whose scans have no limit of their
        // own. Ours have, and it would only multiply their round trips.
        for (name, _) in settings::all().filter(|(name, _)| *name != CACHING) {
            let Some(Property { value, place }) = self.properties.get(*name) else {
                continue;
            };
            let value = self.expand(value);
            config.set(name, &value).map_err(|cause| {
                let undefined = variables::first(&value)
                    .map(|(_, variable)| format!("; ${{{variable}}} is not defined"));
                Error::config(format!("{place}: {cause}{}", undefined.unwrap_or_default()))
            })?;
        }
        Ok(config)
    }

    fn values(&self, is_wanted: fn(&str) -> bool) -> BTreeMap<String, String> {
        let wanted = self.properties.iter().filter(|(name, _)| is_wanted(name));
        let values = wanted.map(|(name, property)| (name.clone(), self.expand(&property.value)));
        values.collect()
    }

    fn expand(&self, value: &str) -> String {
        variables::expand(value, |name| Some(&self.properties.get(name)?.value))
    }

    fn add_file(&mut self, path: &Path) -> Result<()> {
        let refuse =
            |cause: &dyn Display| Error::config(format!("cannot read {}: {cause}", path.display()));
        self.files_read += 1;
        if self.files_read > MAX_FILES {
            return Err(refuse(&"too many includes; does a file include itself?"));
        }
        let bytes = std::fs::read(path).map_err(|cause| refuse(&cause))?;
        let text = String::from_utf8(bytes)
            .map_err(|_| refuse(&"it is in another encoding; save it as UTF-8"))?;
        let options = ParsingOptions {
            allow_dtd: true,
            ..ParsingOptions::default()
        };
        let document = Document::parse_with_options(&text, options).map_err(|e| refuse(&e))?;
        let root = document.root_element();
        if !root.has_tag_name("configuration") {
            return Err(refuse(&"an hbase-site.xml begins with <configuration>"));
        }
        let (mut line, mut counted) = (1, 0);
        let mut pending = vec![root];
        while let Some(node) = pending.pop() {
            if let ("include", Some(href)) = (node.tag_name().name(), node.attribute("href")) {
                let included = locate(href, path).ok_or_else(|| {
                    refuse(&format_args!(
                        "{href} is not a local file; include a copy by its path"
                    ))
                })?;
                match node.children().find(|c| c.tag_name().name() == "fallback") {
                    Some(fallback) if !included.exists() => pending.push(fallback),
                    _ => self.add_file(&included)?,
                }
            } else if node.has_tag_name("property") {
                // Nodes that an entity brought in lie earlier in the text.
                let start = node.range().start.max(counted);
                line += text[counted..start].matches('\n').count();
                counted = start;
                self.add_property(node, format!("{}, line {line}", path.display()));
            } else {
                pending.extend(node.children().rev());
            }
        }
        Ok(())
    }

    fn add_property(&mut self, node: Node, place: String) {
        let Some(name) = part(node, "name").filter(|name| !self.finals.contains(name)) else {
            return;
        };
        if part(node, "final").as_deref() == Some("true") {
            self.finals.insert(name.clone());
        }
        if let Some(value) = part(node, "value") {
            self.properties.insert(name, Property { value, place });
        }
    }
}

/// The file that an include in `parent` names by a path or a `file:` URL.
fn locate(href: &str, parent: &Path) -> Option<PathBuf> {
    let Some(url) = href.strip_prefix("file:") else {
        return (!href.contains("://")).then(|| parent.with_file_name(href));
    };
    let path = match url.strip_prefix("//") {
        Some(rest) => Some(rest.trim_start_matches("localhost")).filter(|p| p.starts_with('/'))?,
        None => url,
    };
    Some(parent.with_file_name(&*percent_decode_str(path).decode_utf8().ok()?))
}

/// A property's name or value, written as a child or as an attribute. An empty one is unset.
fn part(property: Node, tag: &str) -> Option<String> {
    let text: String = match property.children().find(|child| child.has_tag_name(tag)) {
        Some(child) => {
            let texts = child.children().filter(Node::is_text);
            texts.filter_map(|text| text.text()).collect()
        }
        None => property.attribute(tag)?.to_owned(),
    };
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_files(site: &str, included: &str) -> Result<Config> {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("hbase-site.xml");
        std::fs::write(&path, site).unwrap();
        std::fs::write(directory.path().join("more.xml"), included).unwrap();
        read(&path)
    }

    #[test]
    fn variables_includes_and_padding_are_read_as_hadoop_reads_them() {
        let site = "\u{feff}<?xml version='1.0'?>\r\n\
            <configuration xmlns:xi='http://www.w3.org/2001/XInclude'>\
            <property><name> hbase.zookeeper.quorum </name>\
              <value>\n ${first}, <!-- b, -->\n c:1 </value></property>\
            <property><name>hbase.rootdir</name><value>${undefined}</value></property>\
            <property><name>hbase.rpc.timeout</name><value/></property>\
            <xi:include href='absent.xml'><xi:fallback/></xi:include>\
            <xi:include href='more.xml'/></configuration>";
        let included = "<configuration><property name='first' value='a'/></configuration>";
        let address = read_files(site, included).unwrap().address();
        assert_eq!(address, "hbase+zk://a:2181,c:1/hbase");
    }

    fn quorum(value: &str) -> String {
        format!("<property name='{QUORUM}' value='{value}'/>")
    }

    fn host(site: &str, included: &str) -> String {
        let [site, included] =
            [site, included].map(|body| format!("<configuration>{body}</configuration>"));
        let address = read_files(&site, &included).unwrap().address();
        address
            .replace("hbase+zk://", "")
            .replace(":2181/hbase", "")
    }

    #[test]
    fn a_fallback_counts_only_if_the_include_is_missing() {
        for (href, expected) in [("more.xml", "included"), ("absent.xml", "fallback")] {
            let fallback = quorum("fallback");
            let site = format!("<include href='{href}'><fallback>{fallback}</fallback></include>");
            assert_eq!(host(&site, &quorum("included")), expected);
        }
    }

    #[test]
    fn the_last_duplicate_wins_unless_one_is_final() {
        assert_eq!(host(&(quorum("a") + &quorum("b")), ""), "b");
        let fixed = quorum("a").replace("/>", "><final>true</final></property>");
        let site = format!("{fixed}{}<include href='more.xml'/>", quorum("b"));
        assert_eq!(host(&site, &quorum("c")), "a");
    }

    #[test]
    fn an_include_may_be_a_file_url() {
        let locate = |href| locate(href, Path::new("/conf/hbase-site.xml"));
        for href in [
            "file:///a%20b.xml",
            "file:/a b.xml",
            "file://localhost/a b.xml",
        ] {
            assert_eq!(locate(href), Some("/a b.xml".into()));
        }
        assert_eq!(locate("a.xml"), Some("/conf/a.xml".into()));
        assert_eq!(locate("http://host/a.xml"), None);
        assert_eq!(locate("file://host/a.xml"), None);
    }

    #[test]
    fn a_default_may_be_another_variable() {
        let nested = quorum("${env.HBPAGE_UNSET:-${other}}") + "<property name='other' value='o'/>";
        assert_eq!(host(&nested, ""), "o");
    }

    #[test]
    fn another_encoding_is_refused_with_the_remedy() {
        for bytes in [&b"<!-- \xd3\xc3 --><configuration/>"[..], b"\xff\xfe<\0c\0"] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, bytes).unwrap();
            let refusal = read(file.path()).unwrap_err().to_string();
            assert!(refusal.contains("save it as UTF-8"), "{refusal}");
        }
    }

    #[test]
    fn the_registry_named_in_the_file_is_used() {
        let site = "<configuration><property name='hbase.zookeeper.quorum' value='zk'/>\
            <property name='hbase.client.registry.impl' value='o.a.RpcConnectionRegistry'/>\
            <property name='hbase.client.bootstrap.servers' value='rs'/></configuration>";
        assert_eq!(
            read_files(site, "").unwrap().address(),
            "hbase+rpc://rs:16020"
        );
    }

    fn site_of(settings: &[(&str, &str)]) -> Result<Config> {
        let property =
            |(name, value): &(_, _)| format!("<property name='{name}' value='{value}'/>");
        let body: String = settings.iter().map(property).collect();
        read_files(&format!("<configuration>{body}</configuration>"), "")
    }

    #[test]
    fn the_quorum_for_clients_beats_the_servers_own_but_not_an_address() {
        let mut settings = vec![
            ("hbase.client.zookeeper.quorum", "a,b:1"),
            (QUORUM, "inner"),
            ("hbase.zookeeper.property.clientPort", "0x10"),
        ];
        let address = site_of(&settings).unwrap().address();
        assert_eq!(address, "hbase+zk://a:16,b:1/hbase");
        settings.push(("hbase.client.zookeeper.property.clientPort", "3"));
        let mut config = site_of(&settings).unwrap();
        assert_eq!(config.address(), "hbase+zk://a:3,b:1/hbase");
        config.set_uri("hbase+zk://c").unwrap();
        assert_eq!(config.address(), "hbase+zk://c:16/hbase");
    }

    #[test]
    fn the_masters_serve_the_registries_that_ask_them() {
        let (masters, quorum) = (("hbase.masters", "m1, m2:1"), (QUORUM, "zk"));
        let servers = ("hbase.client.bootstrap.servers", "rs");
        let registry = |class| ("hbase.client.registry.impl", class);
        let of_masters = "hbase+rpc://m1:16000,m2:1";
        for (settings, expected) in [
            (vec![masters], of_masters),
            (
                vec![masters, ("hbase.master.port", "7")],
                "hbase+rpc://m1:7,m2:1",
            ),
            (vec![masters, quorum], "hbase+zk://zk:2181/hbase"),
            (
                vec![masters, quorum, servers, registry("o.a.MasterRegistry")],
                of_masters,
            ),
            (
                vec![masters, quorum, registry("o.a.RpcConnectionRegistry")],
                of_masters,
            ),
            (
                vec![masters, servers, registry("o.a.RpcConnectionRegistry")],
                "hbase+rpc://rs:16020",
            ),
        ] {
            assert_eq!(
                site_of(&settings).unwrap().address(),
                expected,
                "{settings:?}"
            );
        }
    }

    #[test]
    fn protection_may_have_the_names_of_sasl() {
        let config = site_of(&[("hbase.rpc.protection", "auth-conf,auth-int,auth,")]).unwrap();
        assert_eq!(
            config.kerberos.protection,
            crate::config::Protection::STRONGEST_FIRST
        );
    }

    #[test]
    fn an_undefined_variable_is_text_and_is_named_where_text_will_not_do() {
        let config = site_of(&[("hbase.rpc.tls.keystore.password", "a${b}c")]).unwrap();
        assert_eq!(config.tls.keystore_password.0, "a${b}c");
        let refusal = site_of(&[(QUORUM, "${zk}")]).unwrap_err().to_string();
        assert!(refusal.ends_with("; ${zk} is not defined"), "{refusal}");
    }

    #[test]
    fn a_wrong_file_is_named_with_its_line() {
        let refusal = |site| read_files(site, site).unwrap_err().to_string();
        let wrong =
            "<configuration>\n\n<property name='hbase.rpc.timeout' value='x'/></configuration>";
        assert!(refusal(wrong).contains("hbase-site.xml, line 3: hbase.rpc.timeout must be"));
        assert!(refusal("<project/>").contains("<configuration>"));
        let circular = "<configuration><include href='more.xml'/></configuration>";
        assert!(refusal(circular).contains("include itself"));
    }
}
