//! Finds the credentials, and gets new ones before they expire.

mod system;

use iogauge_core::Refusal;
use iogauge_core::bucket_access::{BucketAccess, Credentials};
use reqsign_aws_v4::{IMDSv2CredentialProvider, ProcessCredentialProvider, Profile};
use reqsign_core::{Context, ErrorKind, ProvideCredential};

pub use system::{Variables, system_context};

const EXPORT_FIX: &str = "let the AWS CLI do that: run `eval \"$(aws configure export-credentials \
    --profile NAME --format env)\"` and leave --aws-profile out, or use a second profile with \
    `credential_process = aws configure export-credentials --profile NAME`";

/// Where the credentials come from.
#[derive(Debug, Clone)]
pub enum CredentialSource {
    Fixed(Credentials),
    /// The `credential_process` of this profile. Its command may hold a secret, so it is not kept.
    Process {
        profile_name: String,
    },
    InstanceMetadata,
}

impl CredentialSource {
    /// Returns `None` if nothing names any credentials. As in the AWS CLI, the variables come before
    /// the profile unless a flag names it.
    pub fn choose(
        access: &BucketAccess,
        context: &Context,
        profile: &Profile,
    ) -> Result<Option<CredentialSource>, Refusal> {
        if access.uses_instance_metadata {
            return Ok(Some(CredentialSource::InstanceMetadata));
        }
        if let Some(credentials) = &access.credentials {
            return Ok(Some(CredentialSource::Fixed(credentials.clone())));
        }
        if access.profile.is_none() {
            let names = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
            let origin = "the AWS_* variables";
            if let Some(source) = fixed_keys(names, |name| context.env_var(name), origin)? {
                return Ok(Some(source));
            }
        }
        CredentialSource::of_profile(profile)
    }

    fn of_profile(profile: &Profile) -> Result<Option<CredentialSource>, Refusal> {
        let origin = format!("the profile `{}`", profile.name());
        let value_of = |key: &str| profile.get(key).filter(|value| !value.is_empty());
        // The keys beside a role are only those that may assume it, and have other permissions.
        if value_of("role_arn").is_some() {
            let cause = format!("{origin} assumes a role, which iogauge cannot do");
            return Err(Refusal::new(cause, EXPORT_FIX));
        }
        let names = ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"];
        if let Some(source) = fixed_keys(names, |key| value_of(key).map(str::to_owned), &origin)? {
            return Ok(Some(source));
        }
        if value_of("credential_process").is_some() {
            return Ok(Some(CredentialSource::Process { profile_name: profile.name().to_owned() }));
        }
        let sign_in_keys = ["sso_session", "sso_start_url", "login_session"];
        if sign_in_keys.into_iter().any(|key| value_of(key).is_some()) {
            let cause = format!("{origin} signs in through SSO, which iogauge cannot do");
            return Err(Refusal::new(cause, EXPORT_FIX));
        }
        Ok(None)
    }

    pub fn can_renew(&self) -> bool {
        !matches!(self, CredentialSource::Fixed(_))
    }

    pub async fn fetch(&self, context: &Context) -> Result<Credentials, Refusal> {
        let (result, origin, fix) = match self {
            CredentialSource::Fixed(credentials) => return checked(credentials.clone()),
            CredentialSource::Process { profile_name } => (
                ProcessCredentialProvider::new()
                    .with_profile(profile_name)
                    .provide_credential(context)
                    .await,
                format!("the credential_process of the profile `{profile_name}`"),
                "run that command yourself, and see that it prints credentials as JSON",
            ),
            CredentialSource::InstanceMetadata => (
                IMDSv2CredentialProvider::new().provide_credential(context).await,
                "the instance metadata service".to_owned(),
                "give the instance a role and unset AWS_EC2_METADATA_DISABLED, or leave \
                 --instance-metadata out",
            ),
        };
        match result {
            Ok(Some(credential)) => checked(Credentials {
                access_key_id: credential.access_key_id,
                secret_access_key: credential.secret_access_key,
                session_token: credential.session_token.filter(|token| !token.is_empty()),
                expires_at_s: credential.expires_in.map(|time| time.as_second()),
                origin,
            }),
            // The parser's message would quote the output, which may be a secret.
            Err(error)
                if matches!(self, CredentialSource::Process { .. })
                    && error.kind() == ErrorKind::Unexpected =>
            {
                Err(Refusal::new(format!("{origin} printed no JSON of version 1 with keys"), fix))
            }
            Ok(None) => Err(Refusal::new(format!("{origin} gave no credentials"), fix)),
            Err(error) => Err(Refusal::new(format!("{origin} gave no credentials: {error}"), fix)),
        }
    }
}

