//! Logs in to a server with SASL's GSSAPI mechanism (RFC 4752).
//!
//! Credentials are fetched afresh for every connection. That is all the renewal there needs to
//! be: the library renews a keytab's ticket by itself, a ticket cache that `kinit` has refilled is
//! seen at once, and a connection stays good after its ticket has expired.

use std::ffi::CString;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use hbpage_common::lock;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, timeout_at};

use super::Transport;
use super::gss::{Context, Credentials, GssError, Name};
use crate::ErrorKind;
use crate::config::{KerberosSettings, Protection};
use crate::fault::{Attempt, Cure, Fault, printable};
use crate::rpc::Service;
use crate::socket::read_frame;
use crate::wire::length_prefixed;

const MAX_TOKEN: usize = 1 << 20;
/// In place of a token's length, from a server that has no Kerberos.
const SWITCH_TO_SIMPLE: i32 = -88;

pub(super) struct Kerberos {
    settings: KerberosSettings,
    /// Pinned at the first login, so that all connections are one user's.
    principal: OnceLock<String>,
    /// Where a keytab's tickets are kept, apart from the user's own ticket cache.
    memory_cache: CString,
    /// One request to the KDC at a time; the others then find its ticket cached.
    fetching: Mutex<()>,
}

/// A server's principal, such as `hbase/_HOST@REALM`, and the host that `_HOST` stands for.
#[derive(PartialEq)]
pub(super) struct Target {
    pattern: String,
    host: String,
    /// A host as a user typed it may be an alias or an address. An advertised one is the very name
    /// that the server logged in with.
    is_canonical: bool,
}

pub(super) enum Login {
    Kerberos,
    /// The server has no Kerberos, and the user allows that.
    Simple,
}

impl Kerberos {
    pub fn new(settings: KerberosSettings) -> Self {
        static CACHES: AtomicU64 = AtomicU64::new(0);
        let cache = format!("MEMORY:hbpage-{}", CACHES.fetch_add(1, Relaxed));
        Self {
            settings,
            principal: OnceLock::new(),
            memory_cache: CString::new(cache).expect("the name has no NUL"),
            fetching: Mutex::new(()),
        }
    }

    pub fn principal(&self) -> Attempt<String> {
        if self.principal.get().is_none() {
            let _fetching = lock(&self.fetching);
            self.credentials()?;
        }
        Ok(self.principal.get().cloned().unwrap_or_default())
    }

    /// Who the server may be: one principal, or two where it may be a master or a region server.
    pub fn targets(&self, host: &str, service: Service) -> Vec<Target> {
        let master = self.settings.master_principal.as_deref();
        let region_server = self.settings.region_server_principal.as_deref();
        let patterns = match service {
            Service::Client | Service::Provenance | Service::Admin => {
                vec![region_server.or(master)]
            }
            Service::Master => vec![master.or(region_server)],
            Service::Registry => vec![region_server.or(master), master.or(region_server)],
        };
        let target = |pattern: Option<&str>| Target {
            pattern: pattern.unwrap_or("hbase/_HOST").into(),
            host: host.into(),
            is_canonical: service != Service::Registry,
        };
        let mut targets: Vec<_> = patterns.into_iter().map(target).collect();
        targets.dedup();
        targets
    }

    pub async fn log_in(
        self: &Arc<Self>,
        transport: &mut Transport,
        preamble: &[u8],
        server: &str,
        target: Target,
        deadline: Instant,
    ) -> Attempt<Login> {
        let (kerberos, expected) = (Arc::clone(self), target.spelled());
        let first = tokio::task::spawn_blocking(move || kerberos.first_step(&target)).await;
        let (mut context, token) =
            first.map_err(|cause| Fault::unavailable(cause.to_string()))??;

        let mut exchange = Exchange {
            transport,
            server,
            expected: &expected,
            deadline,
        };
        exchange
            .send(&[preamble, &length_prefixed(&token)].concat())
            .await?;
        let Some(proof) = exchange.receive().await? else {
            transport.security += "no authentication, since the server has no Kerberos";
            return self
                .settings
                .allows_simple
                .then_some(Login::Simple)
                .ok_or_else(|| {
                    denied(format!(
                        "{server} does not use Kerberos; if that is expected, set \
                     hbase.security.authentication=simple"
                    ))
                });
        };
        let impostor =
            |why: &str| denied(format!("{server} did not prove to be {expected}: {why}"));
        let (token, is_complete) = context.step(&proof).map_err(|e| impostor(&e.message))?;
        if !is_complete {
            return Err(impostor("its answer is incomplete"));
        }
        exchange.send(&length_prefixed(&token)).await?;
        let offer = exchange.receive().await?.unwrap_or_default();
        let (offer, _) = context.unwrap(&offer).map_err(|e| impostor(&e.message))?;
        let offered = offer.first().copied().unwrap_or(0);
        let protection = choose(&self.settings.protection, offered, server)?;

        // The level, then the longest frame that we take, which must be zero if there are none.
        let is_sealed = protection != Protection::Authentication;
        let longest = if is_sealed { 0xFF } else { 0 };
        let choice = context.wrap(&[protection as u8, longest, longest, longest], false);
        let (choice, _) = choice.map_err(|e| denied(e.message))?;
        exchange.send(&length_prefixed(&choice)).await?;

        transport.security += &format!("Kerberos ({}) with {expected}", protection.name());
        transport.seal = is_sealed.then(|| {
            Arc::new(Seal {
                context: Mutex::new(context),
                encrypts: protection == Protection::Privacy,
            })
        });
        Ok(Login::Kerberos)
    }

