//! Connections: URLs, the `PG*` variables, TLS, and why one failed. No text from here holds a password.

use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

use iogauge_core::{Error, Refusal};
use postgres::config::{Host, SslMode};
use postgres::error::SqlState;
use postgres::{Client, Config};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

#[derive(Clone)]
pub struct Address {
    config: Config,
    tls: MakeRustlsConnect,
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.host(), self.port())
    }
}

impl std::fmt::Debug for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

/// Takes a setting that the driver does not know out of a URL or a connection string.
fn take(text: &mut String, key: &str) -> Option<String> {
    let start = text
        .match_indices(&format!("{key}="))
        .map(|(at, _)| at)
        .find(|at| *at == 0 || text[..*at].ends_with(['?', '&', ' ']))?;
    let end = text[start..].find(['&', ' ']).map_or(text.len(), |length| start + length + 1);
    let setting = String::from_iter(text.drain(start..end));
    *text = text.trim_end_matches(['?', '&']).to_owned();
    Some(setting[key.len() + 1..].trim_matches(['&', ' ', '\'']).replace("%2F", "/"))
}

fn check_hosts(config: &Config) -> Result<(), Refusal> {
    match config.get_hosts() {
        [Host::Tcp(name)] if name.contains('@') => Err(Refusal::new(
            "--url has more than one @",
            "write an @ in a name or password as %40, or put the password in PGPASSWORD",
        )),
        [] | [_] if config.get_hostaddrs().is_empty() => Ok(()),
        _ => Err(Refusal::new(
            "--url has several hosts, or a hostaddr",
            "name one server, as its host",
        )),
    }
}

fn ssl_mode(name: &str) -> Result<SslMode, Refusal> {
    match name {
        "disable" => Ok(SslMode::Disable),
        "allow" | "prefer" => Ok(SslMode::Prefer),
        "require" | "verify-ca" | "verify-full" => Ok(SslMode::Require),
        _ => Err(Refusal::new(
            "the sslmode is none of PostgreSQL's",
            "use disable, prefer, require, verify-ca or verify-full",
        )),
    }
}

impl Address {
    /// What the URL leaves out comes from the variables, as in psql.
    pub fn parse(url: &str, variable: &dyn Fn(&str) -> Option<String>) -> Result<Address, Refusal> {
        let mut rest = url.to_owned();
        let mode =
            take(&mut rest, "sslmode").or_else(|| variable("PGSSLMODE")).unwrap_or("prefer".into());
        let roots = take(&mut rest, "sslrootcert").or_else(|| variable("PGSSLROOTCERT"));
        let mut config: Config = rest.parse().map_err(|_| {
            Refusal::new(
                "--url cannot be read",
                "write it like postgres://user@host:5432/database, with the password in PGPASSWORD",
            )
        })?;
        check_hosts(&config)?;
        // The driver reads the spellings that `take` does not.
        let mode = match config.get_ssl_mode() {
            SslMode::Require => "require".into(),
            SslMode::Disable => "disable".into(),
            _ => mode,
        };
        if config.get_hosts().is_empty() {
            config.host(&variable("PGHOST").unwrap_or("localhost".into()));
        }
        // The driver fills in the default port for a host that has none.
        let names_port = rest.contains("port=")
            || rest.rsplit('@').next().is_some_and(|tail| tail.contains(":5432"));
        let port = variable("PGPORT")
            .and_then(|port| port.parse().ok())
            .filter(|_| !names_port && matches!(config.get_ports(), [] | [5432]));
        let mut address = Address::of(Config::new(), None, false)?;
        address.config = config.clone();
        let (own, host, port) =
            (&mut Config::new(), address.host(), port.unwrap_or(address.port()));
        let user = config
            .get_user()
            .map(Into::into)
            .or_else(|| ["PGUSER", "USER", "USERNAME"].into_iter().find_map(variable))
            .unwrap_or("postgres".into());
        let database = config
            .get_dbname()
            .map(Into::into)
            .or_else(|| variable("PGDATABASE"))
            .unwrap_or(user.clone());
        let wanted = [host.clone(), port.to_string(), database.clone(), user.clone()];
        let password = config.get_password().map(Vec::from).or_else(|| {
            variable("PGPASSWORD")
                .or_else(|| from_password_file(&wanted, variable))
                .map(String::into_bytes)
        });
        own.host(&host).port(port).user(&user).dbname(&database);
        own.target_session_attrs(config.get_target_session_attrs())
            .channel_binding(config.get_channel_binding());
        password.into_iter().for_each(|password| _ = own.password(password));
        config
            .get_options()
            .map(Into::into)
            .or_else(|| variable("PGOPTIONS"))
            .into_iter()
            .for_each(|options| _ = own.options(&options));
        let timeout = config
            .get_connect_timeout()
            .copied()
            .or_else(|| variable("PGCONNECT_TIMEOUT")?.parse().ok().map(Duration::from_secs));
        own.connect_timeout(timeout.unwrap_or(Duration::from_secs(10))).ssl_mode(ssl_mode(&mode)?);
        let verifies = mode.starts_with("verify") || (mode == "require" && roots.is_some());
        Address::of(
            own.clone(),
            verifies.then(|| load_roots(roots)).transpose()?,
            mode == "verify-full",
        )
    }

