//! Keeps the passwords and keys in addresses and settings out of messages.

use std::ops::Range;

/// How the name of every setting begins. Any other `&` after a password may be a part of it.
const SETTINGS: [&str; 6] = ["hbase.", "zookeeper.", "fs.", "dfs.", "hadoop.", "ipc."];
/// How the name of a setting ends if its value is secret.
const SECRETS: [&str; 6] = [
    "password",
    "secret",
    ".key",
    "secretkey",
    "accesskey",
    ".token",
];

pub(super) fn hide(text: &str) -> String {
    let mut text = text.to_owned();
    for password in values(&text).into_iter().rev() {
        text.replace_range(password, "***");
    }
    if let Some(user) = user_info(&text) {
        text.replace_range(user, "***");
    }
    text
}

/// Refuses a URI whose password would be taken for a host, a znode or the name of a setting,
/// since messages quote those.
pub(super) fn check_placement(uri: &str) -> Result<(), &'static str> {
    if user_info(uri).is_some() {
        return Err("HBase takes no user or password before the host; \
                    set HADOOP_USER_NAME, or use Kerberos");
    }
    for password in values(uri) {
        let before = &uri[..password.start];
        let name = before.rsplit(['?', '&']).next().unwrap_or_default();
        if !before.contains('?') || name.find('=') != Some(name.len() - 1) {
            return Err("write settings after `?`, each as name=value, with `&` between them");
        }
        if uri[password].trim_end_matches('&').contains('&') {
            return Err("a password in an address cannot hold `&`; put it in hbase-site.xml");
        }
    }
    Ok(())
}

/// Where the value of each secret setting lies, after its `=` or `:`.
fn values(text: &str) -> Vec<Range<usize>> {
    let lower = text.to_ascii_lowercase();
    let mut values: Vec<Range<usize>> = Vec::new();
    for (at, _) in lower.match_indices(['=', ':']) {
        let is_in_last = values.last().is_some_and(|last| at < last.end);
        if !is_in_last && SECRETS.iter().any(|word| lower[..at].ends_with(word)) {
            let length = next_setting(&lower[at..], '&');
            values.push(at + 1..at + length);
        }
    }
    values
}

/// Where the first `separator` is that a setting follows, or else the end of `text`.
fn next_setting(text: &str, separator: char) -> usize {
    let mut places = text.match_indices(separator).map(|(at, _)| at);
    let found = places.find(|at| SETTINGS.iter().any(|name| text[at + 1..].starts_with(name)));
    found.unwrap_or(text.len())
}

/// Where the `user:password` of `scheme://user:password@host` lies.
fn user_info(uri: &str) -> Option<Range<usize>> {
    let start = uri.find("://").map_or(0, |at| at + "://".len());
    // A setting's value, such as a Kerberos principal, may hold `@` too.
    let before_settings = uri.get(start..next_setting(uri, '?'))?;
    let user = &before_settings[..before_settings.rfind('@')?];
    let has_password = user.split(['/', '?', '=']).next()?.contains(':');
    has_password.then_some(start..start + user.len())
}

#[cfg(test)]
mod tests {
    use crate::Config;

    #[test]
    fn no_spelling_of_an_address_shows_its_password() {
        let name = "hbase.rpc.tls.keystore.password";
        for (uri, is_sound) in [
            (format!("hbase+zk://a?{name}=s3cret"), true),
            (
                format!("hbase+zk://a?{name}=s3@cret&{name}=password=s3cret&"),
                true,
            ),
            (
                format!("hbase+zk://a?{name}=x&s3cret&hbase.rpc.timeout=1"),
                false,
            ),
            (
                format!("hbase+zk://a?hbase.rpc.timeout=1;{name}=s3cret"),
                false,
            ),
            (format!("hbase+zk://a/hbase&{name}=s3cret"), false),
            (format!("hbase+zk://a?{name}:s3cret"), false),
            (format!("a:2181?{name}=s3cret"), false),
            ("hbase+zk://a?PASSWORD=s3cret".into(), false),
            ("hbase+zk://ann:s3cret@a".into(), false),
            (
                "hbase+zk://a?fs.x.key=s3cret&fs.x.token=s3cret".into(),
                true,
            ),
            ("hbase+rpc://ann:s3/cr@e?t@a".into(), false),
        ] {
            let config = Config::from_uri(&uri);
            assert_eq!(config.is_ok(), is_sound, "{uri}");
            let shown = format!("{config:?} {}", Config::hide_passwords(&uri));
            assert!(!shown.contains("s3") && !shown.contains("cret"), "{shown}");
        }
    }

    #[test]
    fn text_without_a_password_stays_as_it_is() {
        for text in [
            "hbase+zk://a:1/hbase?hbase.client.keytab.principal=ann@REALM",
            "hbase.client.keytab.principal=ann@REALM",
            "/home/ann@corp/password.xml",
        ] {
            assert_eq!(Config::hide_passwords(text), text);
        }
    }
}