pub fn no_credentials(bucket_name: &str, context: &Context) -> Refusal {
    const CONTAINER_VARIABLES: [&str; 3] = [
        "AWS_WEB_IDENTITY_TOKEN_FILE",
        "AWS_CONTAINER_CREDENTIALS_FULL_URI",
        "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    ];
    let cause = format!("there are no credentials for the bucket `{bucket_name}`");
    match CONTAINER_VARIABLES.into_iter().find(|name| context.env_var(name).is_some()) {
        Some(name) => Refusal::new(
            format!("{cause}, since iogauge cannot use {name}"),
            "let the AWS CLI get them: `eval \"$(aws configure export-credentials --format env)\"`",
        ),
        None => Refusal::new(
            cause,
            "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, name a profile with --aws-profile, or \
             add --instance-metadata to use the role of a cloud instance; the ranks of a --launcher \
             need their own, since its links carry no keys",
        ),
    }
}

fn fixed_keys(
    [id_name, secret_name, token_name]: [&str; 3],
    value_of: impl Fn(&str) -> Option<String>,
    origin: &str,
) -> Result<Option<CredentialSource>, Refusal> {
    let missing_name = match (value_of(id_name), value_of(secret_name)) {
        (None, None) => return Ok(None),
        (None, Some(_)) => id_name,
        (Some(_), None) => secret_name,
        (Some(access_key_id), Some(secret_access_key)) => {
            return Ok(Some(CredentialSource::Fixed(Credentials {
                access_key_id,
                secret_access_key,
                session_token: value_of(token_name),
                expires_at_s: None,
                origin: origin.to_owned(),
            })));
        }
    };
    let cause = format!("{missing_name} is missing from {origin}");
    Err(Refusal::new(cause, format!("set both {id_name} and {secret_name}")))
}

/// The key's ID and the token are sent in headers, which can hold only plain text.
fn checked(credentials: Credentials) -> Result<Credentials, Refusal> {
    let is_plain =
        |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic());
    // Neither the AWS files nor `set` in cmd.exe remove quotes, or a comment after a value.
    let has_quotes_or_comment = |text: &&String| {
        (text.len() > 1 && ['"', '\''].iter().any(|&it| text.starts_with(it) && text.ends_with(it)))
            || text.contains(" #")
            || text.contains(" ;")
    };
    let keys = [&credentials.access_key_id, &credentials.secret_access_key];
    if keys.iter().any(has_quotes_or_comment) {
        return Err(Refusal::new(
            format!("a key from {} has quotes round it, or a comment after it", credentials.origin),
            "write the key alone, without quotes",
        ));
    }
    if is_plain(&credentials.access_key_id)
        && credentials.session_token.as_deref().is_none_or(is_plain)
        && !credentials.secret_access_key.is_empty()
    {
        return Ok(credentials);
    }
    Err(Refusal::new(
        format!(
            "a key or token from {} is empty, or holds a space or a special character",
            credentials.origin
        ),
        "copy it again, on one line",
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_comments_in_a_key_are_named_without_showing_the_key() {
        let check = |secret: &str| {
            checked(Credentials {
                access_key_id: "id".to_owned(),
                secret_access_key: secret.to_owned(),
                session_token: None,
                expires_at_s: None,
                origin: "the profile".to_owned(),
            })
        };
        assert!(check("hidden#1").is_ok());
        for secret in ["\"hidden\"", "'hidden'", "hidden # for the lab"] {
            let message = check(secret).unwrap_err().to_string();
            assert!(message.contains("quotes") && !message.contains("hidden"), "{message}");
        }
    }
}
