//! From a bare socket to one that is ready for calls: TLS first, then the login.

mod gss;
mod kerberos;
#[cfg(feature = "tls")]
mod tls;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::Instant;

pub(crate) use kerberos::Seal;

use crate::address::Address;
use crate::fault::Attempt;
use crate::protocol::Protocol;
use crate::rpc::Service;
use crate::socket::{describe, dial};
use crate::{Config, ErrorKind, Result};
use kerberos::{Kerberos, Login};

/// A socket, perhaps under TLS, on which any login is complete.
pub(crate) struct Transport {
    pub reader: Box<dyn AsyncRead + Send + Unpin>,
    pub writer: Box<dyn AsyncWrite + Send + Unpin>,
    /// Signs or encrypts all that passes, if Kerberos is to.
    pub seal: Option<Arc<Seal>>,
    /// How it is secured, for people to read.
    pub security: String,
}

pub(crate) struct Security {
    /// The name that a server without Kerberos takes on trust.
    simple_user: String,
    kerberos: Option<Arc<Kerberos>>,
    /// Until some server has taken a ticket, a failed login is more likely a wrong setting than a stall.
    has_logged_in: AtomicBool,
    #[cfg(feature = "tls")]
    tls: Option<tls::Tls>,
}

impl Security {
    pub fn new(config: &Config) -> Result<Self> {
        if config.tls.enabled && !cfg!(feature = "tls") {
            let lack =
                "hbase.client.netty.tls.enabled is set, but this build lacks the tls feature";
            return Err(crate::Error::config(lack));
        }
        let variables = ["HADOOP_USER_NAME", "USER", "LOGNAME", "USERNAME"];
        let mut names = variables.iter().filter_map(|name| std::env::var(name).ok());
        let kerberos = &config.kerberos;
        Ok(Self {
            simple_user: names
                .find(|name| !name.is_empty())
                .unwrap_or("hbpage".into()),
            kerberos: kerberos
                .enabled
                .then(|| Arc::new(Kerberos::new(kerberos.clone()))),
            has_logged_in: AtomicBool::new(false),
            #[cfg(feature = "tls")]
            tls: config.tls.enabled.then(tls::Tls::default),
        })
    }

    /// Under Kerberos the first call may block on the ticket cache or the KDC.
    pub fn user(&self) -> Attempt<String> {
        match &self.kerberos {
            Some(kerberos) => kerberos.principal(),
            None => Ok(self.simple_user.clone()),
        }
    }

    /// Connects and logs in. Gives the transport, and what must be sent before the first call.
    pub async fn open(
        &self,
        config: &Config,
        protocol: Protocol,
        server: &Address,
        service: Service,
        reached_before: bool,
        deadline: Instant,
    ) -> Attempt<(Transport, Vec<u8>)> {
        let preamble = protocol.preamble(self.kerberos.is_some());
        let simple_header = protocol.connection_header(service, Some(&self.simple_user));
        let Some(kerberos) = &self.kerberos else {
            let mut transport = self.transport(config, server, reached_before).await?;
            transport.security += "no authentication";
            return Ok((transport, [preamble, &simple_header].concat()));
        };
        let name = describe(config, server);
        let mut targets = kerberos.targets(&server.host, service).into_iter();
        loop {
            let target = targets
                .next()
                .expect("there is a target, or one more was seen");
            let mut transport = self.transport(config, server, reached_before).await?;
            let login = kerberos.log_in(&mut transport, preamble, &name, target, deadline);
            let header = match login.await {
                Ok(Login::Kerberos) => protocol.connection_header(service, None),
                Ok(Login::Simple) => simple_header,
                Err(fault) if fault.kind == ErrorKind::Denied && targets.len() > 0 => {
                    continue;
                }
                Err(fault) if self.has_logged_in.load(Relaxed) => return Err(fault),
                Err(fault) => return Err(fault.doubted()),
            };
            self.has_logged_in.store(true, Relaxed);
            return Ok((transport, header));
        }
    }

    async fn transport(
        &self,
        config: &Config,
        server: &Address,
        reached_before: bool,
    ) -> Attempt<Transport> {
        let socket = dial(config, server, reached_before).await?;
        #[cfg(feature = "tls")]
        if let Some(tls) = &self.tls {
            return tls.connect(config, server, socket).await;
        }
        let (reader, writer) = socket.into_split();
        Ok(Transport {
            reader: Box::new(reader),
            writer: Box::new(writer),
            seal: None,
            security: String::new(),
        })
    }
}
