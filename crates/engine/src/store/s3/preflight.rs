//! Tries the bucket before any load, so that a mistake gets a message of its own.

use iogauge_core::schema::v1::bucket::Bucket as Description;
use iogauge_core::{Error, Refusal};
use iogauge_s3::{BlockingClient, BucketUrl, ListingKind};

use super::manifest::PROBE_NAME;

/// Turns the error of a request before the load into a refusal.
pub fn refuse(client: &BlockingClient, action: &str, error: iogauge_s3::Error) -> Error {
    match error {
        iogauge_s3::Error::Interrupted => Error::Interrupted,
        error => client.explain(&error, action).into(),
    }
}

/// Asks each endpoint, and adds what the store says about itself. It changes nothing.
pub fn inspect_bucket(
    client: &BlockingClient,
    url: &BucketUrl,
    description: &mut Description,
) -> Result<(), Refusal> {
    for index in 0..client.endpoint_count() {
        client.use_only_endpoint(index);
        let server = client.run(async |it| it.try_listing(&url.prefix).await);
        let server = server.map_err(|error| client.explain(&error, &format!("list {url}")))?;
        description.server = description.server.take().or(server);
    }
    // Many keys may not read a bucket's settings, and many stores do not have them.
    description.is_versioned = client.run(async |it| it.is_versioned().await).ok();
    if client.run(async |it| it.locks_new_objects().await).is_ok_and(|locks| locks) {
        return Err(Refusal::new(
            format!(
                "the bucket `{}` locks every new object, so the test objects could not be removed",
                url.bucket
            ),
            "use a bucket without a default retention",
        ));
    }
    Ok(())
}

/// Tries each kind of request that the clean-up needs, before there is anything to clean up.
/// Returns whether the bucket keeps versions.
pub fn check_removal_is_allowed(
    client: &BlockingClient,
    url: &BucketUrl,
    work_prefix: &str,
    is_known_to_be_versioned: bool,
) -> Result<bool, Error> {
    let key = format!("{work_prefix}{PROBE_NAME}");
    let check_versions = |version_id: &str| {
        let action = format!("delete versions of objects in {url}, as the clean-up must");
        match client.run(async |it| it.delete(&key, Some(version_id)).await) {
            Err(error) if !error.has_status(400) => return Err(refuse(client, &action, error)),
            _ => {}
        }
        let action = format!("list versions of objects in {url}, as the clean-up must");
        let listed = client.run(async |it| it.list_all(ListingKind::Versions, work_prefix).await);
        listed.map(drop).map_err(|error| refuse(client, &action, error))
    };
    // This comes first where it can, because the next request may leave a delete marker.
    if is_known_to_be_versioned {
        check_versions("null")?;
    }
    let action = format!("delete objects in {url}, as the clean-up must");
    let marker = client.run(async |it| it.delete(&key, None).await);
    let marker = marker.map_err(|error| refuse(client, &action, error))?;
    if let Some(version_id) = &marker {
        check_versions(version_id)?;
    }
    Ok(is_known_to_be_versioned || marker.is_some())
}

/// Unfinished uploads are billed, but no ordinary listing shows them.
pub fn check_uploads_can_be_aborted(
    client: &BlockingClient,
    url: &BucketUrl,
    work_prefix: &str,
) -> Result<(), Error> {
    let key = format!("{work_prefix}{PROBE_NAME}");
    let action = format!("list unfinished uploads in {url}, as the clean-up must");
    let listed = client.run(async |it| it.list_all(ListingKind::Uploads, &key).await);
    listed.map_err(|error| refuse(client, &action, error))?;
    // Stores differ in what they say about an upload that does not exist.
    match client.run(async |it| it.abort_upload(&key, PROBE_NAME).await) {
        Err(error) if error.has_status(403) => {
            Err(refuse(client, &format!("abort uploads in {url}, as the clean-up must"), error))
        }
        _ => Ok(()),
    }
}
