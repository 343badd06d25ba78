//! TLS on the RPC port, as HBase offers since 2.6.

mod jks;
mod store;

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::client::WebPkiServerVerifier;
use tokio_rustls::rustls::client::danger::{
    HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier,
};
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::rustls::{
    self, CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};

use super::Transport;
use crate::address::Address;
use crate::config::TlsSettings;
use crate::fault::{Attempt, Cure, Fault, printable};
use crate::socket::describe;
use crate::{Config, Error, ErrorKind, Result};
use hbpage_common::lock;
use store::Store;

/// New connections see a renewed certificate after this long.
const RELOAD_AFTER: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Tls {
    loaded: Mutex<Option<(Instant, TlsConnector)>>,
}

impl Tls {
    /// The certificate must name the advertised host, whatever address was dialled for it.
    pub async fn connect(
        &self,
        config: &Config,
        server: &Address,
        socket: TcpStream,
    ) -> Attempt<Transport> {
        let host = ServerName::try_from(server.host.to_string());
        let host =
            host.map_err(|_| Error::config(format!("TLS cannot verify the name {server}")))?;
        let handshake = self.connector(&config.tls)?.connect(host, socket).await;
        let stream = handshake.map_err(|cause| explain(&describe(config, server), cause))?;
        let (reader, writer) = tokio::io::split(stream);
        Ok(Transport {
            reader: Box::new(reader),
            writer: Box::new(writer),
            seal: None,
            security: "TLS, ".into(),
        })
    }

    fn connector(&self, settings: &TlsSettings) -> Result<TlsConnector> {
        let mut loaded = lock(&self.loaded);
        loaded.take_if(|(at, _)| at.elapsed() > RELOAD_AFTER);
        let (_, connector) = match &mut *loaded {
            Some(loaded) => loaded,
            none => none.insert((Instant::now(), Arc::new(load(settings)?).into())),
        };
        Ok(connector.clone())
    }
}

fn load(settings: &TlsSettings) -> Result<ClientConfig> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match &settings.truststore {
        Some(path) => {
            Store::read(path, &settings.truststore_password.0, "truststore")?.certificates
        }
        None => rustls_native_certs::load_native_certs().certs,
    });
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), Arc::clone(&provider));
    let verifier = verifier.build().map_err(|_| {
        Error::config("TLS has no certificate to trust; check hbase.rpc.tls.truststore.location")
    })?;
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.expect("the default provider has the default versions");
    let builder = match settings.ignores_host_name {
        false => builder.with_webpki_verifier(verifier),
        true => builder
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(AnyHost(verifier))),
    };
    let Some(path) = &settings.keystore else {
        return Ok(builder.with_no_client_auth());
    };
    let unusable = |why: String| Error::config(format!("the keystore {} {why}", path.display()));
    let identity = Store::read(path, &settings.keystore_password.0, "keystore")?.identity;
    let (chain, key) = identity.ok_or_else(|| {
        unusable(
            "holds no private key; in PEM, it must be beside its certificate and not encrypted"
                .into(),
        )
    })?;
    let config = builder.with_client_auth_cert(chain, key);
    config.map_err(|cause| unusable(format!("cannot be used: {cause}")))
}

fn explain(server: &str, cause: io::Error) -> Fault {
    let remedy = match cause.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(error)) if is_wrong_name(error) => {
            "its certificate must list the name that it advertises"
        }
        Some(rustls::Error::InvalidCertificate(_)) => "check hbase.rpc.tls.truststore.location",
        Some(rustls::Error::AlertReceived(_)) => {
            "check that hbase.rpc.tls.keystore.location holds a client certificate that it trusts"
        }
        Some(_) => "check that it has TLS enabled",
        None => {
            let message = format!(
                "{server} broke off the TLS handshake ({cause}); check that it has TLS enabled, \
                 and trusts the certificate in hbase.rpc.tls.keystore.location"
            );
            return Fault::new(Cure::Doubtful, ErrorKind::Unavailable, message);
        }
    };
    let cause = printable(&cause.to_string());
    let message = format!("the TLS handshake with {server} failed ({cause}); {remedy}");
    Fault::fatal(ErrorKind::Denied, message)
}

fn is_wrong_name(error: &CertificateError) -> bool {
    use CertificateError::{NotValidForName, NotValidForNameContext};
    matches!(error, NotValidForName | NotValidForNameContext { .. })
}

/// Checks all but the host's name, which the inner verifier checks last.
#[derive(Debug)]
struct AnyHost(Arc<WebPkiServerVerifier>);

impl ServerCertVerifier for AnyHost {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        chain: &[CertificateDer],
        host: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self
            .0
            .verify_server_cert(certificate, chain, host, ocsp, now)
        {
            Err(rustls::Error::InvalidCertificate(error)) if is_wrong_name(&error) => {
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.0
            .verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.0
            .verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_verify_schemes()
    }
}
