//! Reads Hadoop's XML configuration format.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::Path;

use roxmltree::{Document, Node, ParsingOptions};

use super::Config;
use super::settings::{self, QUORUM};
use crate::{Error, Result};

const MAX_FILES: usize = 64;
/// As in Hadoop. It also ends a variable that refers to itself.
const MAX_SUBSTITUTIONS: usize = 20;

struct Property {
    value: String,
    /// File and line.
    place: String,
}

#[derive(Default)]
struct Site {
    properties: HashMap<String, Property>,
    files_read: usize,
}

pub(super) fn read(path: &Path) -> Result<Config> {
    let mut site = Site::default();
    site.add_file(path)?;
    let mut config = Config::default();
    for (name, _) in settings::all() {
        if let Some(property) = site.properties.get(*name) {
            let applied = site
                .expand(&property.value)
                .and_then(|value| config.set(name, &value));
            applied.map_err(|cause| Error::config(format!("{}: {cause}", property.place)))?;
        }
    }
    if !config.has_quorum() {
        // HBase's default, which the file of a standalone HBase relies on.
        config.set(QUORUM, "127.0.0.1")?;
    }
    Ok(config)
}

impl Site {
    fn add_file(&mut self, path: &Path) -> Result<()> {
        let refuse =
            |cause: &dyn Display| Error::config(format!("cannot read {}: {cause}", path.display()));
        self.files_read += 1;
        if self.files_read > MAX_FILES {
            return Err(refuse(&"too many includes; does a file include itself?"));
        }
        let text = std::fs::read_to_string(path).map_err(|cause| refuse(&cause))?;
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
        for node in root.descendants() {
            if let ("include", Some(href)) = (node.tag_name().name(), node.attribute("href")) {
                let included = path.with_file_name(href);
                let optional = node.children().any(|c| c.tag_name().name() == "fallback");
                if !optional || included.exists() {
                    self.add_file(&included)?;
                }
            } else if node.has_tag_name("property") {
                // Nodes that an entity brought in lie earlier in the text.
                let start = node.range().start.max(counted);
                line += text[counted..start].matches('\n').count();
                counted = start;
                if let (Some(name), Some(value)) = (part(node, "name"), part(node, "value")) {
                    let place = format!("{}, line {line}", path.display());
                    self.properties.insert(name, Property { value, place });
                }
            }
        }
        Ok(())
    }

    /// Replaces `${another.property}` and `${env.VARIABLE}`.
    fn expand(&self, value: &str) -> Result<String> {
        let mut value = value.to_owned();
        for _ in 0..MAX_SUBSTITUTIONS {
            let Some((before, rest)) = value.split_once("${") else {
                break;
            };
            let Some((name, after)) = rest.split_once('}') else {
                break;
            };
            let replacement = match name.strip_prefix("env.") {
                Some(variable) => std::env::var(variable).ok(),
                None => self.properties.get(name).map(|p| p.value.clone()),
            };
            let replacement =
                replacement.ok_or_else(|| Error::config(format!("${{{name}}} is not defined")))?;
            value = format!("{before}{replacement}{after}");
        }
        Ok(value)
    }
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