    fn first_step(&self, target: &Target) -> Attempt<(Context, Vec<u8>)> {
        let _fetching = lock(&self.fetching);
        let credentials = self.credentials()?;
        let no_ticket = |error| {
            let remedy = "check that your own ticket is valid (klist), and the settings \
                hbase.regionserver.kerberos.principal and hbase.master.kerberos.principal";
            failure(
                &format!("no ticket for {}", target.spelled()),
                error,
                remedy,
            )
        };
        let mut context = Context::new(credentials, target.name().map_err(no_ticket)?);
        let (token, _) = context.step(&[]).map_err(no_ticket)?;
        Ok((context, token))
    }

    fn credentials(&self) -> Attempt<Credentials> {
        let keytab = self.settings.keytab.as_ref();
        let refused = |error| match keytab {
            Some(keytab) => {
                let remedy = "check the file and hbase.client.keytab.principal with klist -k";
                failure(
                    &format!("cannot log in from {}", keytab.display()),
                    error,
                    remedy,
                )
            }
            None => failure(
                "no valid ticket",
                error,
                "run kinit, or set hbase.client.keytab.file",
            ),
        };
        let wanted = self.principal.get().or(self.settings.principal.as_ref());
        let name = wanted
            .map(|text| Name::principal(text))
            .transpose()
            .map_err(refused)?;
        let credentials = match keytab {
            Some(path) => {
                // The library would only say that it found no credentials.
                std::fs::File::open(path).map_err(|cause| {
                    denied(format!(
                        "cannot read the keytab {}: {cause}",
                        path.display()
                    ))
                })?;
                let path = CString::new(path.as_os_str().as_encoded_bytes()).unwrap_or_default();
                let store = [[c"client_keytab", &path], [c"ccache", &self.memory_cache]];
                Credentials::acquire(name.as_ref(), &store)
            }
            None => Credentials::acquire(name.as_ref(), &[]),
        };
        let credentials = credentials.map_err(refused)?;
        let principal = credentials.principal().map_err(refused)?;
        self.principal.get_or_init(|| principal);
        Ok(credentials)
    }
}

impl Target {
    fn spelled(&self) -> String {
        self.pattern.replace("_HOST", &self.host)
    }

    fn name(&self) -> Result<Name, GssError> {
        match self.pattern.split_once("/_HOST") {
            Some((service, _)) if !self.is_canonical => Name::service(service, &self.host),
            _ => Name::principal(&self.spelled()),
        }
    }
}

/// The first acceptable level among those whose bits the server has set.
fn choose(acceptable: &[Protection], offered: u8, server: &str) -> Attempt<Protection> {
    let is_offered = |level: &Protection| offered & *level as u8 != 0;
    let offers: Vec<_> = Protection::STRONGEST_FIRST
        .into_iter()
        .filter(is_offered)
        .collect();
    let candidates = if acceptable.is_empty() {
        &offers
    } else {
        acceptable
    };
    candidates.iter().copied().find(is_offered).ok_or_else(|| {
        let list = |levels: &[Protection]| {
            levels
                .iter()
                .map(|l| l.name())
                .collect::<Vec<_>>()
                .join(",")
        };
        denied(format!(
            "{server} offers the protection {:?}, but hbase.rpc.protection is {:?}",
            list(&offers),
            list(acceptable)
        ))
    })
}

