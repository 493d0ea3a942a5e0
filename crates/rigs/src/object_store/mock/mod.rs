//! An S3 server on loopback with a known latency, chosen faults and counts of its own. It checks
//! signatures, serves the metadata service too, and needs no root.

mod bucket;
mod http;
mod listing;
mod metadata;
mod settings;
mod signature;
mod state;

use std::io::{self, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use anyhow::Result;
use bucket::Bucket;
use http::Request;
use settings::FaultRule;
pub use settings::{Fault, MockCounts, MockSettings, Operation};
use state::{Reply, State};

use super::{
    ClientEnvironment, Leftover, ObjectStore, assert_foreign_data_is_intact, isolated_environment,
};

#[derive(Debug)]
struct Shared {
    state: Mutex<State>,
    is_stopping: AtomicBool,
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Debug)]
pub struct MockS3 {
    addresses: Vec<SocketAddr>,
    shared: Arc<Shared>,
}

impl MockS3 {
    pub fn start(settings: MockSettings) -> Result<MockS3> {
        let state = State {
            bucket: Bucket::with_foreign_data(settings.is_versioned),
            settings,
            rules: Vec::new(),
            counts: MockCounts::default(),
        };
        let shared = Shared { state: Mutex::new(state), is_stopping: AtomicBool::new(false) };
        let mut mock = MockS3 { addresses: Vec::new(), shared: Arc::new(shared) };
        mock.add_endpoint()?;
        Ok(mock)
    }

    /// Serves the same bucket on one more port, as another node of a cluster would.
    pub fn add_endpoint(&mut self) -> Result<String> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let address = listener.local_addr()?;
        self.addresses.push(address);
        let shared = Arc::clone(&self.shared);
        thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                if shared.is_stopping.load(Ordering::Relaxed) {
                    break;
                }
                let shared = Arc::clone(&shared);
                // A client may go away at any moment, and some tests kill it on purpose.
                thread::spawn(move || serve(connection, address, &shared).ok());
            }
        });
        Ok(format!("http://{address}"))
    }

    pub fn change_settings(&self, change: impl FnOnce(&mut MockSettings)) {
        change(&mut self.shared.state().settings);
    }

    /// From now on, the fault strikes the last of every `period` requests of this operation.
    pub fn fail_every(&self, period: u64, operation: Operation, fault: Fault) {
        let rule =
            FaultRule { operation, fault, requests_to_pass: period - 1, period: Some(period) };
        self.shared.state().rules.push(rule);
    }

    /// The fault strikes one request of this operation, after this many more have passed.
    pub fn fail_once_after(&self, requests_to_pass: u64, operation: Operation, fault: Fault) {
        let rule = FaultRule { operation, fault, requests_to_pass, period: None };
        self.shared.state().rules.push(rule);
    }

    /// The fault strikes every request of this operation, after this many more have passed.
    pub fn fail_always_after(&self, requests_to_pass: u64, operation: Operation, fault: Fault) {
        let rule = FaultRule { operation, fault, requests_to_pass, period: Some(1) };
        self.shared.state().rules.push(rule);
    }

    pub fn stop_failing(&self) {
        self.shared.state().rules.clear();
    }

    pub fn counts(&self) -> MockCounts {
        self.shared.state().counts.clone()
    }

    /// Returns the counts so far, and starts again from zero.
    pub fn take_counts(&self) -> MockCounts {
        std::mem::take(&mut self.shared.state().counts)
    }

    /// Stores an object as another client would.
    pub fn put(&self, key: &str, content: &[u8]) {
        self.shared.state().bucket.put(key, content.into());
    }

    pub fn content(&self, key: &str) -> Option<Vec<u8>> {
        Some(self.shared.state().bucket.current(key)?.content.as_ref()?.to_vec())
    }
}

impl ObjectStore for MockS3 {
    fn endpoint(&self) -> String {
        format!("http://{}", self.addresses[0])
    }

    fn client_environment(&self) -> ClientEnvironment {
        isolated_environment(&self.endpoint(), &self.endpoint())
    }

    fn command_prefix(&self) -> Vec<String> {
        Vec::new()
    }

    fn leftovers(&self) -> Result<Vec<Leftover>> {
        let everything = self.shared.state().bucket.everything();
        Ok(everything.into_iter().filter(|leftover| !leftover.is_foreign()).collect())
    }
}

impl Drop for MockS3 {
    fn drop(&mut self) {
        self.shared.is_stopping.store(true, Ordering::Relaxed);
        // A connection wakes each listener, which then sees that it must stop.
        for address in &self.addresses {
            let _ = TcpStream::connect(address);
        }
        let harm = self.shared.state().bucket.harm_to_foreign_data();
        assert_foreign_data_is_intact(harm);
    }
}

fn serve(mut connection: TcpStream, address: SocketAddr, shared: &Shared) -> io::Result<()> {
    connection.set_nodelay(true)?;
    let connection_delay = {
        let mut state = shared.state();
        state.counts.connections += 1;
        state.settings.connection_delay
    };
    thread::sleep(connection_delay);
    let mut reader = BufReader::new(connection.try_clone()?);
    while let Some(request) = Request::read(&mut reader, &mut connection)? {
        let reply = {
            let mut state = shared.state();
            *state.counts.requests_by_port.entry(address.port()).or_default() += 1;
            state.answer(&request)
        };
        let is_open = send(&mut connection, &reply, request.method != "HEAD")?;
        if !is_open {
            break;
        }
    }
    Ok(())
}

/// Returns whether the connection stays open.
fn send(connection: &mut TcpStream, reply: &Reply, has_body: bool) -> io::Result<bool> {
    thread::sleep(reply.delay);
    if reply.fault == Some(Fault::LostReply) {
        return Ok(false);
    }
    connection.write_all(reply.response.head().as_bytes())?;
    let body = if has_body { &reply.response.body[..] } else { &[] };
    if reply.fault == Some(Fault::CutBody) {
        connection.write_all(&body[..body.len() / 2])?;
        return Ok(false);
    }
    let (first_byte, rest) = body.split_at(body.len().min(1));
    connection.write_all(first_byte)?;
    thread::sleep(reply.body_delay);
    connection.write_all(rest)?;
    Ok(!reply.closes_connection)
}
