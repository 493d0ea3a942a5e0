//! Decides each setting from the flags, or else the `AWS_*` variables, or else the profile.

use std::path::{Path, PathBuf};

use iogauge_core::Refusal;
use iogauge_core::bucket_access::BucketAccess;
use iogauge_core::schema::v1::bucket::Addressing;
use iogauge_core::text::decode;
use reqsign_aws_v4::{Profile, SharedConfig};
use reqsign_core::Context;

use crate::credentials::{CredentialSource, Variables, system_context};
use crate::event_loop::Runtime;

/// A profile that has none of these is taken not to exist.
const PROFILE_KEYS: [&str; 12] = [
    "aws_access_key_id",
    "aws_secret_access_key",
    "credential_process",
    "role_arn",
    "sso_session",
    "sso_start_url",
    "login_session",
    "region",
    "endpoint_url",
    "services",
    "ca_bundle",
    "s3",
];

/// A setting that is empty here gets its default from the [`crate::Bucket`].
pub struct Settings {
    pub endpoints: Vec<String>,
    pub region: Option<String>,
    pub addressing: Option<Addressing>,
    pub ca_certificates: Option<String>,
    pub credential_source: Option<CredentialSource>,
    pub context: Context,
}

impl Settings {
    pub async fn resolve(access: &BucketAccess, variables: Variables) -> Result<Settings, Refusal> {
        let context = system_context(variables);
        let profile = load_profile(access, &context).await?;
        let ca_bundle = (access.ca_bundle.clone())
            .or_else(|| context.env_var("AWS_CA_BUNDLE").map(PathBuf::from))
            .or_else(|| context.expand_home_dir(profile.get("ca_bundle")?).map(PathBuf::from));
        let ca_certificates = match (&access.ca_certificates, ca_bundle) {
            (Some(certificates), _) => Some(certificates.clone()),
            (None, Some(path)) => Some(read_ca_bundle(&path)?),
            (None, None) => None,
        };
        let addressing = nested_value(&profile, "addressing_style");
        Ok(Settings {
            endpoints: endpoints(access, &context, &profile)?,
            region: access.region.clone().or_else(|| profile.region().map(str::to_owned)),
            addressing: access.addressing.or_else(|| addressing?.parse().ok()),
            ca_certificates,
            credential_source: CredentialSource::choose(access, &context, &profile)?,
            context,
        })
    }
}

/// What a coordinator sends to its agents: all that this machine knows, so that they need no
/// settings of their own. An agent finds what is left out by itself, and asks its own metadata
/// service. Without `may_send_keys`, it gets only the name of the profile that has them.
pub fn access_for_agents(
    access: &BucketAccess,
    may_send_keys: bool,
) -> Result<BucketAccess, Refusal> {
    Runtime::new_or_refuse()?.block_on(async {
        let settings = Settings::resolve(access, Variables::of_this_process()).await?;
        let credentials = match &settings.credential_source {
            None | Some(CredentialSource::InstanceMetadata) => None,
            Some(_) if !may_send_keys => None,
            Some(source) => Some(source.fetch(&settings.context).await?),
        };
        Ok(BucketAccess {
            endpoints: settings.endpoints,
            region: settings.region,
            profile: access.profile.clone().filter(|_| !may_send_keys),
            ca_bundle: None,
            addressing: settings.addressing,
            uses_instance_metadata: access.uses_instance_metadata,
            ca_certificates: settings.ca_certificates,
            credentials,
        })
    })
}

async fn load_profile(access: &BucketAccess, context: &Context) -> Result<Profile, Refusal> {
    let file_name = |variable: &str, default: &str| {
        context.env_var(variable).or_else(|| context.expand_home_dir(default)).unwrap_or_default()
    };
    let files = format!(
        "{} or {}",
        file_name("AWS_CONFIG_FILE", "~/.aws/config"),
        file_name("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials")
    );
    let mut config = SharedConfig::new();
    if let Some(name) = &access.profile {
        config = config.with_profile(name);
    }
    let profile = config.load(context).await.map_err(|_| {
        Refusal::new(
            format!("{files} is not a valid file of profiles"),
            "give it only lines such as `[default]` and `region = eu-west-1`",
        )
    })?;
    let is_named = access.profile.is_some() || profile.name() != "default";
    if is_named && PROFILE_KEYS.iter().all(|key| profile.get(key).is_none()) {
        return Err(Refusal::new(
            format!("there is no profile `{}` in {files}", profile.name()),
            "name another with --aws-profile or AWS_PROFILE; in the first file, its heading must \
             be [profile NAME], and in the second [NAME]",
        ));
    }
    Ok(profile)
}

fn endpoints(
    access: &BucketAccess,
    context: &Context,
    profile: &Profile,
) -> Result<Vec<String>, Refusal> {
    if !access.endpoints.is_empty() {
        return Ok(access.endpoints.clone());
    }
    let variable = context.env_var("AWS_ENDPOINT_URL_S3").or(context.env_var("AWS_ENDPOINT_URL"));
    // Going on would send the load to another server than the AWS CLI uses.
    if variable.is_none() && profile.get("services").is_some() {
        return Err(Refusal::new(
            format!(
                "the profile `{}` takes its endpoint from a `services` section, which iogauge \
                 does not read",
                profile.name()
            ),
            "name the server with --endpoint or AWS_ENDPOINT_URL_S3",
        ));
    }
    let of_profile = nested_value(profile, "endpoint_url").or(profile.get("endpoint_url"));
    Ok(variable.or(of_profile.map(str::to_owned)).into_iter().collect())
}