fn denied(reason: String) -> Fault {
    Fault::fatal(
        ErrorKind::Denied,
        format!("Kerberos authentication failed: {reason}"),
    )
}

fn failure(what: &str, error: GssError, remedy: &str) -> Fault {
    let cause = printable(&error.message);
    if error.is_kdc_unreachable {
        let message =
            format!("Kerberos authentication failed: {cause}; check the KDC in krb5.conf");
        return Fault::new(Cure::Doubtful, ErrorKind::Unavailable, message);
    }
    denied(format!("{what} ({cause}); {remedy}"))
}

/// The tokens of one login.
struct Exchange<'a> {
    transport: &'a mut Transport,
    server: &'a str,
    expected: &'a str,
    deadline: Instant,
}

impl Exchange<'_> {
    async fn send(&mut self, bytes: &[u8]) -> Attempt<()> {
        let writer = &mut self.transport.writer;
        let sent = async { writer.write_all(bytes).await.and(writer.flush().await) };
        sent.await.map_err(|cause| self.broken(cause))
    }

    /// Gives `None` if the server asks for simple authentication instead.
    async fn receive(&mut self) -> Attempt<Option<Vec<u8>>> {
        let reader = &mut self.transport.reader;
        let received = async {
            if reader.read_i32().await? != 0 {
                let _class = read_frame(reader, MAX_TOKEN).await?;
                return Ok(Err(read_frame(reader, MAX_TOKEN).await?));
            }
            match reader.read_i32().await? {
                SWITCH_TO_SIMPLE => Ok(Ok(None)),
                length => {
                    let length = length.to_be_bytes();
                    let token = read_frame(&mut length.chain(reader), MAX_TOKEN).await?;
                    Ok(Ok(Some(token)))
                }
            }
        };
        let answer = timeout_at(self.deadline, received).await.map_err(|_| {
            Fault::unavailable(format!(
                "{} did not answer the Kerberos ticket; it may be stalled, or not use Kerberos \
                 (hbase.security.authentication)",
                self.server
            ))
        })?;
        let answer = answer.map_err(|cause| self.broken(cause))?;
        answer.map_err(|reason| {
            denied(format!(
                "{} refused the ticket ({}); check that it runs as {}, and that the clocks agree",
                self.server,
                printable(&String::from_utf8_lossy(&reason)),
                self.expected
            ))
        })
    }

    fn broken(&self, cause: io::Error) -> Fault {
        let message = format!(
            "{} broke off the Kerberos authentication ({cause}); it may be restarting, or demand TLS",
            self.server
        );
        Fault::new(Cure::Doubtful, ErrorKind::Unavailable, message)
    }
}

/// Signs or encrypts every frame of a connection.
pub(crate) struct Seal {
    context: Mutex<Context>,
    encrypts: bool,
}

impl Seal {
    /// The result has its length prefix.
    pub fn wrap(&self, plain: &[u8]) -> io::Result<Vec<u8>> {
        let token = self.checked(lock(&self.context).wrap(plain, self.encrypts))?;
        Ok(length_prefixed(&token))
    }

    pub fn unwrap(&self, token: &[u8]) -> io::Result<Vec<u8>> {
        self.checked(lock(&self.context).unwrap(token))
    }

    fn checked(&self, outcome: Result<(Vec<u8>, bool), GssError>) -> io::Result<Vec<u8>> {
        let reason = match outcome {
            Ok((bytes, is_encrypted)) if is_encrypted || !self.encrypts => return Ok(bytes),
            Ok(_) => "it is not encrypted".into(),
            Err(error) => error.message,
        };
        let message = format!("Kerberos rejected a message ({reason})");
        Err(io::Error::new(io::ErrorKind::InvalidData, message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Protection::*;

    #[test]
    fn protection_is_never_one_that_was_not_asked_for() {
        let chosen = |acceptable, offered| choose(acceptable, offered, "rs").map_err(|f| f.message);
        assert_eq!(chosen(&[], 1 | 2), Ok(Integrity));
        assert_eq!(chosen(&[Authentication, Privacy], 7), Ok(Authentication));
        assert_eq!(chosen(&[Integrity, Privacy], 1 | 4), Ok(Privacy));
        let refusal = chosen(&[Privacy], 1 | 2).unwrap_err();
        assert!(
            refusal
                .contains(r#""integrity,authentication", but hbase.rpc.protection is "privacy""#)
        );
        assert!(chosen(&[], 0).is_err());
    }
}
