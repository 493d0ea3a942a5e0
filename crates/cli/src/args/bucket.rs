//! The flags that say how an `s3://` target is reached.

use std::path::PathBuf;

use clap::Args;
use iogauge_core::bucket_access::BucketAccess;

#[derive(Debug, Args)]
#[command(next_help_heading = "S3")]
pub struct BucketArgs {
    /// The server of an s3:// target. Repeat it to spread the requests over several. Default:
    /// AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL, the profile's, or else AWS
    #[arg(long, value_name = "URL")]
    endpoint: Vec<String>,
    /// The bucket's region. Default: AWS_REGION, the profile's, or else us-east-1
    #[arg(long, value_name = "REGION")]
    region: Option<String>,
    /// Takes the keys and settings from this profile of the AWS CLI. Default: AWS_ACCESS_KEY_ID and
    /// AWS_SECRET_ACCESS_KEY, or else AWS_PROFILE
    #[arg(long, value_name = "NAME")]
    aws_profile: Option<String>,
    /// Trusts the authorities in this PEM file, instead of the system's. Default: AWS_CA_BUNDLE
    #[arg(long, value_name = "FILE")]
    ca_bundle: Option<PathBuf>,
    /// Whether the bucket is named in the path or in the host name. Default: path, except on AWS
    #[arg(long, value_name = "STYLE", value_parser = ["path", "virtual"])]
    addressing: Option<String>,
    /// Gets the keys from the cloud's instance metadata service, which is never asked otherwise
    #[arg(long)]
    instance_metadata: bool,
}

impl BucketArgs {
    pub fn to_access(&self) -> BucketAccess {
        BucketAccess {
            endpoints: self.endpoint.clone(),
            region: self.region.clone(),
            profile: self.aws_profile.clone(),
            ca_bundle: self.ca_bundle.clone(),
            addressing: self.addressing.as_ref().and_then(|style| style.parse().ok()),
            uses_instance_metadata: self.instance_metadata,
            ..BucketAccess::default()
        }
    }
}