/// A value among the indented lines below `s3 =`.
fn nested_value<'a>(profile: &'a Profile, key: &str) -> Option<&'a str> {
    let mut pairs = profile.get("s3")?.lines().filter_map(|line| line.split_once('='));
    pairs.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim())
}

fn read_ca_bundle(path: &Path) -> Result<String, Refusal> {
    const FIX: &str = "name a PEM file with the certificate of the store's authority; `openssl \
        x509 -inform der` converts a binary one";
    let bytes = std::fs::read(path).map_err(|error| {
        Refusal::new(format!("cannot read the CA bundle {}: {error}", path.display()), FIX)
    })?;
    // The file may hold a private key too, which must not travel to the agents.
    let text = decode(&bytes);
    let mut certificates = String::new();
    let mut is_in_certificate = false;
    for line in text.lines().map(str::trim) {
        is_in_certificate |= line == "-----BEGIN CERTIFICATE-----";
        if is_in_certificate {
            certificates += line;
            certificates.push('\n');
        }
        is_in_certificate &= !line.starts_with("-----END");
    }
    if certificates.is_empty() {
        let cause = format!("the CA bundle {} holds no certificate", path.display());
        return Err(Refusal::new(cause, FIX));
    }
    Ok(certificates)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONFIG: &str = "[default]\r\nregion = eu-west-1\r\n\r\n\
        [profile lab]\r\nendpoint_url = http://lab.test\r\ns3 =\r\n  addressing_style = virtual\r\n\
        [profile sso]\r\nsso_session = work\r\n\
        [profile role]\r\nrole_arn = arn:aws:iam::1:role/r\r\n";
    const CREDENTIALS: &str =
        "[lab]\n  AWS_ACCESS_KEY_ID=labkey \n\n  # old\n  aws_secret_access_key = a/b+c=";

    /// The files are in UTF-16 and in UTF-8 with a byte order mark, as Windows saves them.
    fn resolve(access: BucketAccess, values: &[(&str, &str)]) -> Result<Settings, Refusal> {
        let home = tempfile::tempdir().unwrap();
        let folder = home.path().join(".aws");
        std::fs::create_dir(&folder).unwrap();
        let config = format!("\u{feff}{CONFIG}");
        let utf16: Vec<u8> = config.encode_utf16().flat_map(u16::to_le_bytes).collect();
        std::fs::write(folder.join("config"), utf16).unwrap();
        std::fs::write(folder.join("credentials"), format!("\u{feff}{CREDENTIALS}")).unwrap();
        let variables = Variables {
            values: values.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
            home_directory: Some(home.path().to_owned()),
        };
        Runtime::new().unwrap().block_on(Settings::resolve(&access, variables))
    }

    fn with_profile(name: &str) -> BucketAccess {
        BucketAccess { profile: Some(name.to_owned()), ..BucketAccess::default() }
    }

    fn keys(settings: &Settings) -> (&str, &str) {
        match &settings.credential_source {
            Some(CredentialSource::Fixed(keys)) => (&keys.access_key_id, &keys.secret_access_key),
            _ => ("", ""),
        }
    }

    #[test]
    fn a_flag_comes_before_a_variable_and_that_before_the_profile() {
        let of_profile = resolve(BucketAccess::default(), &[("AWS_PROFILE", "lab")]).unwrap();
        assert_eq!(of_profile.endpoints, ["http://lab.test"]);
        assert_eq!(of_profile.addressing, Some(Addressing::Virtual));
        assert_eq!(keys(&of_profile), ("labkey", "a/b+c="));

        let values = [
            ("AWS_ACCESS_KEY_ID", "key "),
            ("AWS_SECRET_ACCESS_KEY", "secret\r\n"),
            ("AWS_ENDPOINT_URL", "http://all.test"),
            ("AWS_ENDPOINT_URL_S3", "http://s3.test"),
            ("AWS_REGION", ""),
        ];
        let of_variables = resolve(BucketAccess::default(), &values).unwrap();
        assert_eq!(of_variables.endpoints, ["http://s3.test"]);
        assert_eq!(of_variables.region.as_deref(), Some("eu-west-1"));
        assert_eq!(keys(&of_variables), ("key", "secret"));

        let flags = BucketAccess { endpoints: vec!["http://a.test".into()], ..with_profile("lab") };
        let of_flags = resolve(flags, &values).unwrap();
        assert_eq!(of_flags.endpoints, ["http://a.test"]);
        assert_eq!(keys(&of_flags).0, "labkey");
    }

    #[test]
    fn the_metadata_service_is_never_a_fallback() {
        assert!(resolve(BucketAccess::default(), &[]).unwrap().credential_source.is_none());
    }

    #[test]
    fn what_cannot_be_used_is_named() {
        for (access, values, expected) in [
            (with_profile("sso"), &[][..], "through SSO"),
            (with_profile("role"), &[], "assumes a role"),
            (with_profile("absent"), &[], "no profile `absent`"),
            (BucketAccess::default(), &[("AWS_ACCESS_KEY_ID", "k")], "AWS_SECRET_ACCESS_KEY is"),
        ] {
            let cause = resolve(access, values).err().unwrap().cause;
            assert!(cause.contains(expected), "{cause}");
        }
    }
}
