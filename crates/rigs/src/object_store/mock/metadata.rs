//! An instance metadata service that gives out the keys of a role, as version 2 of EC2's does.

use jiff::{SignedDuration, Timestamp};

use super::http::{Request, Response};
use super::settings::MockSettings;
use crate::object_store::{ACCESS_KEY, SECRET_KEY};

const METADATA_TOKEN: &str = "token-of-the-metadata-service";
const ROLE: &str = "tester";

pub fn is_for_service(request: &Request) -> bool {
    request.raw_path.starts_with("/latest/")
}

pub fn answer(request: &Request, settings: &MockSettings) -> Response {
    if request.method == "PUT" && request.raw_path == "/latest/api/token" {
        return match request.header("x-aws-ec2-metadata-token-ttl-seconds") {
            Some(lifetime_s) => Response::new(200, METADATA_TOKEN)
                .with_header("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", lifetime_s),
            None => Response::empty(400),
        };
    }
    if request.header("x-aws-ec2-metadata-token") != Some(METADATA_TOKEN) {
        return Response::empty(401);
    }
    match request.raw_path.trim_end_matches('/').strip_prefix("/latest/meta-data/") {
        Some("placement/region") => Response::new(200, &settings.region),
        Some("iam/security-credentials") => Response::new(200, ROLE),
        Some(path) if path.strip_prefix("iam/security-credentials/") == Some(ROLE) => {
            let now = Timestamp::now();
            let credentials = serde_json::json!({
                "Code": "Success",
                "LastUpdated": format!("{now:.0}"),
                "Type": "AWS-HMAC",
                "AccessKeyId": ACCESS_KEY,
                "SecretAccessKey": SECRET_KEY,
                "Token": settings.session_token,
                "Expiration": format!("{:.0}", now + SignedDuration::from_hours(6)),
            });
            Response::new(200, credentials.to_string())
        }
        _ => Response::empty(404),
    }
}
