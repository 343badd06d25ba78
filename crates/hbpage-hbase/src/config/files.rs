//! The settings that say where the cluster's files are, and how to read them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fmt};

use super::{Config, passwords, site_xml};
use crate::{Error, Result};

const ROOT_DIRECTORY: &str = "hbase.rootdir";
const HADOOP_PREFIXES: [&str; 4] = ["fs.", "dfs.", "hadoop.", "ipc."];

#[derive(Clone, Default)]
pub(super) struct FileSettings {
    /// The `hbase-site.xml`.
    pub site: Option<PathBuf>,
    /// What another client's settings say, in place of that file.
    pub inherited: BTreeMap<String, String>,
    /// The address of the cluster that either describes.
    pub cluster: Option<String>,
    given: BTreeMap<String, String>,
}

pub(super) fn is_for_files(name: &str) -> bool {
    name == ROOT_DIRECTORY || HADOOP_PREFIXES.iter().any(|known| name.starts_with(known))
}

impl FileSettings {
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        if value.contains("://") && passwords::hide(value) != value {
            return Err(Error::config(format!(
                "the address in {name} holds a password or key; give that as a setting of its own"
            )));
        }
        self.given.insert(name.into(), value.into());
        Ok(())
    }
}

impl fmt::Debug for FileSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.given.keys()).finish()
    }
}

impl Config {
    /// `hbase.rootdir`, the keytab and Hadoop's settings, for a reader of the cluster's files.
    ///
    /// It reads `core-site.xml` and `hdfs-site.xml` in `$HADOOP_CONF_DIR` and then beside the
    /// `hbase-site.xml`, then that file, and lays what was [set](Self::set) over them.
    pub fn file_settings(&self) -> Result<BTreeMap<String, String>> {
        let variable = |name| (env::var_os(name).filter(|it| !it.is_empty())).map(PathBuf::from);
        let hadoop = variable("HADOOP_CONF_DIR")
            .or_else(|| variable("HADOOP_HOME").map(|home| home.join("etc/hadoop")));
        let site = self.files.site.clone();
        let beside_site = site.as_ref().map(|site| site.with_file_name(""));
        let hadoop_files = (hadoop.into_iter().chain(beside_site))
            .flat_map(|directory| ["core-site.xml", "hdfs-site.xml"].map(|it| directory.join(it)))
            .filter(|file| file.exists());
        let mut settings = site_xml::read_values(hadoop_files.chain(site), is_for_files)?;
        settings.extend(self.files.inherited.clone());
        // Another cluster may have a snapshot of the same name.
        if self.files.cluster != Some(self.address()) {
            settings.remove(ROOT_DIRECTORY);
        }
        settings.extend(self.files.given.clone());
        if let Some(keytab) = &self.kerberos.keytab {
            let keytab = keytab.display().to_string();
            settings.insert("hbase.client.keytab.file".into(), keytab);
        }
        if let Some(principal) = &self.kerberos.principal {
            settings.insert("hbase.client.keytab.principal".into(), principal.clone());
        }
        settings.retain(|_, value| !value.is_empty());
        Ok(settings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_site_files_root_is_only_that_of_its_own_cluster() {
        let directory = tempfile::tempdir().unwrap();
        let write = |file, name, value| {
            let path = directory.path().join(file);
            let text = format!("<configuration><property name='{name}' value='{value}'/>");
            std::fs::write(&path, text + "</configuration>").unwrap();
            path
        };
        write("core-site.xml", "fs.defaultFS", "hdfs://main");
        let site = write("hbase-site.xml", ROOT_DIRECTORY, "${fs.defaultFS}/hbase");
        let mut config = Config::from_site_xml(&site).unwrap();
        let root = |config: &Config| config.file_settings().unwrap().remove(ROOT_DIRECTORY);
        assert_eq!(root(&config).unwrap(), "hdfs://main/hbase");
        config.set_uri("hbase+zk://127.0.0.1:1").unwrap();
        assert_eq!(root(&config), None);
        config.set(ROOT_DIRECTORY, "/other").unwrap();
        assert_eq!(root(&config).unwrap(), "/other");
    }
}