    pub fn private(host: &str, port: u16, password: &str) -> Result<Address, Refusal> {
        Address::of(
            Config::new()
                .host(host)
                .port(port)
                .user("iogauge")
                .password(password)
                .dbname("postgres")
                .ssl_mode(SslMode::Disable)
                .clone(),
            None,
            false,
        )
    }

    fn of(
        mut config: Config,
        roots: Option<RootCertStore>,
        checks_name: bool,
    ) -> Result<Address, Refusal> {
        let refuse = |error: &dyn std::fmt::Display| {
            Refusal::new(format!("TLS cannot be set up: {error}"), "check the root certificates")
        };
        #[allow(deprecated, reason = "ring builds with only a C compiler")]
        let provider = Arc::new(crypto::ring::default_provider());
        let chain = roots
            .map(|roots| {
                WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build()
            })
            .transpose()
            .map_err(|error| refuse(&error))?;
        let tls = rustls::ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .map_err(|error| refuse(&error))?;
        let tls = tls
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier { chain, checks_name, provider }))
            .with_no_client_auth();
        config.application_name("iogauge");
        Ok(Address { config, tls: MakeRustlsConnect::new(tls) })
    }

    fn host(&self) -> String {
        match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            #[cfg(unix)]
            Some(Host::Unix(folder)) => folder.display().to_string(),
            None => String::new(),
        }
    }

    fn port(&self) -> u16 {
        self.config.get_ports().first().copied().unwrap_or(5432)
    }

    pub fn connect(&self) -> Result<Client, Refusal> {
        self.config.connect(self.tls.clone()).map_err(|error| {
            let said = explain(&error);
            let has = |words: &[&str]| words.iter().any(|word| said.to_lowercase().contains(word));
            let (cause, fix) = match error.code() {
                Some(&SqlState::INVALID_PASSWORD) => {
                    ("the password was not accepted", "check the user, and PGPASSWORD or ~/.pgpass")
                }
                Some(&SqlState::TOO_MANY_CONNECTIONS) => {
                    ("it takes no more connections", "use fewer `users`, or raise max_connections")
                }
                Some(_) => (
                    "it turned the connection down",
                    "check the database's name, the user, and pg_hba.conf",
                ),
                None if has(&["password"]) => {
                    ("it asks for a password", "set PGPASSWORD, or use ~/.pgpass")
                }
                None if has(&["certificate"]) => (
                    "its certificate is not trusted",
                    "name its authority's with PGSSLROOTCERT, and use the host name that it is for",
                ),
                None if has(&[
                    "protocolversion",
                    "handshakefailure",
                    "incompatible",
                    "insufficientsecurity",
                ]) =>
                {
                    (
                        "there is no TLS version or cipher in common",
                        "let the server use TLS 1.2 or 1.3 with ECDHE and AES-GCM",
                    )
                }
                None if has(&["does not support tls"]) => {
                    ("it offers no TLS", "turn ssl on there, or use sslmode=prefer")
                }
                None if has(&["refused"]) => (
                    "the connection was refused",
                    "check the host and port, and that the server runs",
                ),
                None => ("it cannot be reached", "check the host, the port and any firewall"),
            };
            Refusal::new(format!("cannot connect to PostgreSQL at {self}: {cause} ({said})"), fix)
        })
    }
}

