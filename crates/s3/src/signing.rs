//! Signs requests with Signature Version 4.

use std::cell::RefCell;
use std::sync::{Arc, PoisonError, RwLock};

use hyper::http::request::Parts;
use iogauge_core::bucket_access::Credentials;
use iogauge_core::secrets::MASK;
use reqsign_aws_v4::{Credential, RequestSigner};
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{Context, SignRequest};
use ring::{digest, hmac};

use crate::Error;

pub struct Signer {
    signer: RequestSigner,
    context: Context,
    credential: RwLock<Arc<Credential>>,
}

impl Signer {
    pub fn new(region: &str, credentials: &Credentials) -> Signer {
        Signer {
            signer: RequestSigner::new("s3", region),
            context: Context::new().with_crypto(Ring),
            credential: RwLock::new(convert(credentials)),
        }
    }

    pub fn replace_credentials(&self, credentials: &Credentials) {
        *self.credential.write().unwrap_or_else(PoisonError::into_inner) = convert(credentials);
    }

    fn credential(&self) -> Arc<Credential> {
        self.credential.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// The URI must be absolute. Unless a header gives the hash of the body, that is not signed.
    pub async fn sign(&self, request: &mut Parts) -> Result<(), Error> {
        let credential = self.credential();
        let signed = self.signer.sign_request(&self.context, request, Some(&credential), None);
        signed.await.map_err(|error| Error::BadRequest(error.to_string()))
    }

    /// Some stores repeat parts of a request in their messages.
    pub fn mask_secrets(&self, mut text: String) -> String {
        let credential = self.credential();
        for secret in credential.session_token.iter().chain([&credential.secret_access_key]) {
            text = text.replace(secret, MASK);
        }
        text
    }
}

/// The time of expiry is left out, so that the store decides it and its own message is shown.
fn convert(credentials: &Credentials) -> Arc<Credential> {
    Arc::new(Credential {
        access_key_id: credentials.access_key_id.clone(),
        secret_access_key: credentials.secret_access_key.clone(),
        session_token: credentials.session_token.clone(),
        expires_in: None,
    })
}

/// `reqsign` derives the signing key for each request, in steps over the date, the region, the
/// service and a fixed word. Those stay the same for a day, so their results are remembered.
struct KeyStep {
    key: Vec<u8>,
    input: Vec<u8>,
    output: [u8; 32],
}

const KEY_STEP_COUNT: usize = 4;
/// The text that is signed for a request is longer than this.
const MAX_KEY_STEP_INPUT_BYTES: usize = 64;

thread_local! {
    static KEY_STEPS: RefCell<Vec<KeyStep>> = const { RefCell::new(Vec::new()) };
}

/// Gives `reqsign` the hashes of the library that TLS uses too.
#[derive(Debug)]
struct Ring;

fn to_array<const BYTES: usize>(hash: impl AsRef<[u8]>) -> reqsign_core::Result<[u8; BYTES]> {
    hash.as_ref().try_into().map_err(|_| reqsign_core::Error::unexpected("a hash has a wrong size"))
}

impl CryptoProvider for Ring {
    fn sha1(&self, input: &[u8]) -> reqsign_core::Result<[u8; 20]> {
        to_array(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> reqsign_core::Result<[u8; 32]> {
        to_array(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> reqsign_core::Result<[u8; 20]> {
        to_array(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key), input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> reqsign_core::Result<[u8; 32]> {
        let compute = || to_array(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input));
        if input.len() > MAX_KEY_STEP_INPUT_BYTES {
            return compute();
        }
        KEY_STEPS.with_borrow_mut(|steps| {
            if let Some(step) = steps.iter().find(|it| it.input == input && it.key == key) {
                return Ok(step.output);
            }
            let output = compute()?;
            if steps.len() == KEY_STEP_COUNT {
                steps.remove(0);
            }
            steps.push(KeyStep { key: key.to_vec(), input: input.to_vec(), output });
            Ok(output)
        })
    }
}
