//! What all threads share about one bucket: where it is, and how to sign requests to it.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicUsize};

use hyper::header::HeaderValue;
use hyper::http::uri::Authority;
use iogauge_core::Refusal;
use iogauge_core::bucket_access::BucketAccess;
use iogauge_core::schema::v1::bucket::{self as schema, Addressing};
use reqsign_core::Context;

use crate::credentials::{CredentialSource, Variables, no_credentials};
use crate::event_loop::Runtime;
use crate::http::tls_config;
use crate::location::Endpoint;
use crate::settings::Settings;
use crate::signing::Signer;

/// Stores that have no regions accept this one.
const DEFAULT_REGION: &str = "us-east-1";
/// Credentials are renewed this long before they expire.
const RENEWAL_MARGIN_S: i64 = 240;

pub struct Bucket {
    pub(crate) name: String,
    pub(crate) region: String,
    addressing: Addressing,
    pub(crate) routes: Vec<Route>,
    /// Whether nothing named an endpoint, so that requests go to AWS.
    pub(crate) has_default_endpoint: bool,
    pub(crate) tls: Option<Arc<rustls::ClientConfig>>,
    pub(crate) signer: Signer,
    pub(crate) credential_origin: String,
    credential_source: CredentialSource,
    credentials_expire_at_s: AtomicI64,
    context: Context,
    /// This spreads the first requests of the clients over the endpoints.
    pub(crate) client_count: AtomicUsize,
}

/// The way to the bucket through one endpoint.
pub(crate) struct Route {
    /// As the user named it.
    pub endpoint: Endpoint,
    /// With virtual-host addressing, this has the bucket in its name.
    pub server: Endpoint,
    pub authority: Authority,
    pub host_header: HeaderValue,
    /// What comes before the slash and the key.
    pub bucket_path: String,
}

impl fmt::Debug for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bucket").field("name", &self.name).finish_non_exhaustive()
    }
}

impl Bucket {
    /// Finds the settings and the credentials. It sends nothing to the store.
    pub fn new(name: &str, access: &BucketAccess) -> Result<Bucket, Refusal> {
        Runtime::new_or_refuse()?.block_on(async {
            let settings = Settings::resolve(access, Variables::of_this_process()).await?;
            Bucket::with_settings(name, settings).await
        })
    }

    pub(crate) async fn with_settings(name: &str, settings: Settings) -> Result<Bucket, Refusal> {
        let region = settings.region.unwrap_or_else(|| DEFAULT_REGION.to_owned());
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
        if region.is_empty() || !region.bytes().all(is_allowed) {
            let cause = format!("`{region}` is not the name of a region");
            return Err(Refusal::new(cause, "write it like eu-west-1"));
        }
        let has_default_endpoint = settings.endpoints.is_empty();
        let mut urls = settings.endpoints;
        if has_default_endpoint {
            let suffix = if region.starts_with("cn-") { ".cn" } else { "" };
            urls.push(format!("https://s3.{region}.amazonaws.com{suffix}"));
        }
        // A wildcard certificate does not cover a bucket that has a dot in its name.
        let fits_host_name = !name.contains(|it: char| "._".contains(it) || it.is_uppercase());
        let addressing = settings.addressing.unwrap_or(if has_default_endpoint && fits_host_name {
            Addressing::Virtual
        } else {
            Addressing::Path
        });
        let mut routes: Vec<Route> = Vec::new();
        for url in &urls {
            let route = Route::new(Endpoint::parse(url)?, name, addressing)?;
            if routes.iter().any(|other| other.endpoint == route.endpoint) {
                let cause = format!("the endpoint {} is named twice", route.endpoint);
                return Err(Refusal::new(cause, "name it once"));
            }
            routes.push(route);
        }
        let uses_tls = routes.iter().any(|route| route.server.uses_tls);
        let tls = uses_tls.then(|| tls_config(settings.ca_certificates.as_deref())).transpose()?;
        let credential_source =
            settings.credential_source.ok_or_else(|| no_credentials(name, &settings.context))?;
        let credentials = credential_source.fetch(&settings.context).await?;
        Ok(Bucket {
            name: name.to_owned(),
            signer: Signer::new(&region, &credentials),
            region,
            addressing,
            routes,
            has_default_endpoint,
            tls,
            credentials_expire_at_s: credentials.expires_at_s.unwrap_or(i64::MAX).into(),
            credential_origin: credentials.origin,
            credential_source,
            context: settings.context,
            client_count: AtomicUsize::new(0),
        })
    }

    /// What is known without asking the store.
    pub fn describe(&self) -> schema::Bucket {
        schema::Bucket {
            name: self.name.clone(),
            endpoints: self.routes.iter().map(|route| route.endpoint.to_string()).collect(),
            region: self.region.clone(),
            addressing: self.addressing,
            uses_tls: self.routes.iter().all(|route| route.server.uses_tls),
            ..schema::Bucket::default()
        }
    }

    /// When the credentials expire, in seconds since 1970, if they do and cannot be renewed.
    pub fn final_expiry_s(&self) -> Option<i64> {
        let expires_at_s = self.credentials_expire_at_s.load(Relaxed);
        (expires_at_s != i64::MAX && !self.credential_source.can_renew()).then_some(expires_at_s)
    }

    /// Call this at least once a minute. If it fails, the old credentials stay in use.
    pub fn renew_credentials_if_due(&self) -> Result<(), Refusal> {
        let renew_at_s =
            self.credentials_expire_at_s.load(Relaxed).saturating_sub(RENEWAL_MARGIN_S);
        if !self.credential_source.can_renew() || jiff::Timestamp::now().as_second() < renew_at_s {
            return Ok(());
        }
        let credentials =
            Runtime::new_or_refuse()?.block_on(self.credential_source.fetch(&self.context))?;
        self.signer.replace_credentials(&credentials);
        self.credentials_expire_at_s.store(credentials.expires_at_s.unwrap_or(i64::MAX), Relaxed);
        Ok(())
    }
}

impl Route {
    fn new(endpoint: Endpoint, bucket: &str, addressing: Addressing) -> Result<Route, Refusal> {
        if endpoint.base_path.split('/').nth(1) == Some(bucket) {
            return Err(Refusal::new(
                format!("the endpoint {endpoint} includes the bucket"),
                "give the endpoint only the server; the target names the bucket",
            ));
        }
        let mut server = endpoint.clone();
        let mut bucket_path = endpoint.base_path.clone();
        match addressing {
            Addressing::Path => bucket_path += &format!("/{bucket}"),
            Addressing::Virtual if endpoint.is_ip_address() => {
                return Err(Refusal::new(
                    format!("virtual-host addressing needs a host name, and {endpoint} has none"),
                    "use --addressing path, or the server's name",
                ));
            }
            Addressing::Virtual => server.host = format!("{bucket}.{}", endpoint.host),
        }
        let authority = server.authority();
        match (authority.parse(), authority.parse()) {
            (Ok(authority), Ok(host_header)) => {
                Ok(Route { endpoint, server, authority, host_header, bucket_path })
            }
            _ => Err(Refusal::new(
                format!("`{authority}` is not the name of a server"),
                "check the endpoint",
            )),
        }
    }
}