pub fn explain(error: &postgres::Error) -> String {
    match error.as_db_error() {
        Some(own) => own.message().to_owned(),
        None => std::iter::successors(error.source(), |cause| (*cause).source())
            .fold(error.to_string(), |all, cause| format!("{all}: {cause}")),
    }
}

pub fn failed(error: postgres::Error) -> Error {
    Error::Failed(format!("PostgreSQL: {}", explain(&error)))
}

/// `wanted` is the host, port, database and user.
fn from_password_file(
    wanted: &[String; 4],
    variable: &dyn Fn(&str) -> Option<String>,
) -> Option<String> {
    let path = variable("PGPASSFILE").or_else(|| Some(variable("HOME")? + "/.pgpass"))?;
    std::fs::read_to_string(path).ok()?.lines().find_map(|line| {
        let escaped = line.replace("\\\\", "\u{1}").replace("\\:", "\u{2}");
        let mut fields =
            escaped.splitn(5, ':').map(|field| field.replace('\u{1}', "\\").replace('\u{2}', ":"));
        wanted
            .iter()
            .all(|own| fields.next().is_some_and(|field| field == "*" || field == *own))
            .then(|| fields.next())?
    })
}

fn load_roots(path: Option<String>) -> Result<RootCertStore, Refusal> {
    let certificates = match path.filter(|path| path != "system") {
        None => rustls_native_certs::load_native_certs().certs,
        Some(path) => {
            CertificateDer::pem_file_iter(&path).and_then(Iterator::collect).map_err(|error| {
                Refusal::new(
                    format!("cannot read the certificates in {path}: {error}"),
                    "name a PEM file",
                )
            })?
        }
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    Ok(roots)
}

/// Checks as much as the `sslmode` asks for, as psql does.
#[derive(Debug)]
struct Verifier {
    chain: Option<Arc<WebPkiServerVerifier>>,
    checks_name: bool,
    provider: Arc<CryptoProvider>,
}

type Signed = Result<HandshakeSignatureValid, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        between: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self
            .chain
            .as_ref()
            .map(|chain| chain.verify_server_cert(own, between, name, ocsp, now))
        {
            // The name is checked last, once the chain has held.
            Some(Err(rustls::Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            ))) if !self.checks_name => Ok(ServerCertVerified::assertion()),
            checked => checked.unwrap_or(Ok(ServerCertVerified::assertion())),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Signed {
        crypto::verify_tls12_signature(
            message,
            own,
            signed,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Signed {
        crypto::verify_tls13_signature(
            message,
            own,
            signed,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

#[test]
fn variables_fill_in_what_a_url_leaves_out() {
    let variable = |name: &str| {
        [("PGPORT", "6000"), ("PGUSER", "ann"), ("PGHOST", "db"), ("PGPASSWORD", "s3cret")]
            .into_iter()
            .find(|own| own.0 == name)
            .map(|own| own.1.to_owned())
    };
    for (url, shown, user) in [
        ("postgres://", "db:6000", "ann"),
        ("postgres://bo@h/d?sslmode=require", "h:6000", "bo"),
        ("postgres://h:5432", "h:5432", "ann"),
        ("sslmode=disable host=h port=7", "h:7", "ann"),
    ] {
        let address = Address::parse(url, &variable).unwrap();
        assert_eq!(
            (
                format!("{address:?}").as_str(),
                address.config.get_user(),
                address.config.get_password()
            ),
            (shown, Some(user), Some(&b"s3cret"[..]))
        );
    }
}

#[test]
fn no_setting_is_dropped_and_no_password_shown() {
    let parse = |url: &str| Address::parse(url, &|_| None);
    assert_eq!(parse("host=h sslmode = require").unwrap().config.get_ssl_mode(), SslMode::Require);
    for url in ["hostaddr=127.0.0.9", "postgres://a,b/d", "postgres://ann:p@s3cret@db/d"] {
        assert!(!parse(url).unwrap_err().to_string().contains("s3cret"));
    }
}
